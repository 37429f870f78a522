"""Text generation with the key-value cache kept in net_state."""

import re

import numpy as np
import pytest

from tests.hub.test_hub import build_large, listed
from tests.support.oracle import reference_session

pytestmark = pytest.mark.hub


def test_distilgpt2_generates_greedily_without_copying_its_cache():
    model, prompt, count = listed("distilgpt2"), np.array([[464, 3139, 286, 4881, 318]]), 200
    program = build_large(model, "--dim", "tokens=1..8", "--dim", "past=0..208", "--state", "present_*=past_*")
    assert not re.search(r"copy\w+\(in->state", program.source)
    session = reference_session(model.path)
    cache = {name: array[:, :, :0] for name, array in model.inputs().items() if name.startswith("past_")}
    tokens = prompt
    for step in range(count):
        actual, expected = program.run({"input_ids": tokens}), session({"input_ids": tokens} | cache)
        cache = {name: expected[name.replace("past_", "present_")] for name in cache}
        tokens = expected["logits"][:, -1:].argmax(-1)
        assert actual["logits"][:, -1:].argmax(-1) == tokens, f"token {step}"
