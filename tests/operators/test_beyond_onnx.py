"""The operators of the domain ai.aotc, against NumPy written element by element."""

import itertools

import numpy as np

from tests.support import Case, assert_close, build, check_all, graph, random_array

TYPES = {"float32": "float", "int32": "int32", "int64": "int64", "bool": "bool"}


def case(node, expected, constants=(), **arrays):
    """`node` names the arrays, which are inputs unless `constants` lists them."""
    inputs = {name: array for name, array in arrays.items() if name not in constants}
    ports = ", ".join(f"{TYPES[x.dtype.name]}{list(x.shape) or ''} {name}" for name, x in inputs.items())
    weights = {name: arrays[name] for name in constants}
    model = graph(f"({ports}) => (y) {{ y = ai.aotc.{node} }}", domains={"ai.aotc": 1}, **weights)
    return Case(node, model, inputs, {"y": np.float32(expected)})


def spliced(x, offsets, padding, stride):
    length = x.shape[1]
    times = [t for t in range(length) if padding == "edge" or all(0 <= t + offset < length for offset in offsets)]
    frames = [np.concatenate([x[:, np.clip(t + o, 0, length - 1)] for o in offsets], 1) for t in times[::stride]]
    return np.stack(frames, 1)


def test_splicing_and_time_delays():
    x, cases = random_array([2, 14, 5]), []
    contexts = [[-2, -1, 0, 1, 2], [-3, 0, 3], [-7, 2, 1], [1, 3], [-2]]
    for offsets, (padding, stride) in itertools.product(contexts, [("edge", 1), ("valid", 3)]):
        given, frames = (
            f'<offsets = {offsets}, padding = "{padding}", stride = {stride}>',
            spliced(x, offsets, padding, stride),
        )
        w, b = random_array([6, 5 * len(offsets)]), random_array([6])
        cases += [case(f"Splice{given}(x)", frames, x=x)]
        cases += [case(f"TimeDelay{given}(x, w, b)", frames @ w.T + b, ["w", "b"], x=x, w=w, b=b)]
    check_all(cases)


def by_key(scores, keys):
    """The first position is that of the first key, seen from the last query."""
    rows = scores.shape[-2]
    return np.stack([scores[..., i, rows - 1 - i : rows - 1 - i + keys] for i in range(rows)], -2)


def test_relative_positions():
    q, k, v = random_array([2, 3, 4, 8]), random_array([2, 3, 6, 8]), random_array([2, 3, 6, 5])
    p, a, b = random_array([1, 3, 9, 8]), random_array([3, 8], seed="a"), random_array([3, 8], seed="b")
    is_visible = np.arange(6) <= np.arange(4)[:, None] + 2

    def attention(mask):
        by_position = by_key(np.einsum("bhtd,xhld->bhtl", q + b[:, None], p), 6)
        powers = np.exp((np.einsum("bhtd,bhkd->bhtk", q + a[:, None], k) + by_position) / np.sqrt(8)) * mask
        return powers / powers.sum(-1, keepdims=True) @ v

    x, given = random_array([2, 4, 9]), {"q": q, "k": k, "v": v, "a": a, "b": b}
    cases = [
        case("RelativeShift<two_sided = 1>(x)", by_key(x, 6), x=x),
        case("RelativeShift(x)", [[1, 2, 0], [3, 4, 5]], x=np.float32([[0, 1, 2], [3, 4, 5]])),
        case("RelativeAttention(q, k, v, p, a, b)", attention(1), p=p, **given),
        case("RelativeAttention(q, k, v, p, a, b, m)", attention(is_visible), p=p[:, :, :6], m=is_visible, **given),
    ]
    check_all(cases)


def test_graph_attention():
    x, w, a, b = random_array([6, 4]), random_array([4, 6]), random_array([2, 3], seed=1), random_array([2, 3], seed=2)
    edges, features = np.array([[0, 1, 2, 2, 3, 4, 4], [1, 0, 1, 2, 1, 0, 3]]), (x @ w).reshape(6, 2, 3)

    def layer(has_loops):
        y = np.zeros((6, 2, 3))
        for node, head in np.ndindex(6, 2):
            sources = [s for s, t in edges.T if t == node and not (has_loops and s == t)] + [node] * has_loops
            scores = features[sources, head] @ a[head] + features[node, head] @ b[head]
            powers = np.exp(np.maximum(scores, 0.2 * scores))
            y[node, head] = powers @ features[sources, head] / (powers.sum() or 1)
        return y

    given, bias = {"x": x, "e": edges, "w": w, "a": a, "b": b}, random_array([6])
    cases = [
        case("GraphAttention(x, e, w, a, b, c)", layer(True).reshape(6, 6) + bias, ["w"], c=bias, **given),
        case("GraphAttention<concat = 0, self_loops = 0>(x, e, w, a, b)", layer(False).mean(1), **given),
    ]
    check_all(cases)


def trilinear(cube, point):
    """Of the first three axes, at a point that counts in elements."""
    total = 0
    for corner in itertools.product(*[(np.floor(at), np.floor(at) + 1) for at in point]):
        place = np.clip(corner, 0, np.array(cube.shape[:3]) - 1).astype(int)
        total = total + np.prod(1 - np.abs(np.subtract(corner, point))) * cube[*place]
    return total


def test_colour_transforms():
    grid, guide = random_array([2, 3, 4, 5, 12]), random_array([2, 7, 6], low=-0.1, high=1.1)
    x, tables = random_array([2, 7, 6, 3], low=-0.1, high=1.1), random_array([2, 3, 4, 5, 6])
    affine, linear, shared, own = (np.zeros((2, 7, 6, channels)) for channels in (3, 4, 3, 3))
    for at in np.ndindex(guide.shape):
        image, row, column = at
        factors = trilinear(grid[image], np.array([(row + 0.5) * 3 / 7, (column + 0.5) * 4 / 6, guide[at] * 5]) - 0.5)
        affine[at], linear[at] = factors.reshape(3, 4) @ [*x[at], 1], factors.reshape(4, 3) @ x[at]
        shared[at], own[at] = (trilinear(np.moveaxis(tables[i], 0, 3), x[at][::-1] * [3, 4, 5]) for i in (0, image))
    planes = np.moveaxis(x, 3, 1).copy()
    cases = [
        case("BilateralSliceApply(grid, guide, x)", affine, grid=grid, guide=guide, x=x),
        case("BilateralSliceApply<has_offset = 0>(grid, guide, x)", linear, grid=grid, guide=guide, x=x),
        case("ColorTable(x, t)", np.moveaxis(shared, 3, 1), ["t"], x=planes, t=tables[0]),
        case("ColorTable(x, own)", np.moveaxis(own, 3, 1), x=planes, own=tables),
    ]
    check_all(cases)


def test_stitching():
    given = {
        "i": np.int32([[4, 1], [0, 3]]),
        "j": np.int32([1]),
        "a": random_array([2, 2, 3]),
        "b": random_array([1, 3]),
    }
    rows = [given["a"][1, 0], given["b"][0], np.zeros(3), given["a"][1, 1], given["a"][0, 0]]
    cases = [
        case("DynamicStitch(i, j, a, b)", rows, **given),
        case("DynamicStitch (i, j, a, b)", rows, ["i", "j"], **given),
        case("DynamicStitch<rows = 6>(i, j, a, b)", [*rows, np.zeros(3)], **given),
    ]
    check_all(cases)


def test_a_time_delay_takes_a_range():
    text = "(float[1,n,5] x) => (y) { y = ai.aotc.TimeDelay<offsets = [-3, 0, 3]>(x, w) }"
    w = random_array([4, 15])
    program = build(graph(text, domains={"ai.aotc": 1}, w=w), "--dim", "n=1..20")
    for x in (random_array([1, 1, 5]), random_array([1, 20, 5])):
        assert_close(program.run({"x": x})["y"], spliced(x, [-3, 0, 3], "edge", 1) @ w.T)
