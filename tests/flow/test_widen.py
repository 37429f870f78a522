"""Half-precision models compute in float32, and keep their types where those can be seen."""

import numpy as np

from tests.support import assert_agree, build, graph, random_array

HALF = np.float16


def run(text, x, **weights):
    return build(graph(f"(float16{list(x.shape)} x) => (y) {{ {text} }}", **weights)).run({"x": x})


def test_inner_values_keep_their_precision():
    x = random_array([9], HALF)
    assert_agree(run("t = Add(x, big) y = Sub(t, big)", x, big=HALF(64)), {"y": x}, slack=0)


def test_explicit_cast_rounds():
    x = random_array([9], HALF)
    text = "wide = Cast<to = 1>(x) t = Add(wide, big) u = Cast<to = 10>(t) y = Cast<to = 1>(u)"
    expected = (x.astype(np.float32) + 2048).astype(HALF).astype(np.float32)
    assert np.array_equal(run(text, x, big=2048.0)["y"], expected)


def test_moved_elements_keep_their_bits():
    x = np.array([[0x7D01, 0x0001], [0x8000, 0xFC00]], np.uint16).view(HALF)
    y = run("t = Transpose(x) y = Concat<axis = 0>(t, x)", x)["y"]
    assert np.array_equal(y.view(np.uint16), np.concatenate([x.T, x]).view(np.uint16))


def test_control_flow():
    x = random_array([4], HALF)
    text = """y = Loop(three, yes, x) <body = step (int64 i, bool go, float16[4] h) => (go, next) {
        c = Equal(i, one)
        next = If(c) <then_branch = a () => (p) { p = Identity(x) }, else_branch = b () => (q) { q = Add(h, x) }>
    }>"""
    assert_agree(run(text, x, three=3, one=1, yes=True), {"y": 2 * x})
