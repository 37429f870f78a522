"""Models at the edge of what --stream can follow: each gives its offline answers, or is refused."""

import numpy as np
import pytest

from tests.support import PORTABLE, build, graph, random_array, refusal

from .streaming import check_stream

FLAGS = ["--dim", "n=1..48", "--stream", "n", "--verify-ir"]
CONSTANTS = {
    "zero": np.int64(0), "one": np.int64(1), "four": np.int64(4), "ahead": np.int64(-2), "period": np.int64(1000),
    "first": np.int64([0]), "second": np.int64([1]), "flat": np.int64([1, -1]), "places": np.arange(8),
    "lowest": np.float32(-np.inf), "tenth": np.float32(0.1), "late": random_array([4, 4, 10]),
    "wide": random_array([64, 4, 10]) / 6, "deep": random_array([96, 64, 3]) / 14,
    "codes": np.int8(random_array([4, 4, 3]) * 99),
}  # fmt: skip
TIMES = "n = Shape<start = 1, end = 2>(x)  count = Squeeze(n)  t = Range(zero, count, one)  ts = Unsqueeze(t, second) "


def model(shape: str, body: str):
    return graph(f"(float[{shape}] x) => (y) {{ {body} }}", **{k: v for k, v in CONSTANTS.items() if k in body})


def weights(least: str, most: str) -> str:
    """Of attention, as `p`, for keys that lie so far before their query."""
    return f"""{TIMES} d = Sub(ts, t)  a = GreaterOrEqual(d, {least})  b = LessOrEqual(d, {most})  seen = And(a, b)
        k = Transpose<perm = [0, 2, 1]>(x)  s = MatMul(x, k)  m = Where(seen, s, lowest)  p = Softmax(m) """


FOLLOWED = {
    "a convolution of an average that is 0 / 0 before it starts": model(
        "1,4,n",
        "h = Conv<pads = [0, 9]>(x, wide)  a = AveragePool<kernel_shape = [3], pads = [1, 1]>(h)  y = Conv(a, deep)",
    ),
    "a quantised convolution": model(
        "1,4,n",
        """q = QuantizeLinear(x, tenth)  d = DequantizeLinear(q, tenth)  w = DequantizeLinear(codes, tenth)
        y = Conv<pads = [1, 0]>(d, w)""",
    ),
    "attention to values that are 0 / 0 before they start": model(
        "1,n,4",
        weights("ahead", "zero")
        + """h = Conv<pads = [0, 9]>(k, late)  e = AveragePool<kernel_shape = [3], pads = [1, 1]>(h)
        values = Transpose<perm = [0, 2, 1]>(e)  q = Mul(tenth, p)  y = MatMul(q, values)""",
    ),
    "overlap-add of frames that lie one after another": model(
        "1,n,8",
        f"""{TIMES} starts = Mul(ts, four)  grid = Add(starts, places)  at = Reshape(grid, flat)  u = Reshape(x, flat)
        hops = Add(n, one)  length = Mul(hops, four)  dims = Concat<axis = 0>(second, length)  z = ConstantOfShape(dims)
        y = ScatterElements<axis = 1, reduction = "add">(z, at, u)""",
    ),
}
REFUSED = {
    "attends to all of time": model("1,n,4", weights("zero", "four") + "q = Add(p, tenth)  y = MatMul(q, x)"),
    "not evenly spaced": model("1,n", TIMES + "at = Mod(t, period)  y = Gather<axis = 1>(x, at)"),
    "needs all of time": model("1,n", "a = ReduceMean(x, second)  y = Sub(x, a)"),
    "runs backwards": model("1,n", "y = CumSum<reverse = 1>(x, one)"),
    "depends on the length": model("1,n", TIMES + "f = Cast<to = 1>(n)  y = Div(x, f)"),
    "table of positions": model("8,n", TIMES + "a = Slice(places, first, n)  b = Cast<to = 1>(a)  y = Add(x, b)"),
    "after the end of another": model("1,n", "y = Concat<axis = 1>(x, x)"),
    "its indices count places": model("1,4,n", "p, y = MaxPool<kernel_shape = [2], strides = [2]>(x)"),
    "count places in the whole": model("1,1,n", "p, y = MaxPool<kernel_shape = [3], pads = [2, 0]>(x)"),
    "noise as an input": model("1,4,n", "r = RandomNormalLike(x)  y = Add(x, r)"),
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_it_gives_its_offline_answers(name):
    program = build(FOLLOWED[name], *FLAGS, "--choose", "algorithm=winograd", toolchain=PORTABLE.but("-O0"))
    check_stream(FOLLOWED[name], program, 100)


@pytest.mark.parametrize("reason", REFUSED)
def test_it_is_refused(reason):
    assert reason in refusal(REFUSED[reason], *FLAGS)
