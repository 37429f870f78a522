"""Rules and algorithms that change rounding keep away from where that would change the answer."""

import re

import numpy as np
import pytest

from tests.support import NATIVE, Case, aotc, check_all, generate, graph, random_array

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
    "m = ReduceMean(c) n = Mul(m, m) s = Mul(c, c) t = ReduceMean(s) v = Sub(t, n) r = Sqrt(v) y = Div(c, r)",
]
NUMBERS = {"zero": 0.0, "half": 0.5, "tiny": 1e-12}


def convolution_then(tail):
    text = f"(float[1,32,24,24] x, bool yes) => (y) {{ c = Conv<pads=[1,1,1,1]>(x, w) {tail} }}"
    return graph(text, w=np.full((32, 32, 3, 3), 0.1, np.float32), **NUMBERS)


def test_a_convolution_s_zeros_stay_exact_before_a_singular_operator():
    x = np.zeros((1, 32, 24, 24), np.float32)
    x[:, :, :9, :9] = random_array([1, 32, 9, 9], low=0)
    cases = [Case(tail, convolution_then(tail), {"x": x, "yes": np.array(True)}) for tail in SINGULAR]
    check_all(cases)


@pytest.mark.parametrize("tail", REGULAR)
def test_winograd_serves_everywhere_else(tail):
    assert "winograd" in generate(convolution_then(tail), "--target", "portable").source


MEAN = np.array([0.485, 0.456, 0.406], np.float32)
CONSTANTS = NUMBERS | {
    "one": 1.0,
    "small": 1e-8,
    "large": 1e8,
    "mean": MEAN.reshape(3, 1),
    "means": MEAN,
    "ones": np.ones(3, np.float32),
    "zeros": np.zeros(3, np.float32),
    "gains": random_array([3], low=0.5, high=2),
    "w": random_array([3, 3, 1]),
    "matrix": random_array([3, 3]),
    "unit": np.eye(3, dtype=np.float32),
    "filter": np.eye(3, dtype=np.float32)[..., None],
}

# Each makes c, which is exactly 0 or exactly 1e-8 where x is the number beside it.
CANCELLING = [
    ("a = Add(x, one) c = Add(a, small)", -1),
    ("p = MatMul(x, unit) a = Add(p, ones) c = Add(a, small)", -1),
    ("p = Conv(x, filter, ones) c = Add(p, smalls)", -1),
    ("a = Sub(x, means) c = MatMul(a, matrix)", MEAN),
    ("a = Sub(x, mean) c = Conv(a, w)", MEAN[:, None]),
    ("a = Sub(x, mean) s = Div(a, mean) c = Conv(s, w)", MEAN[:, None]),
    ("p = MatMul(x, unit) a = Sub(p, means) c = MatMul(a, matrix)", MEAN),
    ("p = MatMul(x, unit) a = Sub(p, means) c = Mul(a, gains)", MEAN),
]


def layers_then(body, x, tail):
    constants = CONSTANTS | {"smalls": np.full((3, 1), 1e-8, np.float32)}
    model = graph(f"(float[1,3,3] x) => (y) {{ {body} {tail} }}", **constants)
    return Case(f"{body} {tail}", model, {"x": np.broadcast_to(np.float32(x), (1, 3, 3))})


def test_rules_keep_zeros_and_guards_before_a_singular_operator():
    tails = ["y = Sqrt(c)", "y = Log(c)", "y = Sign(c)", "r = Relu(c) t = Transpose(r) y = Greater(t, zero)"]
    check_all([layers_then(*each, tail) for each in CANCELLING for tail in tails], size=32)


def test_a_constant_is_not_lost_in_a_larger_one():
    check_all([layers_then(*each, "y = Mul(c, large)") for each in CANCELLING[:3]])


def test_a_batch_normalisation_of_its_mean_is_exactly_zero():
    norm = "c = BatchNormalization(p, gains, zeros, means, gains)"
    cases = [
        layers_then(f"p = {first} {norm}", MEAN[:, None], "y = Sign(c)") for first in ("Abs(x)", "Conv(x, filter)")
    ]
    for case in cases:
        case.expected = {"y": np.zeros((1, 3, 3), np.float32)}
    check_all(cases, toolchain=NATIVE.but("-std=gnu11"))


def test_strict_math_switches_every_inexact_rule_off():
    inexact = set(re.findall(r"^(\w+) \(.*inexact", aotc("rules").stdout, re.MULTILINE))
    model = layers_then(
        "a = Add(x, one) b = Add(a, half) p = MatMul(b, matrix) s = Sigmoid(p)", 0, "y = Mul(p, s)"
    ).model

    def fired(*flags):
        report = generate(model, "--target", "portable", "--report-rules", *flags).stdout
        return set(re.findall(r"^ +\d+  (\w+)$", report, re.MULTILINE))

    assert {"shift_after_shift", "shift_before_product", "swish"} <= fired() & inexact
    assert not fired("--strict-math") & inexact


def test_kernels_take_no_short_cuts_before_a_singular_operator():
    """gcc fuses a product with the sum after it, but not in strict C99."""
    x = random_array([1, 16, 8, 8], low=0.1)
    ones, columns = np.ones((1, 16, 8, 8), np.float32), np.tile(np.float32([[1], [-1]]), (4, 16))
    constants = NUMBERS | {"rows": [1, 16, 64], "columns": columns, "smalls": np.full(16, 1e-8, np.float32)}
    problems = [
        ("a = Mul(x, x) b = Mul(z, z) c = Sub(a, b) y = Sqrt(c)", x, 0),
        ("a = Mul(x, z) n = Neg(z) b = Mul(x, n) c = Add(a, b) y = Sign(c)", x, 0),
        ("p = MatMul(x, columns) c = Add(p, smalls) y = Log(c)", ones, np.log(1e-8)),
        ("r = Reshape(x, rows) p = AveragePool<kernel_shape=[55]>(r) y = Floor(p)", ones, 1),
    ]
    cases = [
        Case(
            body,
            graph(f"(float[1,16,8,8] x, float[1,16,8,8] z) => (y) {{ {body} }}", **constants),
            {"x": given, "z": given},
            compare=lambda actual, _, answer=answer: np.testing.assert_allclose(actual["y"], answer, rtol=1e-5),
        )
        for body, given, answer in problems
    ]
    check_all(cases, toolchain=NATIVE.but("-std=gnu11"))
