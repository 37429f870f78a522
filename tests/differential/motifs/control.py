"""If, Loop and Scan, with kernels in their bodies."""

from collections.abc import Callable

import numpy as np

from ..sketch import Sketch, Value, require
from .layers import Floats, Run
from .parts import dense, epilogue, of_rank_four
from .steps import threshold
from .table import motif


def block(g: Sketch, x: Value) -> Value:
    """Keeps the shape."""
    forms: list[Callable[[], Value]] = [
        lambda: epilogue(g, x),
        lambda: epilogue(g, dense(g, x, x.shape[-1])),
        lambda: epilogue(g, x.then("Softmax", axis=g.between(1, x.rank - 1))),
        lambda: x - x.then("ReduceMean", [g.between(1, x.rank - 1)]),
        lambda: x.slice(x.rank - 1, -1, -9999, -1),
        lambda: Run(g, Floats(g)).residual(x),
        lambda: x + dense(g, g.input(*x.shape), x.shape[-1]),
    ]
    if g.depth < 2 and x.rank == 4:
        forms += [lambda: branch(g, x), lambda: loop(g, x)]
    y = g.pick(*forms)()
    require([each.shape for each in y.samples] == [each.shape for each in x.samples])
    return y


@motif("tiny", "edges", share=2)
def branch(g: Sketch, x: Value) -> Value:
    if g.depth or g.chance():
        condition = g.given([np.asarray(each) for each in g.shuffled([True, False, g.chance()])])
    else:
        mean = x.then("ReduceMean", keepdims=0)
        condition = mean.then("Greater", threshold(mean))
    then, otherwise = (g.subgraph([], lambda: [block(g, x)]) for _ in "ab")
    return condition.then("If", then_branch=then, else_branch=otherwise)


@motif("tiny", "edges", share=2.5)
def loop(g: Sketch, x: Value) -> Value:
    """Its count is a constant, an input or an extent, or a condition ends it. It may read rows by its counter."""
    axis, most, collects = g.between(1, 3), g.between(1, 4), g.chance(0.4)
    form = g.pick("constant", "extent", "condition", *["input"] * (not collects))
    require(form != "extent" or max(each.shape[axis] for each in x.samples) <= 9)
    count = {
        "constant": lambda: g.constant(np.int64(most)),
        "condition": lambda: g.constant(np.int64(most + 2)),
        "input": lambda: g.integers([], np.int64, 0, most),
        "extent": lambda: g.extents([x.shape[axis]]).then("Squeeze"),
    }[form]()

    def body(turn: Value, goes_on: Value, carried: Value) -> list[Value]:
        if form == "extent":
            carried = carried + x.then("Gather", turn, axis=axis).then("Unsqueeze", [axis])
        y = block(g, carried).then("Tanh") + turn.cast(np.float32) * 0.1
        goes_on = turn.then("Less", np.int64(most - 1)) if form == "condition" else goes_on
        return [goes_on, y, *[y.then("ReduceMax", [axis], keepdims=0)] * collects]

    start = g.constant(np.asarray(True))
    graph = g.subgraph([g.constant(np.int64(0)), start, x], body)
    last, *collected = g.results(1 + collects, "Loop", count, start, x, body=graph)
    for rows in collected:
        g.output(rows)
    return last


@motif("tiny", "sequence")
def scan(g: Sketch, x: Value) -> Value:
    axis, is_reversed = g.between(1, 3), g.between(0, 1)
    require(max(each.shape[axis] for each in x.samples) <= 17)
    first = x.then("ReduceMean", [axis], keepdims=0)

    def body(carried: Value, row: Value) -> list[Value]:
        y = (block(g, carried) * 0.5 + dense(g, row, row.shape[-1])).then("Tanh")
        return [y, y * row]

    directions = {
        "scan_input_axes": [axis],
        "scan_input_directions": [is_reversed],
        "scan_output_axes": [g.between(0, 3)],
    }
    results = g.results(2, "Scan", first, x, body=g.subgraph([first, first], body), num_scan_inputs=1, **directions)
    return of_rank_four(g.pick(*results))
