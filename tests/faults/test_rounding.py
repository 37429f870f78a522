"""Rules and algorithms that change rounding keep away from where that would change the answer."""

import numpy as np
import pytest

from tests.support import NATIVE, Case, check_all, generate, graph, random_array

AS_BUILT = NATIVE.but("-O2")

# From c to y.
SINGULAR = [
    "y = Sqrt(c)",
    "y = Sign(c)",
    "y = Greater(c, zero)",
    "y = Cast<to=9>(c)",
    "y = Ceil(c)",
    "y = Pow(c, half)",
    "r = Relu(c) a = Add(r, tiny) y = Log(a)",
    "t = Transpose(c) r = LeakyRelu(t) a = Add(r, tiny) y = Div(half, a)",
    "j = Concat<axis=0>(c, c) m = Mul(j, half) y = Sqrt(m)",
    "s = Mul(c, c) y = Equal(s, zero)",
    "y = If(yes) <then_branch = a () => (float[] p) { p = Sqrt(c) }, else_branch = b () => (float[] q) { q = Neg(c) }>",
]
REGULAR = [
    "y = Relu(c)",
    "y = Div(c, half)",
    "s = Sigmoid(c) y = Log(s)",
    "s = Mul(c, c) m = ReduceMean(s) a = Add(m, half) r = Sqrt(a) y = Div(c, r)",
]
NUMBERS = {"zero": 0.0, "half": 0.5, "tiny": 1e-12}


def convolution_then(tail):
    text = f"(float[1,32,24,24] x, bool yes) => (y) {{ c = Conv<pads=[1,1,1,1]>(x, w) {tail} }}"
    return graph(text, w=np.full((32, 32, 3, 3), 0.1, np.float32), **NUMBERS)


def test_a_convolution_s_zeros_stay_exact_before_a_singular_operator():
    x = np.zeros((1, 32, 24, 24), np.float32)
    x[:, :, :9, :9] = random_array([1, 32, 9, 9], low=0)
    cases = [Case(tail, convolution_then(tail), {"x": x, "yes": np.array(True)}) for tail in SINGULAR]
    check_all(cases, toolchain=AS_BUILT)


@pytest.mark.parametrize("tail", REGULAR)
def test_winograd_serves_everywhere_else(tail):
    assert "winograd" in generate(convolution_then(tail), "--target", "portable").source
