"""The models in MODELS that take a recording along `n`, streamed in random blocks."""

import pytest

from tests.support import build, listed_models

from .streaming import check_stream, time_axes

RECORDED = [model for model in listed_models() if len(model.declared) == 1 and time_axes(model.path)]


@pytest.mark.wide
@pytest.mark.parametrize("model", RECORDED, ids=str)
def test_it_gives_its_offline_answers(model):
    check_stream(model.path, build(model.path, "--dim", "n=1..512", "--stream", "n"), 9000)
