"""Weights of layers. Under --weight-type they are numbers that every narrow type holds exactly, so that the answers
need no wider tolerance."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..sketch import Sketch, Value, is_fixed, require

FEW_WEIGHTS = 128  # stay float32, even when several layers' are merged and padded


def narrow_rows(g: Sketch, rows: int, depth: int) -> np.ndarray:
    """Sixteen evenly spaced bytes from 127 down, times a power of two of either sign. Most are the first or the last,
    so every block of a row has both, in whatever order a rule puts its weights."""
    levels = g.numbers.choice(16, (rows, depth), p=[0.43, *[0.01] * 14, 0.43])
    levels[:, 0] = 0
    spacings, factors = (g.numbers.choice(options, (rows, 1)) for options in ([14, 15, 16], [-1, -0.5, 0.5, 1]))
    return ((127 - levels * spacings) * factors / 2 ** round(math.log2(100 * depth**0.5))).astype(np.float32)


def is_narrowed(g: Sketch, *shape: int) -> bool:
    return g.setup.narrows_weights and math.prod(shape) >= FEW_WEIGHTS


def filters(g: Sketch, count: int, *shape: int) -> np.ndarray:
    """Their sums are about as large as what they are applied to."""
    require(is_fixed(count, *shape))
    if is_narrowed(g, count, *shape):
        return narrow_rows(g, count, math.prod(shape)).reshape(count, *shape)
    limit = (3 / math.prod(shape)) ** 0.5
    return g.weights(count, *shape, low=-limit, high=limit)


def unfoldable(g: Sketch, x: Value, axis: int) -> Value:
    """No rule takes a scale or a shuffle of channels through this, into the weights beside it."""
    return x.then("Max", g.input(x.shape[axis], *[1] * (x.rank - 1 - axis % x.rank)) - 2.0)


def layer(g: Sketch, op: str, x: Value, w: np.ndarray, rest: Sequence[np.ndarray] = (), **attributes: Any) -> Value:
    """A convolution or a product. Its weights are now and then an input."""
    axis = 1 if op == "Conv" else -1
    if is_narrowed(g, w.size):
        return unfoldable(g, unfoldable(g, x, axis).then(op, w, *rest, **attributes), axis)
    return x.then(op, g.given(w) if g.chance(0.08) else w, *rest, **attributes)


def kept_wide(g: Sketch, w: np.ndarray) -> np.ndarray:
    """For weights that a narrow type would round."""
    require(not is_narrowed(g, w.size))
    return w
