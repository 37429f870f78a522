"""Reductions on every type, softmax, and norms."""

from collections.abc import Callable

import numpy as np

from ..sketch import Sketch, Value, is_fixed, require
from .parts import broadcast_shape, epilogue, of_rank_four
from .table import motif

SUMS = ("ReduceSum", "ReduceSum", "ReduceMean", "ReduceL1", "ReduceSumSquare")
EXTREMES = ("ReduceMax", "ReduceMin")
OF_FLOATS = (*SUMS, *EXTREMES, "ReduceL2", "ReduceLogSumExp", "ReduceProd")
OPERATORS = {
    np.int32: (*SUMS, *EXTREMES), np.int64: (*SUMS, *EXTREMES), np.float64: OF_FLOATS, np.int8: EXTREMES,
    np.uint8: EXTREMES, np.bool_: EXTREMES,
}  # fmt: skip


def viewed(g: Sketch, x: Value) -> Value:
    return x.transpose(*g.shuffled(range(4))) if g.chance(0.3) else x


def reduced(g: Sketch, x: Value, op: str) -> Value:
    axes = [axis - g.pick(0, x.rank) for axis in g.shuffled(range(x.rank))[: g.pick(1, 1, 1, 2, 3)]]
    y = (x.then("Tanh") * np.asarray(0.1, x.dtype) + np.ones((), x.dtype)) if op == "ReduceProd" else x
    return y.then(op, axes, keepdims=g.between(0, 1))


@motif("edges", "tiny", share=2.5, largest=30_000)
def reduction(g: Sketch, x: Value) -> Value:
    return of_rank_four(epilogue(g, reduced(g, viewed(g, x), g.pick(*OF_FLOATS))))


def whole_epilogue(g: Sketch, x: Value) -> Value:
    for _ in range(g.pick(0, 1, 1, 2, 5)):
        shape = g.pick([], broadcast_shape(g, x))
        other = g.integers(shape, x.dtype, 1, 5) if g.chance(0.3) else g.weights(*shape, low=1, high=6).astype(x.dtype)
        x = x.then(g.pick("Add", "Sub", "Sub", "Mul", "Div", "Max", "Min"), other)
    return x


@motif("tiny", "tiny", "edges", share=4)
def reduction_of_another_type(g: Sketch, x: Value) -> Value:
    dtype = g.pick(np.int32, np.int64, *OPERATORS)
    low, high = {np.bool_: (0, 1), np.uint8: (0, 255)}.get(dtype, (-20, 20))
    source = x.cast(dtype) if dtype == np.float64 else g.integers(x.shape, dtype, low, high)
    forms: list[Callable[[], Value]] = [lambda: reduced(g, viewed(g, source), g.pick(*OPERATORS[dtype]))] * 4
    if source.dtype.itemsize > 1:
        forms += [
            lambda: source.then(
                "CumSum", np.int64(g.between(0, 3)), reverse=g.between(0, 1), exclusive=g.between(0, 1)
            ),
            lambda: source.then("MatMul", g.weights(x.shape[3], g.between(1, 19), low=-9, high=9).astype(dtype)),
        ]
    y = g.pick(*forms)()
    g.output(y := whole_epilogue(g, y) if y.dtype.itemsize > 1 else y)
    return x + y.cast(np.float32).then("Softsign").then("ReduceMean")


@motif("edges", "sequence", share=2, largest=30_000)
def softmax_operator(g: Sketch, x: Value) -> Value:
    y = viewed(g, x) * g.pick(1.0, 1.0, 8.0)
    return epilogue(g, y.then(g.pick("Softmax", "Softmax", "LogSoftmax"), axis=g.between(-3, 3)))


@motif()
def batch_norm_before_a_root(g: Sketch, x: Value) -> Value:
    """The inexact rules must leave it alone."""
    require(is_fixed(x.shape[1]))
    statistics = [g.weights(x.shape[1], low=0.5, high=2) for _ in range(4)]
    return (x.then("BatchNormalization", *statistics).then("Abs") + 0.5).then("Sqrt")


@motif()
def spelled_log_softmax(g: Sketch, x: Value) -> Value:
    axis = g.between(1, 3)
    shifted = x - x.then("ReduceMax", g.nearly([axis], [2]))
    return shifted - shifted.then("Exp").then("ReduceSum", [axis]).then("Log")


@motif("edges", "sequence", share=3, largest=30_000)
def norm_operator(g: Sketch, x: Value) -> Value:
    y, axis = viewed(g, x), g.pick(3, 3, 2, 1)
    require(is_fixed(y.shape[1]))
    gain, shift = (g.parameter(*y.shape[axis:]) for _ in "ab")
    by_channel = [g.weights(y.shape[1]) for _ in "ab"]
    groups = g.pick(*(count for count in (1, 2, 3, 4) if y.shape[1] % count == 0))
    forms: list[Callable[[], Value]] = [
        lambda: y.then("LayerNormalization", gain, g.pick(shift, None), axis=axis, epsilon=0.01),
        lambda: y.then("InstanceNormalization", *by_channel, epsilon=0.01),
        lambda: y.then("LpNormalization", axis=axis, p=g.pick(1, 2, 2)),
    ]
    if g.setup.opset >= 21:
        forms.append(lambda: y.then("GroupNormalization", *by_channel, num_groups=groups, epsilon=0.01))
    if g.setup.opset >= 23:
        forms.append(lambda: y.then("RMSNormalization", gain, axis=axis, epsilon=0.01))
    require(is_fixed(*y.shape[axis:]))
    return epilogue(g, g.pick(*forms)())
