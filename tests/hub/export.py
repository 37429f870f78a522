"""Exports models from Hugging Face with PyTorch's default exporter: python -m tests.hub.export FOLDER"""

import pydoc_data.topics
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import onnxruntime
import skimage.data
import skimage.transform
import timm
import tokenizers
import torch
import transformers

from tests.hub.distilgpt2 import CACHE_NAMES
from tests.hub.distilgpt2 import export_model as distilgpt2

SMOLLM2_CACHE = [f"past_key_values.{layer}.{kind}" for layer in range(30) for kind in ("key", "value")]


class Fields(torch.nn.Module):
    """A model that returns some fields of its result as a tuple."""

    def __init__(self, model: torch.nn.Module, *fields: str) -> None:
        super().__init__()
        self.model, self.fields = model, fields

    def forward(self, data: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(data)
        return tuple(result[field] for field in self.fields)


def export_fields(model: torch.nn.Module, name: str, shape: tuple[int, ...], path: Path, *fields: str) -> None:
    names = {"input_names": [name], "output_names": fields}
    torch.onnx.export(Fields(model, *fields).eval(), (torch.zeros(shape),), path, verbose=False, **names)


def link(path: Path, repository: str, name: str) -> None:
    """Into the download cache, which is itself all links."""
    path.unlink(missing_ok=True)
    path.symlink_to(huggingface_hub.hf_hub_download(repository, name))


def minilm(path: Path) -> None:
    link(path, "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def minilm_quantised(path: Path) -> None:
    link(path, "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")


def kokoro(path: Path) -> None:
    link(path, "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")


def vit_base(path: Path) -> None:
    model = transformers.AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    export_fields(model, "pixel_values", (1, 3, 224, 224), path, "logits")


def detr_resnet50(path: Path) -> None:
    model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    export_fields(model, "pixel_values", (1, 3, 480, 640), path, "logits", "pred_boxes")


def whisper_tiny_encoder(path: Path) -> None:
    model = transformers.AutoModel.from_pretrained("openai/whisper-tiny").encoder
    export_fields(model, "input_features", (1, 80, 3000), path, "last_hidden_state")


def trained_resnet50(path: Path) -> None:
    """With a photograph, since how many zeros a Relu leaves depends on both."""
    picture = (skimage.transform.resize(skimage.data.chelsea(), (224, 224)) - 0.45) / 0.225
    image = torch.tensor(picture, dtype=torch.float32).permute(2, 0, 1)[None].contiguous()
    np.savez(path.with_name("photograph.npz"), image=image.numpy())
    model = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
    torch.onnx.export(model, (image,), path, verbose=False, input_names=["image"], output_names=["scores"])


def smollm2(folder: Path, precision: str) -> None:
    """As the model builder of onnxruntime-genai writes it."""
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-m", "HuggingFaceTB/SmolLM2-135M-Instruct"]
    places = ["-o", str(folder), "-c", str(folder.with_name("downloads"))]
    subprocess.run([*builder, *places, "-p", precision, "-e", "cpu", "--extra_options", "hf_token=false"], check=True)


def save_prose(folder: Path, path: Path) -> None:
    """1,001 tokens of English that every Python has, and their cache. On random keys and values, the model's answers
    are at the mercy of rounding."""
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    ids = np.array([tokenizer.encode(pydoc_data.topics.topics["execmodel"]).ids[:1001]])
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    given = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    empty = dict.fromkeys(SMOLLM2_CACHE, np.zeros((1, 3, 0, 64), np.float32))
    present = session.run([name.replace("past_key_values", "present") for name in SMOLLM2_CACHE], given | empty)
    np.savez(path, allow_pickle=False, input_ids=ids, **dict(zip(SMOLLM2_CACHE, present)))


def table() -> str:
    def sentence(length: int) -> str:
        ranges = {"input_ids": "1000..20000", "attention_mask": "1", "token_type_ids": "0"}
        return "; ".join(f"{name}:int64[1,{length}]={data}" for name, data in ranges.items())

    def turn(tokens: int, past: int) -> str:
        cache = "; ".join(f"{name}:float32[1,3,{past},64]=prose.npz" for name in SMOLLM2_CACHE)
        return f"input_ids:int64[1,{tokens}]=prose.npz; attention_mask:int64[1,{past + tokens}]=1; {cache}"

    step = "input_ids:int64[1,1]=0..50000; " + "; ".join(f"past_{name}:float32[1,12,32,64]" for name in CACHE_NAMES)
    rows = [
        ("name", "file", "group", "inputs"),
        ("minilm_16", "minilm.onnx", "sequence", sentence(16)),
        ("minilm_128", "minilm.onnx", "sequence", sentence(128)),
        *((f"minilm_quantised_{length}", "minilm_quantised.onnx", "dynamic", sentence(length)) for length in (16, 128)),
        ("smollm2_int4_token", "smollm2_int4/model.onnx", "dynamic", turn(1, 32)),
        ("smollm2_int4_late_token", "smollm2_int4/model.onnx", "dynamic", turn(1, 1000)),
        ("smollm2_int4_prompt", "smollm2_int4/model.onnx", "dynamic", turn(32, 32)),
        ("", "trained_resnet50.onnx", "trained", "image:float32[1,3,224,224]=photograph.npz"),
        ("", "vit_base.onnx", "hub", "pixel_values:float32[1,3,224,224]"),
        ("", "detr_resnet50.onnx", "hub", "pixel_values:float32[1,3,480,640]=text"),
        ("", "whisper_tiny_encoder.onnx", "hub", "input_features:float32[1,80,3000]"),
        ("", "distilgpt2.onnx", "hub", step),
    ]
    return "".join("\t".join(row) + "\n" for row in rows)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    makers = {
        make.__name__: make
        for make in (minilm, minilm_quantised, kokoro, vit_base, whisper_tiny_encoder, detr_resnet50, trained_resnet50)
    }
    for name, make in (makers | {"distilgpt2": distilgpt2}).items():
        path = folder / f"{name}.onnx"
        if not path.exists():
            print(f"Making {path}", flush=True)
            make(path)
    for name, precision in [("smollm2", "fp32"), ("smollm2_int4", "int4")]:
        if not (folder / name / "model.onnx").exists():
            smollm2(folder / name, precision)
    save_prose(folder / "smollm2_int4", folder / "prose.npz")
    (folder / "models.tsv").write_text(table())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
