"""Operators that jump, and those that are singular at zero. Their inputs are kept clear of the jumps, or exactly on."""

import numpy as np

from ..sketch import Sketch, Value, is_fixed, require
from .layers import window
from .parts import clearances, conv, dense, epilogue, side
from .table import motif
from .weights import filters, kept_wide


def threshold(x: Value) -> float:
    """In the widest gap among the middle half of the elements."""
    distinct = np.unique(x.elements)
    middle = distinct[len(distinct) // 4 : len(distinct) * 3 // 4 + 2]
    require(len(middle) > 1)
    at = int(np.diff(middle).argmax())
    return float(middle[at] + middle[at + 1]) / 2


def computed(g: Sketch, x: Value) -> Value:
    """A kernel to be the epilogue of. The test of conditioning does not see into subgraphs, so it must be outside."""
    require(not g.depth)
    return g.pick(lambda: x, lambda: conv(g, x), lambda: dense(g, x), lambda: x.then("ReduceSum", [g.between(1, 3)]))()


@motif("tiny", "edges", share=1.5)
def comparison(g: Sketch, x: Value) -> Value:
    y = computed(g, x)
    holds = y.then(
        g.pick("Greater", "Less", "GreaterOrEqual", "LessOrEqual"), threshold(y) if g.chance() else side(g, y)
    )
    if g.chance(0.3):
        holds = holds.then(g.pick("And", "Or", "Xor"), side(g, y).then("Less", 0.0).then("Not"))
    if g.chance(0.3):
        g.output(holds)
    return g.node("Where", holds, y, side(g, y)) if g.chance(0.7) else holds.cast(np.float32) * side(g, y)


@motif("tiny", "edges")
def rounding(g: Sketch, x: Value) -> Value:
    y, op = computed(g, x), g.pick("Floor", "Ceil", "Round", "Cast")
    steps = g.numbers.uniform(0.2, 0.6, 8)
    y = y / float(steps[clearances(y.elements, steps, 0.5 * (op == "Round")).argmax()])
    return epilogue(g, y.cast(g.pick(np.int32, np.int64)).cast(np.float32) if op == "Cast" else y.then(op))


@motif("tiny", "edges", share=0.5)
def pool_with_indices(g: Sketch, x: Value) -> Value:
    y = computed(g, x)
    attributes = window(g, y, (1, 2, 2, 3, 3, 4))
    require(set(attributes["dilations"]) == {1})
    attributes |= {"storage_order": g.nearly(0, 1), "ceil_mode": g.nearly(0, 1)}
    values, places = g.results(2, "MaxPool", y, **attributes)
    g.output(places)
    return epilogue(g, values)


@motif("tiny", "edges")
def ranking(g: Sketch, x: Value) -> Value:
    y, axis = computed(g, x), g.between(1, 3)
    if g.chance():
        values, places = g.results(2, "TopK", y, [g.between(1, y.shape[axis])], axis=axis, largest=g.between(0, 1))
        g.output(places)
        return epilogue(g, values)
    places = y.then(g.pick("ArgMax", "ArgMin"), axis=axis, select_last_index=g.between(0, 1))
    return epilogue(g, y.then("GatherElements", places, axis=axis) + places.cast(np.float32))


@motif("tiny", "image", share=1.5, largest=30_000)
def exact_zeros(g: Sketch, x: Value) -> Value:
    """Sums that are exactly zero over a part of the image, before an operator that would magnify any error there."""
    require(not g.depth and is_fixed(*x.shape[1:]))
    channels, taps = g.pick(3, 16, 24), g.pick(1, 3)
    kept = np.arange(x.shape[3]) < x.shape[3] // 3
    floor = g.weights(channels, 1, 1)
    y = g.drawn([x.shape[0], channels, *x.shape[2:]], lambda each: floor + g.weights(*each, low=0.5) * kept) - floor
    if g.chance(0.7):
        y = y.then("Conv", np.abs(kept_wide(g, filters(g, channels, channels, taps, taps))), pads=[taps // 2] * 4)
    y = g.pick(
        lambda: y.then("Sqrt"),
        lambda: y.then("Sign"),
        lambda: (y + 1e-8).then("Log"),
        lambda: y / (y + 1e-12),
        lambda: y.then("Greater", 0.0).cast(np.float32),
    )()
    return g.node("Concat", x, y, axis=1)
