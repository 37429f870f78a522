"""--type and --layout, and the scales of quantised inputs and outputs."""

import numpy as np
import pytest

from tests.support import assert_agree, build, generate, graph, random_array, random_inputs, reference, refusal

W = random_array([6, 3, 3, 3])
FIRST = graph("(float[1,3,5,w] x) => (y) { s = Mul(x, x) c = Conv(s, k) y = Relu(c) }", k=W)
LAST = graph(
    "(float[1,5,7,3] x) => (y) { t = Transpose<perm=[0,3,1,2]>(x) c = Conv(t, k) y = Transpose<perm=[0,2,3,1]>(c) }",
    k=W,
)
QUANTISED = graph(
    "(int8[8] x) => (y) { r = DequantizeLinear(x, s, z) e = Tanh(r) q = QuantizeLinear(e, t, u) y = Identity(q) }",
    s=0.25,
    z=np.int8(-3),
    t=0.015625,
    u=np.uint8(128),
)


@pytest.mark.parametrize(
    "model, flags, axes",
    [
        (FIRST, "--layout x=nhwc --layout y=NHWC --dim w=3..9", (0, 2, 3, 1)),
        (FIRST, "--layout x=nchw --layout y=nchw --dim w=7", (0, 1, 2, 3)),
        (LAST, "--layout x=nchw --layout y=nchw", (0, 3, 1, 2)),
        (LAST, "--layout x=nhwc --layout y=nhwc", (0, 1, 2, 3)),
        (
            graph("(float[2,3,w] x) => (y) { y = Exp(x) }"),
            "--layout x=nchw:nhwc --layout y=nchw:nhwc --dim w=7",
            (0, 2, 1),
        ),
    ],
)
def test_layouts(model, flags, axes):
    inputs = random_inputs(model, w=7)
    expected = {"y": reference(model, inputs)["y"].transpose(axes)}
    assert_agree(build(model, *flags.split()).run({"x": inputs["x"].transpose(axes)}), expected)


def test_types_with_a_layout():
    pixels = random_array([1, 3, 5, 7], np.uint8, 0, 9)
    expected = reference(FIRST, {"x": pixels.astype(np.float32)})["y"].astype(np.float16)
    program = build(FIRST, "--dim=w=7", "--type=x=uint8", "--layout=x=nhwc", "--type=y=float16")
    assert_agree(program.run({"x": pixels.transpose(0, 2, 3, 1)}), {"y": expected})


def test_scales_and_zero_points_are_in_the_header():
    header = generate(QUANTISED).header
    for text in (
        "IN_X_SCALE 0.250000000f",
        "IN_X_ZERO_POINT (-3)",
        "OUT_Y_SCALE 0.0156250000f",
        "OUT_Y_ZERO_POINT (128)",
    ):
        assert f"#define NET_{text}" in header


def test_a_quantised_tensor_as_real_numbers():
    QUANTISED.graph.output[0].type.tensor_type.elem_type = 2
    steps = np.arange(-6, 2, dtype=np.int8)
    expected = (reference(QUANTISED, {"x": steps})["y"].astype(np.float32) - 128) / 64
    program = build(QUANTISED, "--type", "x=float32", "--type", "y=float32")
    assert_agree(program.run({"x": (steps + 3).astype(np.float32) / 4}), {"y": expected})
    assert "SCALE" not in program.generated.header


@pytest.mark.parametrize(
    "model, flag, message",
    [
        (LAST, "--type=x=float", "there is no such type"),
        (LAST, "--type=xx=int8", 'did you mean "x"'),
        (LAST, "--layout=x=chw", "the layouts are nchw and nhwc"),
        (QUANTISED, "--type=x=uint8", "its only other type is float32"),
        (QUANTISED, "--layout=x=nhwc", "rank 1 has no layout"),
        (graph("(float[1,3,4,4] x) => (y) { y = Exp(x) }"), "--layout=x=nhwc", "name the model's layout too"),
    ],
)
def test_bad_choices(model, flag, message):
    assert message in refusal(model, flag, status=2)
