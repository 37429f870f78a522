"""Models from Hugging Face, as export.py leaves them in the folder that MODELS names."""

import numpy as np
import pytest

from tests.support import assert_agree, build, listed_models, random_array, reference
from tests.support.oracle import reference_session

pytestmark = pytest.mark.hub


def listed(name):
    (model,) = (model for model in listed_models() if model.name == name)
    return model


def build_large(model, *flags):
    return build(model.path, "--weights", "incbin", *flags)


@pytest.mark.parametrize("name", ["vit_base", "detr_resnet50", "whisper_tiny_encoder", "trained_resnet50"])
def test_agrees(name):
    model = listed(name)
    assert_agree(build_large(model).run(model.inputs()), reference(model.path, model.inputs()))


def test_minilm_compiled_once_for_every_length():
    model = listed("minilm_16")
    program, session = build_large(model, "--dim", "sequence_length=1..512"), reference_session(model.path)
    for length in (1, 2, 7, 16, 129, 512):
        mask = (np.arange(length)[None] <= length * 3 // 4).astype(np.int64)
        tokens = random_array([1, length], np.int64, 1000, 20000)
        inputs = {"input_ids": tokens * mask, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}
        assert_agree(program.run(inputs), session(inputs))


def test_distilgpt2_continues_a_text_through_its_cache():
    model = listed("distilgpt2")
    program, session = build_large(model, "--dim", "tokens=1..16", "--dim", "past=0..63"), reference_session(model.path)
    empty_cache = {name: array[:, :, :0] for name, array in model.inputs().items() if name.startswith("past_")}
    ours = theirs = {"input_ids": np.array([[464, 3139, 286, 4881, 318]])} | empty_cache
    for _ in range(8):
        actual, expected = program.run(ours), session(theirs)
        assert_agree(actual, expected)
        ours, theirs = (
            {"input_ids": side["logits"][:, -1:].argmax(-1)}
            | {name: side[name.replace("past_", "present_")] for name in empty_cache}
            for side in (actual, expected)
        )
