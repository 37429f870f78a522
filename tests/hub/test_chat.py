"""A chat model, as the model builder of onnxruntime-genai writes it into smollm2/ of the folder that MODELS names."""

import os
from pathlib import Path

import numpy as np
import pytest

from tests.support import DEFAULT, assert_close, build
from tests.support.oracle import reference_session

pytestmark = pytest.mark.hub

LAYERS, KEY_HEADS, DEPTH = 30, 3, 64
PROMPT = (
    "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>\n"
    "<|im_start|>user\nWhy is the sky blue?<|im_end|>\n<|im_start|>assistant\n"
)


def test_smollm2_answers_a_prompt_that_is_passed_in_one_call():
    import tokenizers

    folder = Path(os.environ["MODELS"]) / "smollm2"
    tokens = np.array([tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).encode(PROMPT).ids])
    assert tokens.shape == (1, 36)
    sizes = ["batch_size=1", "sequence_length=1..64", "past_sequence_length=0..64", "total_sequence_length=1..128"]
    flags = [word for size in [*sizes, f"kv_cache_dim={DEPTH}"] for word in ("--dim", size)]
    flags += ["--state", "present.*=past_key_values.*", "--weights", "incbin"]
    program, session = build(folder / "model.onnx", *flags, toolchain=DEFAULT), reference_session(folder / "model.onnx")

    names = [f"{layer}.{kind}" for layer in range(LAYERS) for kind in ("key", "value")]
    cache = {f"past_key_values.{name}": np.zeros((1, KEY_HEADS, 0, DEPTH), np.float32) for name in names}
    for length in range(36, 60):
        inputs = {"input_ids": tokens, "attention_mask": np.ones((1, length), np.int64)}
        actual, expected = program.run(inputs)["logits"], session(inputs | cache)
        assert_close(actual, expected["logits"], f"the logits at length {length}")
        cache = {f"past_key_values.{name}": expected[f"present.{name}"] for name in names}
        tokens = expected["logits"][:, -1:].argmax(-1)
        assert actual[:, -1:].argmax(-1) == tokens, f"the token at length {length}"
