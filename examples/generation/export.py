"""Exports distilgpt2 with its key-value cache, and its vocabulary: python export.py FOLDER"""

import sys
from pathlib import Path

import torch
import transformers

NAME = "distilbert/distilgpt2"
CACHE_NAMES = [f"{kind}_{layer}" for layer in range(6) for kind in ("key", "value")]


class CachedDecoder(torch.nn.Module):
    """A language model whose cache goes in and out as plain tensors. It scores only what follows the last token."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, past: list[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache(list(zip(past[0::2], past[1::2])))
        result = self.model(input_ids=input_ids, past_key_values=cache, use_cache=True, logits_to_keep=1)
        return result.logits, *(part for layer in result.past_key_values.layers for part in (layer.keys, layer.values))


def export_model(path: Path) -> None:
    torch.onnx.export(
        CachedDecoder(transformers.AutoModelForCausalLM.from_pretrained(NAME)).eval(),
        (torch.ones(1, 3, dtype=torch.int64), [torch.zeros(1, 12, 5, 64) for _ in CACHE_NAMES]),
        path,
        input_names=["input_ids", *(f"past_{name}" for name in CACHE_NAMES)],
        output_names=["logits", *(f"present_{name}" for name in CACHE_NAMES)],
        dynamic_shapes=({1: "tokens"}, [{2: "past"} for _ in CACHE_NAMES]),
        verbose=False,
    )


def export_vocabulary(path: Path) -> None:
    """Each token as a byte for its length, then its bytes. GPT-2 spells the unprintable ones as letters from 256 on."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    byte_of = {chr(byte): byte for byte in printable} | {chr(256 + at): byte for at, byte in enumerate(others)}
    ids = transformers.AutoTokenizer.from_pretrained(NAME).get_vocab()
    path.write_bytes(b"".join(bytes([len(token), *(byte_of[c] for c in token)]) for token in sorted(ids, key=ids.get)))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    export_vocabulary(folder / "tokens.bin")
    export_model(folder / "distilgpt2.onnx")
