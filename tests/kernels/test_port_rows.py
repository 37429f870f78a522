"""--rows. The tests' programs give functions in place of arrays, and abort unless each row comes once and in order."""

import re

import numpy as np
import onnx
import pytest

from tests.support import AOTC, assert_agree, build, check, generate, graph, random_array, reference, refusal
from tests.support.compiler import succeed


def picture_model():
    text = "(float[1,3,64,24] x) => (y) { c = Conv<pads=[1,1,1,1]>(x, w) r = Relu(c) y = Conv<strides=[2,1]>(r, v) }"
    return graph(text, w=random_array([8, 3, 3, 3]), v=random_array([5, 8, 3, 3]))


BY_ROWS = ("--rows", "x", "--rows", "y")
CHANNELS_LAST = ("--layout", "x=nhwc", "--layout", "y=nhwc")


@pytest.mark.parametrize("flags", [("--optimize", "size"), ("--threads", "2")], ids=" ".join)
def test_neither_picture_is_held_whole(flags):
    model, x = picture_model(), random_array([1, 3, 64, 24])
    program = build(model, *BY_ROWS, *CHANNELS_LAST, *flags, "--verify-ir")
    assert "holds all" not in program.generated.stderr
    assert "size" not in flags or program.info.workspace_size < x.nbytes / 2
    assert_agree(program.run({"x": np.moveaxis(x, 1, 3)}), {"y": np.moveaxis(reference(model, {"x": x})["y"], 1, 3)})


def test_a_long_signal_leaves_in_bounded_memory():
    text = """(float[1,4,n] x) => (y) {
        u = ConvTranspose<strides=[8], pads=[4,4]>(x, w) r = LeakyRelu(u) c = Conv<pads=[3,3]>(r, v) y = Tanh(c) }"""
    model = graph(text, w=random_array([4, 8, 16]), v=random_array([1, 8, 7]) / 8)
    program = build(model, "--dim", "n=1..100000", "--rows", "y", "--layout", "x=nchw:nhwc")
    assert program.info.workspace_size < 200_000
    for length in (1, 777):
        x = random_array([1, 4, length])
        assert_agree(program.run({"x": np.moveaxis(x, 1, 2)}), reference(model, {"x": x}))


def test_what_cannot_run_by_rows_is_whole_and_gets_a_note():
    assert 'the workspace holds all of "x"' in check(picture_model(), *BY_ROWS).generated.stderr
    odd = graph("(float x, int32[3,5] k) => (y, z, c) { y = Identity(x) z = Neg(k) c = Identity(w) }", w=[1, 2])
    check(odd, *BY_ROWS, "--rows", "k", "--rows", "z", "--rows", "c", "--rows", "z")


def test_with_no_function_the_arrays_are_used():
    generated = generate(picture_model())
    succeed([AOTC, "verify", "model.onnx", *BY_ROWS, *CHANNELS_LAST, "--target", "portable"], generated.folder)


def test_refusals():
    assert re.search('no input or output "xx".*"x"', refusal(picture_model(), "--rows", "xx", status=2), re.DOTALL)
    counter = graph("(float[2] x, float[2] old) => (y, new) { new = Add(x, old) y = Neg(new) }")
    assert "part of the state" in refusal(counter, "--state", "new=old", "--rows", "old", status=2)


def test_reversed_channels_do_not_hold_the_first_rows_back():
    text = """(float[1,n,8] x) => (y) {
        a = MatMul(x, w) b = Slice(a, back, start, axis, back) c = Tanh(b) d = Concat<axis=2>(b, c)
        y = MatMul(d, v) }"""
    model = graph(text, w=random_array([8, 24]), v=random_array([48, 8]), back=[-1], start=[-99], axis=[2])
    program, x = build(model, "--dim", "n=1..100000", "--rows", "y"), random_array([1, 3001, 8])
    assert program.info.workspace_size < 1e6
    assert_agree(program.run({"x": x}), reference(model, {"x": x}))


def test_an_entry_point_takes_the_flag_if_it_has_the_tensor():
    generated = generate(picture_model())
    onnx.save(graph("(float[9] a) => (b) { b = Neg(a) }"), generated.folder / "other.onnx")
    succeed(
        [AOTC, "first=model.onnx", "other.onnx", "-o", "both.c", "--rows", "x", "--rows", "other:b"], generated.folder
    )
    header = (generated.folder / "both.h").read_text()
    assert re.findall(r"both_row_(\w+) \*(\w+);", header) == [("reader", "x_rows"), ("writer", "b_rows")]


def test_a_stream_goes_by_rows_and_keeps_to_its_workspace():
    model = graph("(float[1,1,n] x) => (y) { y = Conv<pads=[2,0]>(x, w) }", w=random_array([1, 1, 3]))
    flags = ("--dim", "n=1..256", "--stream", "n", *BY_ROWS)
    least = int(re.search(r"needs (\d+) bytes", refusal(model, *flags, "--max-workspace", "1"))[1])
    program, x = build(model, *flags, "--max-workspace", str(least)), random_array([1, 1, 40])
    assert program.info.workspace_size == least
    joined = np.concatenate([program.run({"x": block})["y"] for block in np.split(x, [7, 8], 2)], 2)
    assert_agree({"y": joined}, reference(model, {"x": x}))
