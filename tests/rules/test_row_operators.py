"""Users' kernels between layouts: `row_axes`, the note about copies, and mistakes with operands."""

import re

import numpy as np
import pytest

from tests.rules.test_user_operators import EXAMPLES, custom, rules
from tests.support import NATIVE, aotc, assert_close, build, generate, random_array, reference, refusal

NUMBERS = {"w": random_array([8, 8, 3, 3]) / 4, "a": random_array([8, 1, 1], low=0.5, high=2)}


def convolutional(middle):
    """`middle` makes m from c."""
    text = f"""(float[1,8,9,11] x) => (y) {{
        c = Conv <pads=[1,1,1,1]> (x, w)  {middle}  d = Conv <strides=[2,2]> (m, w)  y = GlobalAveragePool(d) }}"""
    return custom(text, axis=[1], last=[3], **NUMBERS)


def check_against(program, spelled_out):
    inputs = {"x": random_array([1, 8, 9, 11])}
    assert_close(program.run(inputs)["y"], reference(convolutional(spelled_out), inputs)["y"])


def l1_normalize(axis):
    """The tutorial's kernel, which works along the last axis, as an operator that has these lines too."""
    kernel = re.search(r"kernel = \[\[.*]],", (EXAMPLES / "l1_normalize.lua").read_text(), re.S)[0]
    return f"""operator "com.example.L1" {{ inputs = "x", attributes = {{ axis = -1 }}, {axis} {kernel}
        expand = function(n) return n.x / ReduceSum {{ Abs {{ n.x }}, {{ n.axis }} }} end }}"""


def spelled_l1(axes):
    return f"size = Abs(c)  total = ReduceSum(size, {axes})  l = Div(c, total)  m = Relu(l)"


def test_a_row_of_channels_needs_no_copy(tmp_path):
    flags = rules(tmp_path, l1_normalize("row_axes = function(n) return { n.axis } end,"))
    program = build(convolutional("l = com.example.L1 <axis=1> (c)  m = Relu(l)"), *flags, toolchain=NATIVE)
    check_against(program, spelled_l1("axis"))
    plain = generate(convolutional("m = Softmax <axis=1> (c)"), "--target=native")
    assert len(program.generated.kernels) == len(plain.kernels) and "note" not in program.generated.stderr
    assert aotc("verify", program.generated.folder / "model.onnx", *flags, "--target=native").returncode == 0


def test_the_other_axes_of_a_row_operator_may_have_any_strides(tmp_path):
    model = custom("(float[3,4,19] x) => (y) { t = Transpose <perm=[1,0,2]> (x)  y = com.example.L1(t) }")
    program = build(model, *rules(tmp_path, l1_normalize("row_axes = { -1 },")), toolchain=NATIVE)
    x = random_array([3, 4, 19])
    assert_close(program.run({"x": x})["y"], (x / np.abs(x).sum(-1, keepdims=True)).transpose(1, 0, 2))
    assert len(program.generated.kernels) == 1


@pytest.mark.parametrize(("fields", "cure"), [("", "give its `row_axes`"), ("row_axes = { -1 },", "`strided = true`")])
def test_copies_are_noted(tmp_path, fields, cure):
    model = convolutional("l = com.example.L1(c)  m = Relu(l)")
    program = build(model, *rules(tmp_path, l1_normalize(fields)), toolchain=NATIVE)
    check_against(program, spelled_l1("last"))
    told = program.generated.stderr
    assert re.search(r'mine.lua:1: this operator needs dense operands, which costs \d cop.* at node "l"', told), told
    assert cure in told
    assert "note" not in generate(model, *rules(tmp_path, l1_normalize(fields + "strided = true,"))).stderr


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("x.shape[1]", 'an operand has no field "shape"; did you mean "dims"?'),
        ("x.dim(2)", 'an operand has no field "dim"; did you mean "dims"?'),
        ("x.load({})", "a method is called with a colon: x:load(...)"),
    ],
)
def test_a_wrong_field_of_an_operand(tmp_path, mistake, message):
    text = (
        f'operator "com.example.A" {{ inputs = "x", shape = function(n) return n.x end,\nkernel = "${{{mistake}}}" }}'
    )
    assert f"mine.lua:2: {message}" in refusal(
        custom("(float[3] x) => (y) { y = com.example.A(x) }"), *rules(tmp_path, text)
    )
