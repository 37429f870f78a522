"""The examples that fetch trained models, built by their own makefiles and run on real input."""

import io
import re
import wave

import numpy as np
import pytest

from tests.shipping.make import make_example
from tests.support import ROOT, seed_for
from tests.support.compiler import succeed
from tests.support.oracle import reference_session

pytestmark = pytest.mark.downloads

RATE = 16000


def built(name, *words):
    """The example's folder of results. Its model stays there for the next run; its code is always made anew."""
    out = ROOT / "build" / "examples" / name
    for source in out.glob("*.c"):
        source.unlink()
    make_example(name, out, "CFLAGS=-std=c99 -Wall -Wextra -pedantic -Werror", *words)
    return out


def spoken(text):
    with wave.open(io.BytesIO(succeed(["espeak-ng", "--stdout", text]))) as sound:
        samples = np.frombuffer(sound.readframes(10**7), "<i2")
        return np.interp(np.arange(0, len(samples), sound.getframerate() / RATE), np.arange(len(samples)), samples)


def test_voice(tmp_path):
    out, pause = built("voice"), np.random.default_rng(seed_for(0)).normal(0, 30, RATE)
    parts = [
        pause,
        spoken("the quick brown fox jumps over the lazy dog"),
        pause,
        spoken("and then it runs away"),
        pause,
    ]
    with wave.open(str(tmp_path / "speech.wav"), "wb") as sound:
        sound.setparams((1, 2, RATE, 0, "NONE", ""))
        sound.writeframes(np.concatenate(parts).astype("<i2").tobytes())
    found = re.findall(rb"\d+\.\d+", succeed([out / "voice", tmp_path / "speech.wav"]))
    assert [*map(float, found)] == pytest.approx(np.cumsum([len(part) for part in parts[:4]]) / RATE, abs=0.5)

    needed = re.findall(rb"NEEDED +(\w+)", succeed(["objdump", "-p", out / "voice"]))
    assert set(needed) <= {b"libc", b"libm"}
    succeed(["cc", "-c", "vad.c"], out)
    weights = max(
        int(line.split()[1], 16) for line in succeed(["nm", "-S", "--defined-only", out / "vad.o"]).splitlines()
    )
    assert (out / "voice").stat().st_size < weights + 100_000


def test_embeddings():
    import tokenizers

    out = built("embeddings", "FLAGS=--target native")
    sentences = ["How do I bake bread?", "Knead the dough, then let it rise.", "The 9:15 isn't unremarkably late.", ""]
    sentences.append("flour and water " * 200)
    tokenizer = tokenizers.BertWordPieceTokenizer(str(out / "vocab.txt"))
    tokenizer.enable_truncation(512)
    session = reference_session(out / "onnx" / "model.onnx")

    def embedding(sentence):
        ids = np.array([tokenizer.encode(sentence).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = session(inputs)["last_hidden_state"][0].mean(0)
        return mean / np.linalg.norm(mean)

    lines = succeed([out / "similar", out / "vocab.txt", *sentences]).splitlines()
    expected = [embedding(sentences[0]) @ embedding(sentence) for sentence in sentences[1:]]
    assert [float(line.split()[0]) for line in lines] == pytest.approx(expected, abs=2e-4)


def as_nv12(picture):
    import cv2

    height, width = picture.shape[:2]
    planar = cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420).ravel()
    return planar[: height * width].tobytes() + planar[height * width :].reshape(2, -1).T.tobytes()


def test_camera():
    import cv2
    import skimage.data

    out = built("camera", "FLAGS=--target native")
    frames = b"".join(
        as_nv12(cv2.resize(photo, (640, 426))) for photo in (skimage.data.coffee(), skimage.data.chelsea())
    )
    coffee, cat = succeed([out / "camera", out / "labels.txt", "640", "426"], stdin=frames).decode().splitlines()
    assert re.search("espresso|cup", coffee) and re.search("cat|tabby", cat)


def test_chat():
    out = built("chat", "FLAGS=--target native")

    def answers(*words):
        turns = b"What is the capital of France?\nAnd what is the capital of Italy?\n"
        return succeed([out / "chat", out / "tokens.bin", *words], stdin=turns).decode()

    assert re.search("Paris.*Rome", answers("0"), re.DOTALL)
    assert answers("1.5", "1") == answers("1.5", "1") != answers("1.5", "2")


def test_whisper_writes_down_what_piper_says(tmp_path):
    voice, ear = built("speak", "FLAGS=--target native"), built("transcribe", "FLAGS=--target native")
    text = "The quick brown fox jumps over the lazy dog, and then it runs away."
    succeed([voice / "speak", tmp_path / "said.wav"], stdin=succeed(["espeak-ng", "-q", "--ipa", text]))
    heard = succeed([ear / "transcribe", ear / "tokens.bin", tmp_path / "said.wav"]).decode()
    assert re.findall(r"\w+", heard.lower()) == re.findall(r"\w+", text.lower())
    assert int(re.search(r"PIPER_WORKSPACE_SIZE (\d+)", (voice / "piper.h").read_text())[1]) < 48e6
