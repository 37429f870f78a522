"""The shape arithmetic that exporters write, compiled once for a range and run at several sizes."""

import numpy as np
import pytest

from tests.support import assert_agree, build, generate, graph, random_array, random_inputs, reference

CONSTANTS = {
    "zero": 0, "one": 1, "two": 2, "three": 3, "first": [0], "second": [1], "pair": [2], "open": [-1],
    "end": [np.iinfo(np.int64).max], "start": [np.iinfo(np.int64).min], "minus_three": [-3],
    "unit": 1.0, "naught": 0.0, "half": 0.5, "triple": 3.0, "table": random_array([40, 6]),
}  # fmt: skip
PRELUDE = "shape = Shape(x) n = Gather(shape, zero) ns = Unsqueeze(n, first) real = Cast<to = 1>(n)"

BODIES = {
    "reshape": "s = Concat<axis = 0>(ns, open, pair) r = Reshape(x, s) y = Transpose<perm = [1, 0, 2]>(r)",
    "count": "c = ReduceProd(shape) r = Reshape(x, c) y = Concat<axis = 0>(r, r)",
    "expand": """s = Concat<axis = 0>(ns, open, open) e = Equal(s, open) w = Where(e, second, s) y = Expand(x, w)""",
    "positions": "i = Range(zero, n, one) p = Gather(table, i) y = Add(x, p)",
    "offset_range": "m = Mul(n, three) y = Range(n, m, two)",
    "falling_range": "down = Neg(two) y = Range(n, zero, down)",
    "float_range": "y = Range(naught, real, unit)",
    "filled": "s = Concat<axis = 0>(ns, ns) y = ConstantOfShape<value = float[1] {2.5}>(s)",
    "prefix": "p = Slice(table, first, ns) y = Mul(x, p)",
    "tail": "y = Slice(x, minus_three, end)",
    "middle": "y = Slice(x, pair, minus_three, first, pair)",
    "reversed": "y = Slice(x, open, start, first, open)",
    "either_end": "s = Add(ns, minus_three) y = Slice(x, s, end)",
    "halves": "h = Div(ns, two) a = Slice(x, first, h) b = Slice(x, h, end) y = Concat<axis = 0>(b, a)",
    "pad_to_multiple": """r = Mod(ns, three) g = Sub(three, r) p = Mod(g, three)
        pads = Concat<axis = 0>(first, first, p, first) wide = Pad(x, pads)
        ts = Unsqueeze(three, first) s = Concat<axis = 0>(open, ts, pair, ts) y = Reshape(wide, s)""",
    "float_floor": """a = Mul(real, half) b = Floor(a) c = Cast<to = 7>(b) s = Unsqueeze(c, first)
        y = Slice(x, first, s)""",
    "float_ceil": """a = Div(real, triple) b = Ceil(a) p = Add(b, unit) c = Cast<to = 7>(p) s = Unsqueeze(c, first)
        y = ConstantOfShape(s)""",
    "choice": "c = Less(ns, three) s = Where(c, pair, ns) y = ConstantOfShape(s)",
    "truncation": "a = Sub(three, n) q = Div(a, two) r = Mod<fmod = 1>(a, two) m = Mul(q, three) y = Add(m, r)",
    "scale": "r = Sqrt(real) y = Div(x, r)",
    "resize_sizes": 'm = Add(ns, pair) y = Resize<mode = "linear", axes = [0]>(x, "", "", m)',
    "resize_shrink": 'y = Resize<mode = "cubic", antialias = 1, axes = [0]>(x, "", "", pair)',
    "resize_scales": 'k = Constant<value = float[2] {1.5, 2}>() y = Resize(x, "", k)',
}


@pytest.mark.parametrize("name", BODIES)
def test_one_program_serves_the_range(name):
    model = graph(f"(float[N,6] x) => (y) {{ {PRELUDE} {BODIES[name]} }}", **CONSTANTS)
    program = build(model, "--dim", "N=1..40")
    for n in (1, 2, 3, 4, 9, 40):
        inputs = random_inputs(model, N=n)
        assert_agree(program.run(inputs), reference(model, inputs))


PYRAMID = """(float[1,2,W] x) => (y) {
    a = Conv<strides = [2], pads = [1, 1]>(x, w)
    b = Conv<strides = [2], auto_pad = "SAME_UPPER">(a, w)
    c = Resize(b, "", twice)
    y = Add(a, c)
}"""


def pyramid():
    return graph(PYRAMID, w=random_array([2, 2, 3]), twice=[1.0, 1.0, 2.0])


def test_a_step_proves_that_sizes_agree():
    text = generate(pyramid(), "--dim", "W=8..64/4", "--dump", "resolve")
    assert "float32[1,2,W/2] = Add" in text.stdout + text.stderr
    assert "Require" not in text.stdout + text.stderr


def test_without_a_step_the_program_checks():
    model = pyramid()
    program = build(model, "--dim", "W=5..64")
    for width in range(5, 13):
        inputs = random_inputs(model, W=width)
        if width % 4 in (0, 3):
            assert_agree(program.run(inputs), reference(model, inputs))
        else:
            assert program.status(inputs) == 3


@pytest.mark.parametrize("factor", [0.1, 0.7])
def test_inexact_float_arithmetic_is_done_at_run_time(factor):
    """In float32, 10 * 0.7 rounds up to 7; worked out exactly, it would be cut down to 6."""
    body = "a = Mul(real, factor) c = Cast<to = 7>(a) s = Unsqueeze(c, first) y = ConstantOfShape(s)"
    model = graph(f"(float[N,6] x) => (y) {{ {PRELUDE} {body} }}", factor=factor, **CONSTANTS)
    program = build(model, "--dim", "N=1..40")
    for count in (1, 9, 10, 11, 20, 30, 40):
        inputs = random_inputs(model, N=count)
        assert_agree(program.run(inputs), reference(model, inputs))
