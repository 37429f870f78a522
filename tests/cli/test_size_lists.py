"""Sizes that are one of a list."""

import pytest

from tests.support import (
    DEFAULT,
    ERROR_SIZE,
    aotc,
    assert_agree,
    build,
    graph,
    random_array,
    random_inputs,
    reference,
    refusal,
)

HALVES = graph(
    """(float[1,2,height,width] x) => (y) {
        c = Conv<strides = [2, 2]>(x, w) u = Resize(c, "", twice) y = Add(u, x)
    }""",
    w=random_array([2, 2, 2, 2]),
    twice=[1.0, 1.0, 2.0, 2.0],
)


def test_only_the_listed_sizes_are_taken():
    program = build(HALVES, "--shape", "x=1,2,20|6|8|8,side:4|14", toolchain=DEFAULT)
    assert "6, 8 or 20" in program.generated.header and "4 or 14" in program.generated.header
    for height in range(4, 23):
        inputs = random_inputs(HALVES, height=height, width=14)
        if height in (6, 8, 20):
            assert_agree(program.run(inputs), reference(HALVES, inputs))
        else:
            assert program.status(inputs) == ERROR_SIZE


def test_verify_chooses_listed_sizes():
    program = build(HALVES, "--dim", "height=2", "--dim", "width=2")
    done = aotc("verify", "model.onnx", "--dim", "height=2|6|90", "--dim", "width=4|6|70", folder=program.folder)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("size", ["2|", "|2", "2||4", "2|4..8", "2|height"])
def test_a_list_holds_only_numbers(size):
    assert "a list (224|320|640)" in refusal(HALVES, "--shape", f"x=1,2,2,{size}", status=2)


def test_one_name_has_one_list():
    assert "but" in refusal(HALVES, "--shape", "x=1,2,side:2|4|8,side:2|6|8", status=2)
