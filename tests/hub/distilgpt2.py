"""Exports distilgpt2 with its key-value cache."""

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
