"""What several motifs are built from."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..sketch import Sketch, Value, is_fixed, require
from .weights import filters, layer

# Extents round the edges of vectors, tiles and panels.
EDGES = (1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 23, 24, 25, 31, 32, 33, 40, 48, 64, 65)

UNARY = (
    "Abs", "Atan", "Celu", "Cos", "Elu", "Erf", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "Neg", "Relu", "Selu",
    "Sigmoid", "Sin", "Softplus", "Softsign", "Tanh",
)  # fmt: skip


def broadcast_shape(g: Sketch, x: Value) -> list[int]:
    return [g.pick(1, size) for size in x.shape][g.between(0, x.rank) :]


def along(g: Sketch, x: Value, axis: int, low: float = -1) -> Value:
    """An operand that varies along one axis, or not at all; or else along others."""
    usual = g.pick([], [x.shape[axis]] + [1] * (x.rank - 1 - axis % x.rank))
    return g.parameter(*g.nearly(usual, broadcast_shape(g, x)), low=low, high=2)


def affine(g: Sketch, x: Value, axis: int) -> Value:
    for _ in range(g.between(0, 2)):
        op = g.pick("Add", "Sub", "Mul", "Mul", "Div", "Neg")
        x = x.then(op) if op == "Neg" else x.then(op, along(g, x, axis, 0.5 if op == "Div" else -1))
    return x


def side(g: Sketch, x: Value) -> Value:
    """A second operand: a constant, an input, or an input that is read across its rows."""
    with g.attempt():
        if x.rank > 1 and g.chance(0.1):
            return g.input(*x.shape[::-1]).then("Transpose")
        if g.chance():
            return g.input(*g.pick(list(x.shape), broadcast_shape(g, x)))
    return g.constant(g.weights(*broadcast_shape(g, x)))


def epilogue(g: Sketch, x: Value) -> Value:
    """Elementwise operators for the kernel before them to take on: none, a short run, or a long one."""
    y = x
    steps: list[Callable[[], Value]] = [
        lambda: y + side(g, y),
        lambda: y * side(g, y),
        lambda: side(g, y) - y,
        lambda: y.then("Relu"),
        lambda: y.then("Clip", -0.7, 1.5),
        lambda: y.then(g.pick("Max", "Min"), side(g, y)),
        lambda: y.then(g.pick(*UNARY)),
        lambda: y.then(g.pick(*UNARY)),
        lambda: y * y.then("Sigmoid"),
        lambda: y + x,
        lambda: y / (side(g, y).then("Abs") + 0.5),
        lambda: (y.then("Abs") + 0.25).then(g.pick("Sqrt", "Log", "Reciprocal")),
        lambda: g.node("Where", g.integers(broadcast_shape(g, y), bool, 0, 1), y, side(g, y)),
    ]
    for _ in range(g.pick(0, 0, 1, 1, 2, g.between(3, 7))):
        with g.attempt():
            y = g.pick(*steps)()
    return y


def conv(g: Sketch, x: Value, channels: int = 0, kernel: int = 0, **attributes: Any) -> Value:
    """With no kernel given, every attribute is random."""
    group = attributes.pop("group", 1)
    sizes = [kernel or g.between(1, min(3, size)) for size in x.shape[2:]]
    if not kernel:
        group = g.pick(1, 1, *(count for count in range(1, x.shape[1] + 1) if x.shape[1] % count == 0))
        attributes["strides"] = [g.pick(1, 1, 2) for _ in sizes]
        attributes["dilations"] = [g.nearly(1, 2) if 2 * k - 1 <= n else 1 for k, n in zip(sizes, x.shape[2:])]
        attributes["pads"] = g.pick([0] * 4, [g.between(0, 2) for _ in range(4)])
    channels = channels or group * g.between(1, max(1, 6 // group))
    require(is_fixed(x.shape[1]))
    w = filters(g, channels, x.shape[1] // group, *sizes)
    return layer(g, "Conv", x, w, g.pick([], [g.weights(channels)]), group=group, **attributes)


def dense(g: Sketch, x: Value, columns: int = 0) -> Value:
    columns = columns or g.between(1, 6)
    y = layer(g, "MatMul", x, np.ascontiguousarray(filters(g, columns, x.shape[-1]).T))
    return y + g.weights(columns) if g.chance() else y


def is_one_row(x: Value) -> bool:
    return is_fixed(x.shape[2]) and x.shape[2] == 1


def as_tokens(x: Value, most: int) -> Value:
    """[batch, tokens, channels]"""
    row = x.then("Squeeze", [2]) if is_one_row(x) else x.reshape(0, 0, -1)
    is_long = max(sample.shape[2] for sample in row.samples) > most
    return (row.slice(2, 0, most) if is_long else row).transpose(0, 2, 1)


def from_tokens(tokens: Value) -> Value:
    return tokens.transpose(0, 2, 1).then("Unsqueeze", [2])


def of_rank_four(x: Value) -> Value:
    return x if x.rank == 4 else x.then("Unsqueeze", list(range(4 - x.rank))) if x.rank < 4 else x.reshape(0, 0, 0, -1)


def clearances(values: np.ndarray, steps: np.ndarray, offset: float) -> np.ndarray:
    """For each step, how close a value comes to a multiple of it plus `offset` steps, in steps. Zeros do not count."""
    distinct = np.unique(values[values != 0]).astype(np.float64)
    places = [distinct / step - offset for step in steps]
    return np.array([np.abs(each - np.round(each)).min(initial=0.5) for each in places])
