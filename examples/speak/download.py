"""Fetches a Piper voice, and writes what a program needs of its settings as voice.h: python download.py FOLDER"""

import json
import shutil
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download

REPOSITORY, VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def download(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    settings = json.loads(Path(hf_hub_download(REPOSITORY, f"{VOICE}.json")).read_text("utf-8"))
    scales = ", ".join(f"{float(settings['inference'][name])}f" for name in ("noise_scale", "length_scale", "noise_w"))
    spellings = {
        ids[0]: "".join(f"\\{byte:o}" for byte in text.encode()) for text, ids in settings["phoneme_id_map"].items()
    }
    (folder / "voice.h").write_text(
        f"enum {{ RATE = {settings['audio']['sample_rate']} }};\n"
        f"static const float scales[] = {{{scales}}};\n"
        "static const char *const phonemes[] = {\n"
        + "".join(f'    [{number}] = "{text}",\n' for number, text in spellings.items())
        + "};\n"
    )
    shutil.copyfile(hf_hub_download(REPOSITORY, VOICE), folder / "piper.onnx")


if __name__ == "__main__":
    download(Path(sys.argv[1]))
