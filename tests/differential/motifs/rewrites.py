"""What the built-in rules look for, each with its ways of just missing."""

import math
from typing import Any

import numpy as np
import onnx

from ..sketch import Operand, Sketch, Value, is_fixed, require
from .parts import affine, along, broadcast_shape, conv, dense
from .table import motif
from .weights import kept_wide


def batch_norm(g: Sketch, x: Value) -> Value:
    channels = x.shape[1]
    statistics: list[Operand] = [
        g.weights(channels),
        g.weights(channels),
        g.parameter(channels),
        g.weights(channels, low=0.5, high=2),
    ]
    return x.then("BatchNormalization", *statistics, epsilon=g.pick(1e-5, 0.1))


def crop(g: Sketch, x: Value, axis: int) -> Value:
    first = g.between(0, (x.shape[axis] - 1) // 2)
    end = g.between(max(first + 1, x.shape[axis] - 2), x.shape[axis])
    return x.slice(axis, *g.nearly((first, end, 1), (first, end, 2), (end - 1, first - x.shape[axis] - 1, -1)))


def pad(g: Sketch, x: Value) -> Value:
    mode = g.nearly("constant", "edge", "reflect")
    most = [g.nearly(0, 1), g.nearly(0, 1), 2, 2]
    pads = [g.between(0, min(limit, size - 1)) for limit, size in zip(most * 2, x.shape * 2)]
    if mode == "constant" and x.shape[3] > 2:
        pads[3] = g.nearly(pads[3], -1)
    return x.then("Pad", pads, *g.nearly([], [0.0], [0.5]), mode=mode)


def with_even_sides(x: Value) -> Value:
    return x.then("Pad", [0] * 6 + [size % 2 for size in x.shape[2:]])


@motif()
def folded_conv(g: Sketch, x: Value) -> Value:
    y = conv(g, g.pick(pad, lambda g, x: affine(g, x, 1))(g, x))
    y = affine(g, batch_norm(g, y) if g.chance() else y, 1)
    return crop(g, y, g.nearly(g.pick(2, 3), 1)) if g.chance(0.4) else y


@motif()
def deconvolution(g: Sketch, x: Value) -> Value:
    group, strides = g.pick(1, x.shape[1]), [g.between(1, 2), g.between(1, 3)]
    kernel = g.pick(strides, [g.between(1, 3), g.between(1, 4)])
    w = g.parameter(x.shape[1], g.between(1, 2), *kernel)
    kept_wide(g, w.samples[0])
    pads = [g.between(0, (size - 1) // 2) for size in kernel * 2]
    extra = [g.nearly(0, stride - 1) for stride in strides]
    y = x.then(
        "ConvTranspose", w, group=group, strides=strides, pads=pads, output_padding=extra, dilations=[g.nearly(1, 2), 1]
    )
    return g.pick(batch_norm, activation, lambda g, y: crop(g, y, 3))(g, y)


@motif()
def linear_layers(g: Sketch, x: Value) -> Value:
    if g.chance():
        return conv(g, conv(g, x), kernel=1, pads=[g.nearly(0, 1), 0, 0, 0], strides=[1, g.nearly(1, 2)])
    return affine(g, dense(g, affine(g, dense(g, affine(g, x, -1)), -1)), -1)


def summed(g: Sketch, terms: list[Value]) -> Value:
    first, *others = g.shuffled(terms)
    return sum(others, first)


@motif()
def parallel_branches(g: Sketch, x: Value) -> Value:
    """A block of RepVGG, or of its relatives with oblong and dilated windows."""
    channels, stride, dilation = x.shape[1], g.pick(1, 1, 2), g.pick(1, 1, 2)
    group = g.pick(1, channels)
    require(not g.setup.narrows_weights and is_fixed(channels))

    def branch(height: int, width: int) -> Value:
        own_group, spread, shift = g.nearly(group, 1), g.nearly(dilation, 3), g.nearly(0, 1)
        top, left = height // 2 * spread, width // 2 * spread
        shift = min(shift, top)
        window = {"pads": [top - shift, left, top + shift, left], "dilations": [spread] * 2, "strides": [stride] * 2}
        w = g.parameter(channels, channels // own_group, height, width, low=-0.5, high=0.5)
        y = x.then("Conv", w, *g.pick([], [g.weights(channels)]), group=own_group, **window)
        return batch_norm(g, y) if g.chance() else y

    terms = [branch(*g.pick((3, 3), (3, 3), (1, 3), (5, 3))) for _ in range(g.between(1, 2))]
    terms += [branch(*g.pick((1, 1), (3, 1))) for _ in range(g.between(0, 1))]
    if stride == 1:
        terms += g.pick([batch_norm(g, x)], [affine(g, x, 1)], [x.then("Tanh"), batch_norm(g, x)])
    return summed(g, terms)


@motif()
def adapter(g: Sketch, x: Value) -> Value:
    """A layer with LoRA's two thin ones beside it."""
    require(not g.setup.narrows_weights)
    columns, rank, is_dense = g.between(6, 12), g.between(1, 2), g.chance()
    source = g.nearly(x, x.then("Neg"))
    if is_dense:
        base, down = dense(g, x, columns), source.then("MatMul", g.weights(x.shape[-1], rank))
    else:
        base = conv(g, x, columns, kernel=3, pads=[1, 1, 1, 1])
        down = source.then("Conv", g.weights(rank, x.shape[1], 3, 3), pads=g.nearly([1, 1, 1, 1], [2, 1, 0, 1]))
    down, width = g.nearly(down, down.then("Relu")), g.nearly(columns, 1)
    up = down.then("MatMul", g.weights(rank, width)) if is_dense else down.then("Conv", g.weights(width, rank, 1, 1))
    return summed(g, [base, up * g.pick(0.5, 2.0), *g.pick([], [g.input(*base.shape)])])


@motif()
def classifier(g: Sketch, x: Value) -> Value:
    y = g.pick(conv, permutation)(g, x)
    rows = math.prod(y.shape[: g.nearly(1, 2)])
    return dense(g, y.reshape(rows, -1)).reshape(rows, -1, 1, 1)


@motif()
def siblings(g: Sketch, x: Value) -> Value:
    is_dense, usual = g.chance(), g.pick("Identity", "Relu", "Elu")
    parts = []
    for _ in range(g.between(2, 3)):
        y = dense(g, x) if is_dense else conv(g, x, kernel=2, pads=g.nearly([1, 0, 0, 1], [0, 1, 1, 0]))
        op = g.nearly(usual, "Tanh")
        y = y.then(op, alpha=g.nearly(1.0, 0.5)) if op == "Elu" else y.then(op)
        parts.append(y.then("ReduceMax", [3 if is_dense else 1]))
    return g.node("Concat", *parts, axis=3 if is_dense else 1)


@motif()
def activation(g: Sketch, x: Value) -> Value:
    other = g.nearly(x, x + 0.5)

    def relu6() -> Value:
        return (other + g.about(3.0)).then("Clip", 0.0, g.about(6.0))

    def cubic() -> Value:
        return (x + other.then("Pow", g.nearly(3.0, 2.0)) * g.about(0.044715)) * g.about(0.7978846)

    return g.pick(
        lambda: x * (other * 1.702 if g.chance() else other).then("Sigmoid"),
        lambda: x * other.then(g.nearly("Softplus", "Softsign")).then("Tanh"),
        lambda: relu6() / g.about(6.0),
        lambda: (x * relu6()) / g.about(6.0),
        lambda: x * other.then("HardSigmoid", alpha=g.about(1 / 6), beta=g.about(0.5)),
        lambda: x * ((other / g.about(math.sqrt(2))).then("Erf") + g.about(1.0)) * g.about(0.5),
        lambda: x * g.about(0.5) * (cubic().then("Tanh") + g.about(1.0)),
        lambda: x.then("Max", other * g.nearly(0.1, 1.5, -0.5)),
    )()


@motif()
def scalars(g: Sketch, x: Value) -> Value:
    steps: list[Any] = g.pick(
        [("Relu",), ("Clip", -0.5, 1.0), ("Clip", 0.3, 0.6), ("Max", -0.2), ("Min", 0.4), ("Max", 0.1, -0.3)],
        [("Relu",), ("Abs",), ("Abs",), ("Neg",)],
        [("Mul", 1.0), ("Mul", 0.7), ("Mul", -1.5), ("Div", 4.0), ("Div", 3.0)],
        [("Add", 0.0), ("Add", 0.7), ("Sub", 0.2), ("Mul", np.ones((x.shape[-1],), np.float32))],
    )
    for _ in range(g.between(2, 3)):
        x = x.then(*g.pick(*steps))
    return x


@motif()
def casts(g: Sketch, x: Value) -> Value:
    kinds = onnx.TensorProto
    y = x.then("Cast", to=g.pick(kinds.FLOAT, kinds.DOUBLE)).then("Cast", to=kinds.FLOAT)
    whole = g.given(g.numbers.integers(-300, 300, x.shape[-1:], np.int32)).then(
        "Cast", to=g.pick(kinds.INT64, kinds.INT8)
    )
    condition = np.full(broadcast_shape(g, x), g.chance())
    condition.flat[0] ^= g.nearly(False, True)
    return g.node("Where", condition, y, whole.then("Cast", to=kinds.FLOAT) * 0.01 + x)


@motif()
def norm(g: Sketch, x: Value) -> Value:
    axes = g.pick([3], [3], [2, 3], [1, 3], [1])

    def reduce(op: str, y: Value) -> Value:
        return y.then(op, g.nearly(axes, [2], [1, 2, 3]))

    def mean(y: Value) -> Value:
        count = math.prod(x.shape[axis] for axis in axes)
        return reduce("ReduceMean", y) if g.chance(0.7) else reduce("ReduceSum", y) / g.about(float(count))

    form = g.pick("layer", "layer", "gain", "rms", "length")
    if form == "length":
        return x / reduce("ReduceL2", x).then("Clip", g.pick(0.1, 1.5)).then("Expand", list(x.shape))
    middle = mean(x)
    rest = x if form == "rms" else x - middle
    deviation = (mean(rest.then("Pow", g.nearly(2.0, 4.0))) + 0.05).then("Sqrt")
    if form == "gain":
        gain = deviation.then("Reciprocal") * along(g, x, -1)
        return x * gain + (along(g, x, -1) - middle * gain)
    return rest / deviation * along(g, x, -1) + along(g, x, -1)


@motif()
def softmax(g: Sketch, x: Value) -> Value:
    axis = g.between(1, 3)
    peak = x.then("ReduceMax", g.nearly([axis], [2]))
    powers = (x - peak).then("Exp")
    return powers / powers.then("ReduceSum", [axis], keepdims=0).then("Unsqueeze", [axis])


@motif()
def attention(g: Sketch, x: Value) -> Value:
    batch, heads, queries, depth = x.shape
    keys, key_heads = g.between(1, 5), g.pick(heads, 1, max(1, heads // 2) if heads % 2 == 0 else 1)
    k, v = g.input(batch, key_heads, keys, depth), g.input(batch, key_heads, keys, g.between(1, 4))
    if key_heads != heads and (key_heads > 1 or g.chance()):
        axis = g.nearly(2, 1)
        repeats = [heads // key_heads if place == axis else 1 for place in range(5)]
        k, v = (y.then("Unsqueeze", [axis]).then("Expand", repeats).reshape(batch, heads, keys, -1) for y in (k, v))
    scores = g.pick(x, x * 0.5).then("MatMul", k.transpose(0, 1, 3, 2)) / g.nearly(2.0, -2.0)
    if g.chance():
        scores = scores + g.parameter(*broadcast_shape(g, scores))
    if g.chance():
        keep = g.given(g.weights(*broadcast_shape(g, scores)) > -0.5)
        scores = g.node("Where", keep, scores, g.nearly(-3e38, -3.0))
    return scores.then("Softmax", axis=g.nearly(-1, 1, 2)).then("MatMul", v)


@motif()
def permutation(g: Sketch, x: Value) -> Value:
    return x.transpose(*g.shuffled(range(4)))


def random_shape(g: Sketch, count: int, rank: int) -> list[int]:
    shape = [1] * rank
    for prime in range(2, count + 1):
        while count % prime == 0:
            shape[g.between(0, rank - 1)] *= prime
            count //= prime
    return shape


@motif()
def view_chain(g: Sketch, x: Value) -> Value:
    require(is_fixed(*x.shape))
    for _ in range(g.between(1, 3)):
        x = x.transpose(*g.shuffled(range(x.rank)))
        if g.chance(0.3):
            x = x * g.parameter(*broadcast_shape(g, x))
        axis = g.between(0, x.rank - 1)
        split = [*x.shape[:axis], *random_shape(g, x.shape[axis], 2), *x.shape[axis + 1 :]]
        x = x.reshape(*g.pick(split, [*x.shape[:axis], -1], random_shape(g, x.count, 3)))
    return x.reshape(*random_shape(g, x.count, 4))


@motif()
def through_transpose(g: Sketch, x: Value) -> Value:
    y, axis = permutation(g, x), g.between(0, 3)
    scales = np.array([1, 1, g.pick(1, 2), g.pick(1.5, 2)], np.float32)
    return g.pick(
        lambda: y.then(g.pick("Softmax", "LogSoftmax"), axis=axis),
        lambda: y.then(g.pick("ReduceMean", "ReduceMin"), [axis], keepdims=0).then("Unsqueeze", [g.between(0, 3)]),
        lambda: y.then("Resize", None, scales, mode=g.pick("nearest", "linear")),
        lambda: y.then("Gather", g.given(g.numbers.integers(-1, y.shape[axis], 3)), axis=axis),
        lambda: g.node("Concat", *g.shuffled([y, g.input(*y.shape), y.then("Tanh")]), axis=axis),
        lambda: y - g.input(*y.shape[::-1]).then("Abs").transpose(3, 2, 1, 0),
        lambda: g.input(*y.shape[::-1]).transpose(3, 2, 1, 0).then("ArgMax", axis=axis).then("Cast", to=1) + y,
        lambda: dense(g, x.transpose(0, 1, 3, 2)).transpose(0, 1, 3, 2),
        lambda: x.transpose(0, 1, 3, 2).then("MatMul", g.weights(x.shape[2], 3)).transpose(0, 1, 3, 2),
        lambda: pad(g, y),
        lambda: crop(g, crop(g, y, axis), g.between(0, 3)),
    )()


@motif()
def pool(g: Sketch, x: Value) -> Value:
    y = pad(g, conv(g, x, kernel=1).then(g.nearly("Relu", "Neg"))) if g.chance() else x
    kernel = g.pick(y.shape[2:], [min(3, size) for size in y.shape[2:]])
    pads = [g.nearly(0, size // 2) for size in kernel] * 2
    return y.then(g.pick("MaxPool", "MaxPool", "AveragePool"), kernel_shape=kernel, pads=pads, strides=[2, 1])


@motif()
def pool_along_one_axis(g: Sketch, x: Value) -> Value:
    wide = g.node("Concat", *[x] * 4, axis=3)
    return wide.then(
        g.pick("MaxPool", "AveragePool"), kernel_shape=[min(2, x.shape[2]), 1], strides=[1, g.nearly(1, 2)]
    )


@motif()
def pool_pyramid(g: Sketch, x: Value) -> Value:
    sizes = [g.pick(3, 5, 7) for _ in range(3)]
    pads = [g.nearly([size // 2] * 4, [size // 2 + 1, size // 2, size // 2 - 1, size // 2]) for size in sizes]
    parts = (x.then("MaxPool", kernel_shape=[size] * 2, pads=margins) for size, margins in zip(sizes, pads))
    return g.node("Concat", *parts, axis=1)


@motif()
def squeeze_and_excite(g: Sketch, x: Value) -> Value:
    y = conv(g, x, kernel=1)
    gate = dense(g, y.then("GlobalAveragePool").then("Flatten"), y.shape[1]).then("Sigmoid")
    return conv(g, y * gate.reshape(*y.shape[:2], 1, 1), kernel=1, pads=[g.nearly(0, 1), 0, 0, 0])


@motif()
def slices_and_concats(g: Sketch, x: Value) -> Value:
    axis = g.between(0, 3)
    size = x.shape[axis]
    cut = g.between(0, size)
    parts = [x.slice(axis, 0, cut), x.slice(axis, g.nearly(cut, 0), size), g.input(*x.shape)]
    inner = g.node("Concat", *parts[:2], axis=axis) if g.chance() else x
    whole = g.node("Concat", *g.pick(parts, [parts[2], inner]), axis=axis)
    if g.chance(0.3):
        return crop(g, whole.then("Unsqueeze", [0]), g.between(1, 4)).then("Squeeze", [0])
    return crop(g, whole, g.pick(axis, g.between(0, 3)))


@motif()
def joined_products(g: Sketch, x: Value) -> Value:
    whole = g.node("Concat", dense(g, x), g.nearly(dense(g, x.then("Tanh")), x), axis=3)
    y = crop(g, whole, 2) if g.chance(0.3) else whole
    return y.then("PRelu", g.weights(*broadcast_shape(g, y)))


@motif()
def constant_indices(g: Sketch, x: Value) -> Value:
    if g.chance(0.15):
        y = x.then("Gather", [g.between(0, x.shape[3] - 1) for _ in range(4)], axis=3)
        return y.then("Gather", [0, -1, 0], axis=g.nearly(3, 2))
    if g.chance():
        axis = g.between(0, 3)
        size = x.shape[axis]
        indices = list(range(g.between(0, size - 1), size, g.between(1, 2)))[:: g.pick(1, -1)]
        return x.then("Gather", [g.nearly(index, index - size, 0) for index in indices], axis=axis)
    spans = [range(first := g.between(0, size - 1), g.between(first + 1, size)) for size in x.shape[: g.between(1, 4)]]
    grid = np.stack(np.meshgrid(*spans, indexing="ij"), -1)
    grid = g.nearly(grid, grid[::-1], grid[..., ::2, :])
    updates = g.input(*grid.shape[:-1], *x.shape[len(spans) :])
    return x.then("ScatterND", grid, updates, reduction=g.nearly("none", "add"))


@motif()
def one_hot(g: Sketch, x: Value) -> Value:
    indices = g.given(g.numbers.integers(-2, 5, (*x.shape[:3], 1)))
    hot = indices.then("Equal", g.nearly([0, 1, 2], [1, 2, 3], [0, 2, 1])).then("Cast", to=1)
    return affine(g, dense(g, hot, x.shape[3]), -1).then("Tanh") + x


@motif()
def channel_shuffle(g: Sketch, x: Value) -> Value:
    half = g.between(2, 4)
    kept, branch = conv(g, x, half, kernel=1), x
    for _ in range(g.between(1, 2)):
        y = g.node("Concat", kept, conv(g, branch, half, kernel=1), axis=1)
        shape = y.shape
        y = (
            y.reshape(shape[0], 2, half, *shape[2:])
            .transpose(*g.nearly((0, 2, 1, 3, 4), (0, 2, 1, 4, 3)))
            .reshape(*shape)
        )
        if g.chance(0.3):
            y = conv(g, y, 2 * half, kernel=1, group=g.nearly(2 * half, 2))
            return conv(g, y, kernel=1)
        kept, branch = y.slice(1, 0, half), y.slice(1, half, 2 * half)
    return kept + conv(g, branch, half, kernel=1)


@motif()
def pixel_shuffle(g: Sketch, x: Value) -> Value:
    y = conv(g, x, 8, kernel=1).then("DepthToSpace", blocksize=2, mode=g.pick("DCR", "CRD"))
    return conv(g, g.pick(pad, activation)(g, y), kernel=g.pick(0, 1))


@motif()
def space_to_depth(g: Sketch, x: Value) -> Value:
    x = with_even_sides(x)
    if g.chance(0.3):
        return conv(g, x.then("SpaceToDepth", blocksize=2))
    offsets = g.pick([(0, 0), (1, 0), (0, 1), (1, 1)], [(0, 0), (0, 1), (1, 0), (1, 1)])
    parts = [x.slice(2, down, 99, 2).slice(3, across, 99, 2) for down, across in g.nearly(offsets, offsets[::-1])]
    return conv(g, g.node("Concat", *parts, axis=g.nearly(1, 2)))


@motif()
def unfolded(g: Sketch, x: Value) -> Value:
    row = x.reshape(x.shape[0], x.shape[1], -1).then("Pad", [0, 0, 2, 0, 0, 2])
    length = g.between(2, max(2, row.shape[2] // 2 - 1))
    windows = np.arange(2)[:, None] * g.between(1, 2) + np.arange(length) * g.between(1, 2)
    y = row.then("Gather", g.nearly(windows, windows[::-1], windows - 1), axis=2).reshape(x.shape[0], -1, 1, length)
    return conv(g, y, kernel=1, pads=[0, g.nearly(0, 1), 0, 0])


@motif()
def streaming(g: Sketch, x: Value) -> Value:
    past = g.nearly(4, 5)
    frames = g.node(
        "Concat", g.input(*x.shape[:2], past, x.shape[3]), conv(g, x, x.shape[1], kernel=1).slice(2, 0, 1), axis=2
    )
    g.output(frames.slice(2, 1, past + 1))
    return frames.then(
        "Conv", kept_wide(g, g.weights(2, x.shape[1], 3, 1)), dilations=[2, 1], pads=[g.nearly(0, 1), 0, 0, 0]
    )


@motif()
def upsampled(g: Sketch, x: Value) -> Value:
    y, mode = conv(g, x, kernel=1), g.pick("nearest", "linear")
    if g.chance():
        return conv(
            g,
            y.then("Resize", None, np.array([1, 1, 2, 1.5], np.float32), mode=mode),
            kernel=g.nearly(1, 2) if y.shape[3] > 1 else 1,
        )
    pooled = y.then("ReduceMean", g.nearly([2, 3], [2]))
    pooled = pooled.then("Resize", None, np.divide(y.shape, pooled.shape, dtype=np.float32), mode=mode)
    return conv(g, g.node("Concat", *g.shuffled([pooled, y]), axis=g.nearly(1, 2)), kernel=1)


@motif()
def aligned_regions(g: Sketch, x: Value) -> Value:
    require(is_fixed(*x.shape) and g.setup.opset <= 21)  # ONNX Runtime has no later RoiAlign
    count = g.between(1, 4)
    corners = g.weights(count, 2, low=0, high=min(x.shape[2:]) / 2)
    regions = np.hstack([corners, corners + g.weights(count, 2, low=1, high=4)])
    sizes = {"output_height": g.between(1, 3), "output_width": g.between(1, 3), "sampling_ratio": g.between(0, 2)}
    return conv(g, x, kernel=1).then("RoiAlign", regions, [g.between(0, x.shape[0] - 1) for _ in regions], **sizes)


@motif()
def sampled_grid(g: Sketch, x: Value) -> Value:
    require(is_fixed(x.shape[0]) and g.setup.opset >= 20)
    grid = g.weights(x.shape[0], g.between(1, 5), g.between(1, 9), 2, low=-1.2, high=1.2)
    attributes = {"mode": g.nearly("linear", "nearest"), "padding_mode": g.pick("zeros", "border", "reflection")}
    return conv(g, x, g.pick(3, 8, 13, 24), 1).then("GridSample", grid, align_corners=g.between(0, 1), **attributes)


@motif()
def space_to_batch(g: Sketch, x: Value) -> Value:
    y = with_even_sides(x).transpose(1, 0, 2, 3).then("SpaceToDepth", blocksize=2).transpose(1, 0, 2, 3)
    y = conv(g, y, kernel=2, pads=[1, 0, 0, 1], strides=[1, g.nearly(1, 2)])
    return y.transpose(1, 0, 2, 3).then("DepthToSpace", blocksize=2, mode=g.nearly("DCR", "CRD")).transpose(1, 0, 2, 3)
