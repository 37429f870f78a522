"""Convolutions, pools and products of odd shapes, and long runs of them with residuals, joins and resizes."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from ..sketch import Sketch, Value, is_fixed, require
from .parts import EDGES, as_tokens, dense, epilogue, from_tokens, is_one_row, of_rank_four
from .table import motif
from .weights import filters, kept_wide, layer

MOST_PRODUCTS = 40_000_000  # in one layer


def window(g: Sketch, x: Value, taps: tuple[int, ...], keeps_size: bool = False) -> dict[str, Any]:
    """Attributes for a window that fits x at its smallest."""
    axes = []
    is_plain, is_square, count = g.chance(0.6), g.chance(0.7), g.pick(*taps)
    for extent in x.shape[2:]:
        count = count if is_square else g.pick(*taps)
        stride = 1 if keeps_size else g.pick(1, 1, 2) if is_plain else g.pick(1, 1, 2, 3)
        dilation = 1 if is_plain else g.pick(1, 1, 2, 3)
        reach = (count - 1) * dilation
        before, after = (g.between(0, count - 1) for _ in "ab")
        if keeps_size or is_plain or extent + before + after <= reach:
            before = g.pick(reach // 2, reach // 2, reach)  # centred, or causal
            after = reach - before
        axes.append((count, stride, dilation, before, after))
    counts, strides, dilations, befores, afters = zip(*axes)
    return {"kernel_shape": counts, "strides": strides, "dilations": dilations, "pads": befores + afters}


class Floats:
    """How the layers of a run compute."""

    def __init__(self, g: Sketch) -> None:
        self.g = g

    def stored(self, x: Value, like: Value | None = None) -> Value:
        """A layer's result, as the next one takes it. `like` is a tensor whose elements it only moves."""
        return x

    def activated(self, x: Value) -> Value:
        return epilogue(self.g, x) if self.g.chance(0.4) else x.then(self.g.pick("Relu", "LeakyRelu", "Identity"))

    def convolved(self, x: Value, shape: list[int], **attributes: Any) -> Value:
        bias = self.g.pick([], [self.g.weights(shape[0])])
        return self.activated(layer(self.g, "Conv", x, filters(self.g, *shape), bias, **attributes))


@dataclasses.dataclass
class Run:
    """Layers over one, two or three axes."""

    g: Sketch
    numbers: Floats
    widths: tuple[int, ...] = EDGES[:14]

    def conv(self, x: Value, taps: tuple[int, ...], width: int = 0, group: int = 1, keeps_size: bool = False) -> Value:
        attributes = window(self.g, x, taps, keeps_size)
        if not keeps_size and set(attributes["dilations"]) == {1} and self.g.chance(0.1):
            attributes |= {"pads": None, "auto_pad": self.g.pick("SAME_UPPER", "SAME_LOWER")}
        require(is_fixed(x.shape[1]))
        shape = [width or group * self.g.pick(*self.widths), x.shape[1] // group, *attributes["kernel_shape"]]
        require(x.count // x.shape[1] * np.prod(shape) <= MOST_PRODUCTS)
        return self.numbers.convolved(x, shape, group=group, **attributes)

    def dense(self, x: Value) -> Value:
        groups = [count for count in (2, 3, 4) if x.shape[1] % count == 0]
        return self.conv(x, (2, 3, 3, 3, 5), group=self.g.nearly(1, 1, *groups))

    def pointwise(self, x: Value, width: int = 0) -> Value:
        return self.conv(x, (1,), width, keeps_size=bool(width) or self.g.chance(0.85))

    def depthwise(self, x: Value, keeps_size: bool = False) -> Value:
        width = x.shape[1] * (1 if keeps_size else self.g.nearly(1, 2))
        return self.conv(x, (2, 3, 3, 3, 5, 7, 13), width, x.shape[1], keeps_size)

    def pool(self, x: Value, keeps_size: bool = False) -> Value:
        attributes = window(self.g, x, (2, 2, 3, 3, 5, 11), keeps_size)
        require(set(attributes["dilations"]) == {1})
        del attributes["dilations"]
        if self.g.chance():
            return self.numbers.stored(x.then("MaxPool", ceil_mode=self.g.nearly(0, 1), **attributes), x)
        pooled = x.then("AveragePool", count_include_pad=self.g.between(0, 1), **attributes)
        return self.numbers.stored(self.numbers.activated(pooled))

    def resized(self, x: Value) -> Value:
        scales = np.array([1, 1, *[self.g.pick(2, 2, 2, 3)] * (x.rank - 2)], np.float32)
        if self.g.chance(0.6):
            return self.numbers.stored(x.then("Resize", None, scales), x)
        places = self.g.pick("half_pixel", "align_corners", "asymmetric")
        return self.numbers.stored(x.then("Resize", None, scales, mode="linear", coordinate_transformation_mode=places))

    def inverted(self, x: Value) -> Value:
        wide = self.pointwise(x, self.g.pick(16, 24, 33, 48))
        return self.pointwise(self.depthwise(wide))

    def branch(self, x: Value) -> Value:
        """Of the same height and width."""
        return self.g.pick(
            lambda: self.conv(x, (3, 3, 5), keeps_size=True),
            lambda: self.depthwise(x, keeps_size=True),
            lambda: self.pool(x, keeps_size=True),
        )()

    def residual(self, x: Value) -> Value:
        y = self.branch(x)
        if y.shape[1] != x.shape[1] or self.g.chance(0.3):
            y = self.conv(y, (1, 1, 3), x.shape[1], keeps_size=True)
        return self.numbers.stored(self.numbers.activated(y.then(self.g.pick("Add", "Add", "Add", "Sub", "Mul"), x)))

    def joined(self, x: Value) -> Value:
        parts = [self.branch(x), self.g.pick(lambda: x, lambda: self.branch(x))()]
        return self.numbers.stored(self.g.node("Concat", *self.g.shuffled(parts), axis=1))

    def down_and_up(self, x: Value) -> Value:
        """A U-net's level, with its skip connection."""
        axes = x.rank - 2
        low = self.numbers.stored(x.then("MaxPool", kernel_shape=[2] * axes, strides=[2] * axes, ceil_mode=1), x)
        low = self.branch(low)
        high = low.then("Resize", None, np.array([1, 1, *[2] * axes], np.float32))
        high = high.then("Slice", [0] * axes, list(x.shape[2:]), list(range(2, x.rank)))
        return self.numbers.stored(self.g.node("Concat", self.numbers.stored(high, low), x, axis=1))

    def padded(self, x: Value) -> Value:
        pads = [amount for _ in "ab" for amount in (0, 0, *(self.g.between(0, 2) for _ in x.shape[2:]))]
        return self.numbers.stored(x.then("Pad", pads, mode=self.g.nearly("constant", "edge")), x)

    def excited(self, x: Value) -> Value:
        mean = self.g.pick(lambda: x.then("GlobalAveragePool"), lambda: x.then("ReduceMean", list(range(2, x.rank))))()
        gate = self.numbers.stored(self.pointwise(self.numbers.stored(mean), x.shape[1]).then("Sigmoid"))
        return self.numbers.stored(x * gate)

    def layers(self, x: Value, count: int) -> Value:
        blocks: list[Callable[[Value], Value]] = [self.dense, self.pointwise, self.depthwise, self.pool, self.residual]
        blocks = blocks * 2 + [self.resized, self.inverted, self.joined, self.down_and_up, self.padded, self.excited]
        y = first = self.numbers.stored(x.then("Squeeze", [2]), x) if is_one_row(x) else x
        for _ in range(count):
            with self.g.attempt():
                y = self.g.pick(*blocks)(y)
        require(y is not first)
        return y.then("Unsqueeze", [2]) if y.rank == 3 else y


@motif("image", "image", "signal", "edges", share=9, largest=30_000)
def run_of_layers(g: Sketch, x: Value) -> Value:
    return Run(g, Floats(g)).layers(x, g.between(2, 5))


@motif("large", share=0.7, largest=100_000)
def run_beyond_the_cache(g: Sketch, x: Value) -> Value:
    run = Run(g, Floats(g), (24, 33, 40))
    return run.layers(run.inverted(x) if g.chance() else run.dense(x), g.between(1, 2))


@motif("edges", share=3, largest=30_000)
def odd_convolution(g: Sketch, x: Value) -> Value:
    run = Run(g, Floats(g), EDGES)
    y = g.pick(lambda: x, lambda: x, lambda: x.reshape(0, 0, -1), lambda: x.then("Unsqueeze", [g.between(2, 4)]))()
    if y.rank == 5 and g.chance():
        y = g.node("Concat", y, y.then("Neg"), y * y, axis=2)
    return of_rank_four(g.pick(run.dense, run.dense, run.pointwise, run.depthwise, run.pool)(y))


@motif("image", "signal", share=2, largest=30_000)
def wide_convolution(g: Sketch, x: Value) -> Value:
    """Of the sizes at which Winograd's algorithm pays."""
    run = Run(g, Floats(g), EDGES[10:19])
    is_signal = is_one_row(x)
    y = run.pointwise(x.reshape(0, 0, -1) if is_signal else x, g.pick(*run.widths)).then("Tanh")
    return of_rank_four(run.conv(y, (3, 4, 7, 9) if is_signal else (3, 3, 3, 5), keeps_size=g.chance(0.7)))


@motif("image", "signal", largest=30_000)
def grouped_convolution(g: Sketch, x: Value) -> Value:
    """With groups that Winograd's algorithm takes one by one, or joins."""
    run, groups = Run(g, Floats(g), (2, 3, 4, 8, 12, 16, 24)), g.pick(2, 3, 4, 8)
    y = run.pointwise(x.reshape(0, 0, -1) if is_one_row(x) else x, groups * g.pick(*run.widths)).then("Tanh")
    y = run.conv(y, (3, 3, 3, 5), g.pick(0, y.shape[1]), groups, keeps_size=g.chance(0.7))
    return of_rank_four(epilogue(g, y))


@motif("image", "signal", largest=30_000)
def instance_norm_between_layers(g: Sketch, x: Value) -> Value:
    run = Run(g, Floats(g), EDGES)
    y = run.pointwise(x.reshape(0, 0, -1) if is_one_row(x) else x)
    y = y.then("InstanceNormalization", g.weights(y.shape[1]), g.weights(y.shape[1]), epsilon=0.01)
    return of_rank_four(g.pick(run.branch, run.resized, lambda y: epilogue(g, y))(y))


def two_products(g: Sketch, x: Value, activation: str, widths: tuple[int, ...]) -> Value:
    run = Run(g, Floats(g))
    if g.chance():
        return of_rank_four(run.pointwise(run.pointwise(x, g.pick(*widths)).then(activation), g.pick(*widths)))
    y = dense(g, as_tokens(x, 80), g.pick(*widths)).then(activation)
    return from_tokens(epilogue(g, dense(g, y, g.pick(*widths))))


@motif("image", "sequence", largest=60_000)
def wide_product(g: Sketch, x: Value) -> Value:
    """Of the sizes for which Strassen's algorithm is on offer."""
    return two_products(g, x, "Tanh", (32, 36, 50, 64, 72, 136))


@motif("image", "sequence", largest=60_000)
def rectified_product(g: Sketch, x: Value) -> Value:
    """After a Relu, and of the sizes at which it skips the zeros."""
    return two_products(g, x, "Relu", (17, 32, 43, 58, 64, 100, 136, 250))


@motif("image", "signal", largest=60_000)
def pooled_image(g: Sketch, x: Value) -> Value:
    """A global pool that can follow its layer in a run: at a network's end, or as a gate."""
    run = Run(g, Floats(g), EDGES[6:19])
    y = run.branch(run.pointwise(x.reshape(0, 0, -1) if is_one_row(x) else x))
    pooled = y.then(g.pick("ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin"), list(range(2, y.rank)))
    return of_rank_four(epilogue(g, pooled) if g.chance() else y * pooled.then("Sigmoid"))


@motif("edges", "signal", share=1.5)
def transposed_convolution(g: Sketch, x: Value) -> Value:
    y = x.reshape(0, 0, -1) if g.chance(0.4) else x
    strides = [g.between(1, 4) for _ in y.shape[2:]]
    kernel = [g.pick(stride, 2 * stride, g.between(1, 5)) for stride in strides]
    pads = [g.between(0, (size - 1) // 2) for size in kernel * 2]
    w = kept_wide(g, filters(g, g.pick(*EDGES[:14]), y.shape[1], *kernel)).swapaxes(0, 1).copy()
    return of_rank_four(epilogue(g, y.then("ConvTranspose", w, g.weights(w.shape[1]), strides=strides, pads=pads)))


@motif("sequence", "edges", share=3)
def perceptron(g: Sketch, x: Value) -> Value:
    y = as_tokens(x, g.pick(1, 2, 80, 80))
    for _ in range(g.between(1, 3)):
        y = epilogue(g, dense(g, y, g.pick(*EDGES, 32, 64, 96, 140)))
    return from_tokens(y)


@motif("sequence", "edges", share=1.5)
def product_of_tensors(g: Sketch, x: Value) -> Value:
    columns = g.pick(*EDGES)
    forms: list[Callable[[], Value]] = [
        lambda: x.then("MatMul", x.transpose(0, 1, 3, 2)),
        lambda: x.transpose(0, 2, 3, 1).then("MatMul", g.input(*g.pick([], [x.shape[2]]), x.shape[1], columns)),
        lambda: x.then("MatMul", g.input(x.shape[3])),
        lambda: x.then("Einsum", g.input(x.shape[1], columns), equation="bchw,cd->bdhw"),
        lambda: x.reshape(-1, x.shape[3]).then(
            "Gemm", g.input(columns, x.shape[3]), g.weights(columns), transB=1, alpha=0.5, beta=g.pick(1.0, 2.0)
        ),
    ]
    return of_rank_four(epilogue(g, g.pick(*forms)() * 0.25))
