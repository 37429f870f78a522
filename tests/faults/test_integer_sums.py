"""Integer sums that a C compiler's vectoriser may take up: gcc 12.2 gets several in one loop wrong."""

import itertools

import numpy as np
import pytest

from tests.support import NATIVE, NEON, PORTABLE, Case, check_all, graph, random_array

SHAPES = [(4, 3), (4, 2), (8, 4), (16, 8), (7, 5)]
REDUCTIONS = {"ReduceSum": np.sum, "ReduceProd": np.prod, "ReduceMax": np.max}
TOOLCHAINS = [NATIVE, PORTABLE.but("-O3"), pytest.param(NEON, marks=pytest.mark.wide)]


def reduction_then_sub(dtype, op, shape):
    x = random_array(shape, dtype, 1, 3)
    text = f"({dtype}[{shape[0]},{shape[1]}] x) => (y) {{ s = {op}(x, axes) y = Sub(s, k) }}"
    expected = REDUCTIONS[op](x, axis=0, keepdims=True).astype(dtype) - np.array(3, dtype)
    return Case(f"{op} of {dtype}{shape}", graph(text, axes=[0], k=np.array(3, dtype)), {"x": x}, {"y": expected})


def product_then_sub(dtype, shape):
    depth, columns = shape
    text = f"({dtype}[1,{depth}] a, {dtype}[{depth},{columns}] b) => (y) {{ s = MatMul(a, b) y = Sub(s, k) }}"
    inputs = {"a": random_array([1, depth], dtype, -9, 9), "b": random_array(shape, dtype, -9, 9)}
    return Case(f"MatMul of {dtype}{shape}", graph(text, k=np.array(3, dtype)), inputs)


@pytest.mark.parametrize("toolchain", TOOLCHAINS, ids=str)
def test_sums_side_by_side_keep_their_values(toolchain):
    types = ["int32", "int64"]
    cases = [reduction_then_sub(*each) for each in itertools.product(types, REDUCTIONS, SHAPES)]
    cases += [product_then_sub(*each) for each in itertools.product(types, SHAPES)]
    check_all(cases, toolchain=toolchain, size=len(cases))
