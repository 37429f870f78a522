"""Layers on 8-bit tensors, in QDQ form and as operators; dynamic quantisation; and weights of a few bits.

Engines round halves differently, so the scales are chosen to keep every value clear of them. A step of a layer's result
is an odd number of its sums' steps, and tensors' scales are odd multiples of one unit: no such quotient is a half."""

import dataclasses
import math
from typing import Any

import numpy as np

from ..sketch import Operand, Sketch, Unfit, Value, is_fixed, require
from .layers import Floats, Run, window
from .parts import EDGES, as_tokens, clearances, epilogue, from_tokens
from .table import motif
from .weights import kept_wide

UNIT = 1 / 2003
LEAST_CLEARANCE = 0.002  # in steps
FUNCTIONS = ("Sigmoid", "Tanh", "HardSwish", "LeakyRelu")
FIXED_POINT = ("Add", "Sub", "Mul", "Div", "Abs", "Relu", "Clip", "Max", "Min")  # what a layer may do to its sums


@dataclasses.dataclass(frozen=True)
class Quantised:
    codes: Value
    scale: np.ndarray
    zero: np.ndarray

    @property
    def operands(self) -> list[Operand]:
        return [self.codes, self.scale, self.zero]


def odd(number: Any) -> np.ndarray:
    return np.asarray(number).astype(np.int64) | 1


def byte_weights(g: Sketch, shape: list[int], axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Codes and zero points. Most are small, so that a step of the result is not too many steps of the sums."""
    spread = min(127, int(300 / math.sqrt(math.prod(shape) / shape[axis])))
    dtype, middle = g.pick((np.int8, 0), (np.int8, 0), (np.int8, g.between(-9, 9)), (np.uint8, g.between(110, 140)))
    codes = g.numbers.integers(-spread, spread + 1, shape) + middle
    codes = np.where(g.numbers.random(shape) < 0.01, g.numbers.choice([-999, 999], shape), codes)
    if g.chance(0.2):  # four bits, which a microcontroller stores so
        codes = codes.clip(middle - 8, middle + 7)
    elif g.chance(0.25):  # seven, as quantisers choose for x86
        codes = codes.clip(middle - 64, middle + 64)
    return codes.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype), np.asarray(middle, dtype)


class Bytes(Floats):
    def __init__(self, g: Sketch) -> None:
        require(not g.setup.narrows_weights and not g.depth)
        super().__init__(g)
        self.dtype, self.has_operators = g.pick(np.int8, np.uint8), g.chance(0.2)
        self.sources: dict[Value, Quantised] = {}

    def dequantised(self, source: Quantised) -> Value:
        value = self.g.node("DequantizeLinear", *source.operands)
        self.sources[value] = source
        return value

    def zero(self, steps_below: float) -> np.ndarray:
        return np.asarray(np.iinfo(self.dtype).min + min(max(round(steps_below), 0), 255), self.dtype)

    def steps_near(self, x: Value, wanted: np.ndarray) -> np.ndarray:
        """A product of two tensors of bytes is scaled in fixed point, so it gets factors that 16 bits hold exactly."""
        node = self.g.producer(x.name)
        node = self.g.producer(node.input[0]) if node and node.op_type == "Relu" else node
        scales = {value.name: float(source.scale) for value, source in self.sources.items()}
        if node and node.op_type == "Mul" and set(node.input) <= set(scales):
            finest = scales[node.input[0]] * scales[node.input[1]] * 2**16
            return finest / odd(finest / wanted)
        return np.concatenate([odd(wanted / UNIT) * UNIT, wanted])

    def parameters(self, x: Value) -> tuple[np.ndarray, np.ndarray]:
        """A scale and a zero point that cover x, in fewer steps if that is what keeps it clear of the halves."""
        elements = x.elements
        low, high = min(elements.min(initial=0), 0), elements.max(initial=0)
        require(0 < high - low < 1e3)
        for levels in (255, 60, 12):
            for step in self.steps_near(x, (high - low) / levels * self.g.numbers.uniform(0.9, 1.5, 8)):
                if clearances(elements, np.array([step]), 0.5)[0] * 255 / levels >= LEAST_CLEARANCE:
                    return np.asarray(step, np.float32), self.zero(-low / step)
        raise Unfit

    def quantised(self, x: Value, scale: np.ndarray, zero: np.ndarray) -> Value:
        return self.dequantised(Quantised(x.then("QuantizeLinear", scale, zero), scale, zero))

    def stored(self, x: Value, like: Value | None = None) -> Value:
        if x in self.sources:
            return x
        if like in self.sources and self.g.chance(0.85):
            return self.stored_like(x, like)
        return self.quantised(x, *self.parameters(x))

    def input(self, *shape: int) -> Value:
        limits, scale = np.iinfo(self.dtype), np.asarray(odd(self.g.between(20, 50)) * UNIT, np.float32)
        codes = self.g.integers(shape, self.dtype, limits.min, limits.max)
        return self.dequantised(Quantised(codes, scale, self.zero(self.g.between(90, 160))))

    def turned_input(self, *shape: int) -> Value:
        """One that is read across its rows, between its dequantisation and its reader."""
        straight = self.input(*shape[::-1])
        turned = straight.then("Transpose")
        self.sources[turned] = self.sources[straight]  # only its scale is asked for
        return turned

    def activated(self, x: Value) -> Value:
        return x.then("Relu") if self.g.chance(0.3) else x

    def layer(self, op: str, x: Value, shape: list[int], **attributes: Any) -> Value:
        g, source, axis = self.g, self.sources[x], 0 if op == "Conv" else 1
        codes, zero = byte_weights(g, shape, axis)
        power = np.mean((x.elements / source.scale) ** 2) * np.mean((codes - zero.astype(float)) ** 2)
        channels = g.pick([], [shape[axis]])
        ratio = odd(math.sqrt(power * codes.size / shape[axis]) / 40 * g.numbers.uniform(1, 1.5, channels))
        scale, y_zero = np.asarray(odd(g.between(30, 90)) * UNIT, np.float32), self.zero(g.pick(0, g.between(90, 160)))
        w = Quantised(g.constant(codes), np.asarray(scale / source.scale / ratio, np.float32), np.full(channels, zero))
        bias = (g.numbers.uniform(-20, 20, shape[axis]) * ratio).astype(np.int32)
        if self.has_operators:
            rest = [bias] if op == "Conv" else []
            y = g.node(f"QLinear{op}", *source.operands, *w.operands, scale, y_zero, *rest, **attributes)
            return self.dequantised(Quantised(y, scale, y_zero))
        weights = g.node("DequantizeLinear", *w.operands, axis=axis)
        real_bias = g.node("DequantizeLinear", bias, np.asarray(source.scale * w.scale), axis=0)
        y = (
            x.then(op, weights, *g.pick([], [real_bias]), **attributes)
            if op == "Conv"
            else x.then(op, weights) + real_bias
        )
        if g.chance(0.1):
            return self.stored_after_epilogue(y, float(source.scale * w.scale.max()))
        y = y.then("Clip", 0.0, float(scale * g.between(40, 100))) if g.chance(0.2) else self.activated(y)
        return self.function(self.quantised(y, scale, y_zero)) if g.chance(0.2) else self.quantised(y, scale, y_zero)

    def stored_after_epilogue(self, y: Value, sum_step: float) -> Value:
        """A constant that is added in floats becomes a whole number of the sums' steps, as docs/quantisation.md says.
        So the answers are settled only if no value is within one such step of a half."""
        first, result = len(self.g.parts.nodes), epilogue(self.g, y)
        parts = self.g.parts
        nodes, constants = parts.nodes[first:], {value.name for value in parts.constants}
        terms = [constants.intersection(node.input) for node in nodes if node.op_type in ("Add", "Sub")]
        stored = self.stored(result)
        if terms and all(terms) and all(node.op_type in FIXED_POINT for node in nodes):
            step = self.sources[stored].scale
            require(clearances(result.elements, np.array([step]), 0.5)[0] * step > sum_step)
        return stored

    def convolved(self, x: Value, shape: list[int], **attributes: Any) -> Value:
        if len(shape) == 4 and self.g.chance(0.1):  # the padding as a layer of its own, as Keras has it
            pads = attributes.get("pads")
            if pads and "auto_pad" not in attributes and x in self.sources:
                margins = np.array([0, 0, *pads[:2], 0, 0, *pads[2:]])
                x, attributes["pads"] = self.stored_like(x.then("Pad", margins), x), [0] * 4
        return self.layer("Conv", x, shape, **attributes)

    def stored_like(self, x: Value, like: Value) -> Value:
        return self.quantised(x, self.sources[like].scale, self.sources[like].zero)

    def function(self, x: Value) -> Value:
        y = self.stored(x.then(self.g.pick(*FUNCTIONS)))
        return self.stored(x * y) if self.g.chance(0.3) else y

    def entered(self, x: Value) -> Value:
        """x in bytes. Where it is too large for all of it to miss the halves, it is an output, and bytes come in."""
        with self.g.attempt():
            require(self.g.chance(0.7))
            return self.stored(x)
        if self.g.producer(x.name):
            self.g.output(x)
        return self.input(*x.shape)

    def left(self, x: Value) -> Value:
        if x in self.sources and self.g.chance(0.3):
            self.g.output(self.sources[x].codes)
        return x


@motif("image", "edges", "signal", "tiny", share=9, largest=30_000)
def quantised_run(g: Sketch, x: Value) -> Value:
    numbers = Bytes(g)
    return numbers.left(Run(g, numbers).layers(numbers.entered(x), g.between(1, 5)))


@motif("tiny", "image", share=0.5, largest=6_000)
def quantised_groups(g: Sketch, x: Value) -> Value:
    """Wide enough for Winograd's algorithm."""
    numbers, groups = Bytes(g), g.between(2, 3)
    y = numbers.input(x.shape[0], groups * g.pick(8, 16, 20, 32), *x.shape[2:])
    shape = [groups * g.pick(5, 16, 19), y.shape[1] // groups, 3, 3]
    g.output(x.then("Neg"))
    return numbers.left(numbers.convolved(y, shape, group=groups, pads=[1] * 4))


@motif("sequence", "edges", share=2.5)
def quantised_products(g: Sketch, x: Value) -> Value:
    numbers = Bytes(g)
    y = numbers.entered(as_tokens(x, 40))
    for _ in range(g.between(1, 2)):
        require(is_fixed(y.shape[2]))
        product = numbers.layer("MatMul", y, [y.shape[2], g.pick(y.shape[2], *EDGES)])
        y = numbers.stored(product + y) if product.shape[2] == y.shape[2] else product
    if g.chance(0.3):  # exponentials from a table are only within a step, so there are few steps to miss
        y = numbers.stored(y.then("Softmax"))
    return from_tokens(numbers.left(y))


@motif("sequence", "edges", share=1.5, largest=6_000)
def quantised_attention(g: Sketch, x: Value) -> Value:
    """Products of two computed tensors, whose depth and columns may be ranges."""
    numbers = Bytes(g)
    y = numbers.entered(x)
    scores = y.transpose(0, 1, 3, 2).then("MatMul", y) if g.chance() else y.then("MatMul", y.transpose(0, 1, 3, 2))
    require(scores.count <= 20_000)
    if g.chance(0.4):
        return epilogue(g, scores)
    scores = numbers.stored(numbers.activated(scores * g.pick(1.0, 0.125)))
    return numbers.left(scores) if g.chance() else scores.then("MatMul", scores)


@motif("edges", "signal", share=1, largest=6_000)
def quantised_transposed_convolution(g: Sketch, x: Value) -> Value:
    require(is_fixed(x.shape[1]))
    numbers, strides = Bytes(g), [g.between(1, 3), g.between(1, 3)]
    kernel = [g.pick(stride, 2 * stride, 3) for stride in strides]
    pads = [g.between(0, (size - 1) // 2) for size in kernel * 2]
    codes, middle = byte_weights(g, [x.shape[1], g.pick(*EDGES[:14]), *kernel], 1)
    w = g.node("DequantizeLinear", codes, g.weights(codes.shape[1]) / 99, np.full(codes.shape[1], middle), axis=1)
    y = numbers.entered(x).then("ConvTranspose", w, strides=strides, pads=pads)
    return numbers.left(numbers.stored(numbers.activated(y))) if g.chance(0.7) else epilogue(g, y)


@motif("edges", "signal", share=1)
def layer_of_16_bits(g: Sketch, x: Value) -> Value:
    require(not g.setup.narrows_weights and not g.depth and is_fixed(x.shape[1]))
    limits = np.iinfo(g.pick(np.int16, np.uint16))
    zero = np.asarray(limits.min + g.pick(32768, g.between(20_000, 40_000)), limits.dtype)
    y = g.integers(x.shape, limits.dtype.type, limits.min, limits.max).then("DequantizeLinear", 1 / 16384, zero)
    attributes, group = window(g, y, (1, 2, 3)), g.pick(1, x.shape[1])
    codes, middle = byte_weights(g, [group * g.pick(1, 5, 17), x.shape[1] // group, *attributes["kernel_shape"]], 0)
    if g.producer(x.name):
        g.output(x)
    return epilogue(g, y.then("Conv", g.node("DequantizeLinear", codes, 0.003, middle), group=group, **attributes))


@motif("tiny", "edges", share=2.5)
def quantised_elements(g: Sketch, x: Value) -> Value:
    numbers = Bytes(g)
    y = numbers.entered(x)
    for _ in range(g.between(1, 3)):
        y = numbers.stored(*moved_or_combined(numbers, y))
    return numbers.left(y)


def moved_or_combined(numbers: Bytes, x: Value) -> tuple[Value, Value | None]:
    """The result, and x if it only moves its elements."""
    g, axis = numbers.g, numbers.g.between(0, 3)
    op = g.pick("Add", "Sub", "Mul")
    return g.pick(
        lambda: (x.transpose(*g.shuffled(range(4))), x),
        lambda: (x.reshape(0, -1, 1, x.shape[3]), x),
        lambda: (x.slice(axis, g.between(0, x.shape[axis] - 1), 99), x),
        lambda: (x.then("Gather", g.integers([3], np.int64, 0, x.shape[axis] - 1), axis=axis), x),
        lambda: (g.node("Concat", x, numbers.input(*x.shape), axis=axis), None),
        lambda: (x.then(op, numbers.input(*(g.pick(1, size, size) for size in x.shape))), None),
        lambda: (x.then(op, numbers.turned_input(*x.shape)), None),
        lambda: (numbers.function(numbers.function(x)), None),
    )()


@motif("tiny", share=0.7)
def quantised_operators(g: Sketch, x: Value) -> Value:
    """Their roundings are hidden from the test of conditioning, so their inputs must be known: new ones."""
    numbers, op = Bytes(g), g.pick("Add", "Mul", "Sigmoid", "LeakyRelu", "GlobalAveragePool")
    inputs = [numbers.input(*x.shape) for _ in range(2 if op in ("Add", "Mul") else 1)]
    scale, zero = numbers.parameters(g.node(op, *inputs))
    operands = [operand for value in inputs for operand in numbers.sources[value].operands]
    return x + numbers.dequantised(Quantised(g.node(f"com.microsoft.QLinear{op}", *operands, scale, zero), scale, zero))


@motif("tiny", share=1.5, largest=400)
def dynamically_quantised(g: Sketch, x: Value) -> Value:
    require(not g.depth and is_fixed(x.shape[1], x.shape[3]))
    codes, scale, zero = g.results(3, "DynamicQuantizeLinear", x)
    if g.chance():
        sums = codes.then("MatMulInteger", (w := byte_weights(g, [x.shape[3], g.pick(*EDGES)], 1))[0], zero, w[1])
    else:
        attributes, group = window(g, x, (1, 2, 3)), g.pick(1, x.shape[1])
        w = byte_weights(g, [group * g.pick(1, 1, 5, 17), x.shape[1] // group, *attributes["kernel_shape"]], 0)
        sums = codes.then("ConvInteger", w[0], zero, w[1], group=group, **attributes)
    return epilogue(g, sums.cast(np.float32) * (scale * 0.01))


@motif("sequence", share=1.5)
def weights_in_few_bits(g: Sketch, x: Value) -> Value:
    """Floats times weights in blocks of 4 bits, or in bytes, perhaps in parts that are joined."""
    require(not g.setup.narrows_weights)
    block, columns = g.pick(16, 32), g.pick(*EDGES, 16, 17, 33, 48)
    blocks, y = g.between(1, 3), as_tokens(x, g.pick(1, 2, 40))
    depth = g.nearly(blocks * block, blocks * block - 6)
    y = y.then("MatMul", g.weights(y.shape[2], depth) / 4).then("Tanh")
    if g.chance(0.3):
        codes = g.numbers.integers(0, 256, (columns, blocks, block // 2), np.uint8)
        zeros = g.pick(None, g.numbers.integers(0, 256, (columns, (blocks + 1) // 2), np.uint8))
        sizes = {"K": depth, "N": columns, "bits": 4, "block_size": block}
        y = y.then("com.microsoft.MatMulNBits", codes, g.weights(columns, blocks) / 20, zeros, **sizes)
    elif g.chance(0.25):
        codes = g.numbers.integers(-8, g.pick(8, 100), (depth, columns), np.int8)
        scales = g.weights(blocks, columns) / 50
        y = y.then("MatMul", g.node("DequantizeLinear", codes, scales, axis=0, block_size=block))
    else:
        parts = [byte_weights(g, [depth, columns], 1) for _ in range(g.between(1, 2))]
        matrices = [
            g.node("DequantizeLinear", w, g.weights(columns) / 99, np.full(columns, z), axis=1) for w, z in parts
        ]
        y = y.then("MatMul", g.node("Concat", *matrices, axis=1) if len(parts) > 1 else matrices[0])
    return from_tokens(epilogue(g, y))


@motif("sequence", share=1.5)
def rounded_rows(g: Sketch, x: Value) -> Value:
    """A product that asks to round its inputs to bytes. They are signs, so nothing is lost."""
    block, blocks, columns, bits = g.pick(16, 32, 64), g.between(1, 3), g.pick(*EDGES, 16, 33, 48), g.pick(4, 4, 8)
    y = as_tokens(x, g.pick(1, 2, 40))
    y = y.then("MatMul", kept_wide(g, g.weights(y.shape[2], blocks * block))).then("Sign")
    codes = g.numbers.integers(0, 256, (columns, blocks, block * bits // 8), np.uint8)
    zeros = g.pick(None, g.numbers.integers(0, 256, (columns, -(-blocks * bits // 8)), np.uint8))
    sizes = {"K": blocks * block, "N": columns, "bits": bits, "block_size": block, "accuracy_level": 4}
    scales = g.weights(columns, blocks) / 2**bits
    return from_tokens(epilogue(g, y.then("com.microsoft.MatMulNBits", codes, scales, zeros, **sizes)))


@motif("sequence", share=0.7)
def tied_table(g: Sketch, x: Value) -> Value:
    require(not g.setup.narrows_weights)
    y, rows, depth = as_tokens(x, g.pick(1, 2, 40)), g.pick(16, 21, 50), g.pick(16, 24, 37)
    table = g.weights(rows, depth)
    tokens = g.integers(y.shape[:2], g.pick(np.int32, np.int64), -rows, rows - 1)
    y = y.then("MatMul", g.weights(y.shape[2], depth) / 4) + g.node("Gather", table, tokens)
    return from_tokens(epilogue(g, y.then("Tanh").then("MatMul", table.T.copy())))


@motif("tiny", share=1)
def binary_layer(g: Sketch, x: Value) -> Value:
    require(not g.setup.narrows_weights and not g.depth and is_fixed(x.shape[1]))
    channels, count = g.pick(16, 33, 64, 100), g.pick(*EDGES)
    y = x.then("Conv", g.weights(channels, x.shape[1], 1, 1)).then(g.pick("Relu", "Identity"))
    if g.chance(0.3):
        rows = y.transpose(0, 2, 3, 1).then("Sign")
        return epilogue(g, rows.then("MatMul", np.sign(g.weights(channels, count))) * 0.1)
    signs = y.then("Sign")
    attributes = window(g, signs, (1, 2, 3))
    w = np.sign(g.weights(count, channels, *attributes["kernel_shape"])) * g.weights(count, 1, 1, 1) / 8
    return epilogue(g, signs.then("Conv", w, g.weights(count), **attributes))
