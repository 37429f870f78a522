"""Real models, each compiled once for ranges of sizes."""

import pytest

from tests.support import NATIVE, assert_agree, build, listed_models
from tests.support.oracle import reference_session

pytestmark = pytest.mark.wide

# For each model: its flags, shapes of its first input that it takes, and shapes that it does not.
RANGES = {
    "yunet": (
        ["--shape", "input=1..2,3,31..320,31..320"],
        [(1, 3, 320, 320), (2, 3, 31, 97), (1, 3, 134, 64)],
        [(1, 3, 64, 80), (1, 3, 39, 64)],
    ),
    "ppocr_cls": (["--shape", "x=1..3,3,48,16..192"], [(1, 3, 48, 192), (3, 3, 48, 17), (2, 3, 48, 100)], []),
    "basic_pitch": (["--dim", "unk__749=1..2"], [(1, 43844, 1), (2, 43844, 1)], []),
    "magika": (["--shape", "bytes=0..3,2048"], [(1, 2048), (3, 2048)], []),
    "sklearn_random_forest": (["--shape", "X=1..9,4"], [(1, 4), (9, 4)], []),
}


def reshaped(model, shape):
    """The listed input, cropped, with each further item of the batch made different."""
    ((name, array),) = model.inputs().items()
    cropped = array[tuple(slice(size) for size in shape)].repeat(shape[0], axis=0)
    cropped[1::2] = cropped[1::2, ..., ::-1] // 2
    return {name: cropped}


@pytest.mark.parametrize("model", [model for model in listed_models() if model.name in RANGES], ids=str)
def test_agrees_at_every_size_that_it_takes(model):
    flags, taken, refused = RANGES[model.name]
    program, session = build(model.path, *flags, "--weights", "incbin", toolchain=NATIVE), reference_session(model.path)
    for shape in taken:
        assert_agree(program.run(reshaped(model, shape)), session(reshaped(model, shape)))
    assert [program.status(reshaped(model, shape)) for shape in refused] == [3] * len(refused)
