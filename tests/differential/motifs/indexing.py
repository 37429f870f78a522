"""Lookups, resizes and the rarer ways of moving elements."""

import numpy as np

from ..sketch import Sketch, Value, is_fixed, require
from .parts import EDGES, epilogue, of_rank_four
from .table import motif
from .weights import filters, is_narrowed, unfoldable


@motif("sequence", "tiny", share=1.5)
def embedding(g: Sketch, x: Value) -> Value:
    rows = g.pick(*EDGES)
    tokens = g.integers([x.shape[0], *x.shape[2:]], g.pick(np.int32, np.int64), -rows, rows - 1)
    table = filters(g, rows, x.shape[1])
    y = g.node("Gather", table, tokens)
    y = unfoldable(g, y, 3) if is_narrowed(g, table.size) else y
    return epilogue(g, y).transpose(0, 3, 1, 2) + x


@motif("edges", "tiny", share=1.5)
def resize(g: Sketch, x: Value) -> Value:
    """By scales that binary fractions hold, so that no place lies within rounding of the border between two pixels."""
    scales = np.array([1, 1, g.pick(1, 2, 4, 0.5), g.pick(2, 4, 0.5)], np.float32)
    mode, places = g.pick("nearest", "linear", "linear", "cubic"), g.pick("half_pixel", "asymmetric")
    require(min(x.shape[2:] * scales[2:]) >= 1)
    rounding = g.pick("floor", "round_prefer_floor", "round_prefer_ceil")
    y = x.then("Resize", None, scales, mode=mode, coordinate_transformation_mode=places, nearest_mode=rounding)
    return epilogue(g, y)


@motif("edges", "tiny", share=2)
def forks_and_joins(g: Sketch, x: Value) -> Value:
    """Parts of a tensor that go their own ways, and meet again."""
    axis = g.between(1, 3)
    require(is_fixed(x.shape[axis]))
    cut = g.between(1, x.shape[axis] - 1)
    parts = g.results(2, "Split", x, [cut, x.shape[axis] - cut], axis=axis)
    ways = [epilogue(g, g.pick(*parts).then(g.pick("Identity", "Softmax"))) for _ in range(g.between(1, 3))]
    return g.node("Concat", *g.shuffled([*ways, g.pick(x, *parts)]), axis=axis)


@motif("edges", "tiny", share=1.5)
def rearrangement(g: Sketch, x: Value) -> Value:
    axis = g.between(0, 3)
    places = g.integers(x.shape, np.int64, -x.shape[axis], x.shape[axis] - 1)
    rows = g.integers([x.shape[0], 1, 1, 1], np.int64, -x.shape[0], x.shape[0] - 1)
    y = g.pick(
        lambda: x.then("ScatterElements", rows.then("Expand", x.then("Shape")), x * x, reduction="add"),
        lambda: x.then("Tile", [1, g.between(1, 2), g.between(1, 2), g.between(1, 3)]),
        lambda: x.then("Trilu", np.int64(g.between(-1, 1)), upper=g.between(0, 1)),
        lambda: x.then("GatherElements", places, axis=axis),
        lambda: x.then("ScatterElements", places, x * x, axis=axis, reduction=g.pick("add", "max")),
        lambda: x.then("Gather", g.integers(g.pick([], [5]), np.int64, 0, x.shape[axis] - 1), axis=axis),
        lambda: x.then("CumSum", np.int64(axis)),
        lambda: x.slice(axis, -1, -9999, -g.between(1, 3)),
        lambda: x.then("Unsqueeze", [axis]).then("Expand", [3 if at == axis else 1 for at in range(5)]),
    )()
    return of_rank_four(epilogue(g, y))


@motif("edges", "tiny", share=0.5)
def forest(g: Sketch, x: Value) -> Value:
    """Lopsided trees, whose thresholds some of the features equal."""
    require(is_fixed(x.shape[1]))
    features, targets = g.between(1, 5), g.between(1, 3)
    nodes, leaves = [], []
    for tree in range(g.pick(1, 3, 9, 20)):
        splits = {}
        for child in range(1, 2 * g.between(1, 12), 2):
            splits[g.pick(*(node for node in range(child) if node not in splits))] = child
        for node in range(2 * len(splits) + 1):
            mode = "BRANCH_" + g.pick("LEQ", "LT", "GTE", "GT", "EQ", "NEQ") if node in splits else "LEAF"
            children = (splits[node], splits[node] + 1) if node in splits else (0, 0)
            nodes.append((tree, node, mode, g.between(0, features - 1), g.between(-8, 8) / 2, *children))
            leaves += [(tree, node, g.between(0, targets - 1), g.about(1))] * (node not in splits)
    names = ["treeids", "nodeids", "modes", "featureids", "values", "truenodeids", "falsenodeids"]
    lists = {f"nodes_{name}": column for name, column in zip(names, zip(*nodes))}
    lists |= {f"target_{name}": column for name, column in zip(["treeids", "nodeids", "ids", "weights"], zip(*leaves))}
    samples = g.integers([x.shape[0], *x.shape[2:], features], np.int32, -4, 4).cast(np.float32).reshape(-1, features)
    scores = samples.then("ai.onnx.ml.TreeEnsembleRegressor", n_targets=targets, **lists)
    g.output(scores)
    return x + scores.slice(0, 0, 1).slice(1, 0, 1)
