"""Random offline models over [batch, channels, n], causal or looking ahead, which --stream must follow."""

import dataclasses
import random
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.support import seed_for

END = 1 << 40


@dataclasses.dataclass(frozen=True)
class Signal:
    name: str
    channels: int
    stride: int = 1  # of the input's elements to each of its own


class Draft:
    """A model that is being drawn. Unless it `looks_ahead`, its pads are all before the signal."""

    def __init__(self, seed: object) -> None:
        self.random = random.Random(seed_for(seed))
        self.numbers = np.random.default_rng(seed_for(seed))
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.batch, self.looks_ahead, self.shrinks = self.pick(1, 1, 1, 2), self.chance(), self.chance(0.4)
        self.motifs: list[str] = []

    def pick(self, *options: Any) -> Any:
        return self.random.choice(options)

    def chance(self, share: float = 0.5) -> bool:
        return self.random.random() < share

    def input(self, *shape: int | str) -> str:
        self.inputs.append(helper.make_tensor_value_info(f"x{len(self.inputs)}", TensorProto.FLOAT, shape))
        return self.inputs[-1].name

    def operand(self, value: Any) -> str:
        if value is None or isinstance(value, str | Signal):
            return getattr(value, "name", value or "")
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, op: str, *inputs: Any, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, [*map(self.operand, inputs)], [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def then(self, x: Signal, op: str, *inputs: Any, **attributes: Any) -> Signal:
        return dataclasses.replace(x, name=self.node(op, x, *inputs, **attributes))

    def weights(self, *shape: int) -> np.ndarray:
        return self.numbers.uniform(-1, 1, shape) * np.sqrt(3 / np.prod(shape[1:]))

    def bias(self, count: int) -> np.ndarray | None:
        return self.numbers.uniform(-0.5, 0.5, count) if self.chance(0.8) else None

    def channels(self) -> int:
        return int(self.pick(1, 2, 3, 4, 5, 8, 8, 12, 16, 16, 19, 24))

    def pads(self, extent: int) -> list[int]:
        """Before and after a window."""
        after = self.random.randint(0, extent) if self.looks_ahead and self.chance() else 0
        return [self.random.randint(0, extent - after) if self.shrinks and self.chance() else extent - after, after]

    def length(self, x: Signal) -> str:
        return self.node("Shape", x, start=2, end=3)

    def turned(self, x: Any, *perm: int) -> str:
        return self.node("Transpose", x, perm=perm)


Motif = Callable[[Draft, Signal], Signal]
KEEPING: list[Motif] = []  # the rate of time
CHANGING: list[Motif] = []


def among(table: list[Motif], share: int = 1) -> Callable[[Motif], Motif]:
    def register(motif: Motif) -> Motif:
        table.extend([motif] * share)
        return motif

    return register


def some(g: Draft, x: Signal, count: int, motifs: list[Motif]) -> Signal:
    for _ in range(count):
        motif = g.pick(*motifs)
        g.motifs.append(motif.__name__)
        x = motif(g, x)
    return x


def pointwise(g: Draft, x: Signal, channels: int) -> Signal:
    return Signal(g.node("Conv", x, g.weights(channels, x.channels, 1), g.bias(channels)), channels, x.stride)


def aligned(g: Draft, a: Signal, b: Signal, at_end: bool) -> list[Signal]:
    """Both, cropped to the shorter's length."""
    length = g.node("Min", g.length(a), g.length(b))
    return [g.then(x, "Slice", *([g.node("Neg", length), [END]] if at_end else [[0], length]), [2]) for x in (a, b)]


@among(KEEPING, 6)
def convolution(g: Draft, x: Signal, channels: int = 0, stride: int = 1) -> Signal:
    taps, dilation = g.pick(2, 2, 3, 3, 4, 7), g.pick(1, 1, 2, 3, 8, 20)
    groups = x.channels if not channels and g.chance(0.2) else 1
    channels = x.channels if groups > 1 else channels or g.channels()
    pads = g.pads((taps - 1) * dilation)
    if g.chance(0.3):
        mode = g.pick("constant", "constant", "constant", "edge", "reflect") if max(pads) < 9 else "constant"
        filler = g.pick(None, None, 0.5) if mode == "constant" else None
        x, pads = g.then(x, "Pad", [0, 0, pads[0], 0, 0, pads[1]], filler, mode=mode), [0, 0]
    operands = g.weights(channels, x.channels // groups, taps), g.bias(channels)
    y = g.node("Conv", x, *operands, pads=pads, dilations=[dilation], group=groups, strides=[stride])
    return Signal(y, channels, x.stride * stride)


@among(KEEPING, 3)
def activation(g: Draft, x: Signal) -> Signal:
    return g.then(x, g.pick("Tanh", "Relu", "Sigmoid", "LeakyRelu", "Elu", "Softsign"))


@among(KEEPING, 4)
def residual(g: Draft, x: Signal) -> Signal:
    branch = pointwise(g, some(g, x, g.pick(1, 2), [convolution, convolution, activation, pool, crop]), x.channels)
    a, b = aligned(g, x, branch, g.chance())
    if g.chance(0.2):
        return Signal(g.node("Concat", a, b, axis=1), 2 * x.channels, x.stride)
    return g.then(a, g.pick("Add", "Add", "Mul", "Sub"), b)


@among(KEEPING, 4)
def wavenet_layers(g: Draft, x: Signal) -> Signal:
    """With a condition, a gate and skip connections, or without."""
    channels, is_gated, condition = g.channels(), g.chance(), pointwise(g, x, g.pick(1, 1, 2))
    x, head, activate = pointwise(g, x, channels), None, g.pick("Tanh", "LeakyRelu", "Relu")
    for _ in range(g.pick(1, 2, 3)):
        z = convolution(g, x, channels << is_gated)
        if g.chance(0.7):
            z, mixed = aligned(g, z, pointwise(g, condition, z.channels), True)
            z = g.then(z, "Add", mixed)
        halves = [g.node("Slice", z, [i * channels], [(i + 1) * channels], [1]) for i in range(2 * is_gated)]
        z = Signal(g.node(activate, halves[0] if is_gated else z), channels, x.stride)
        z = g.then(z, "Mul", g.node("Sigmoid", halves[1])) if is_gated else z
        x, change = aligned(g, x, pointwise(g, z, channels), True)
        x = g.then(x, "Add", change)
        head = Signal(g.node("Add", *aligned(g, head, z, True)), channels, x.stride) if head else z
    return g.pick(x, head)


@among(KEEPING)
def chomp(g: Draft, x: Signal) -> Signal:
    """A temporal convolutional network pads both ends, and cuts the last off."""
    reach = g.pick(1, 4)
    x = g.then(x, "Conv", g.weights(x.channels, x.channels, 2), dilations=[reach], pads=[reach] * 2)
    return g.then(x, "Slice", [0], [-reach], [2])


@among(KEEPING)
def crop(g: Draft, x: Signal) -> Signal:
    before, after = g.pick(0, 1, 5), g.pick(1, 3)
    if not g.shrinks:
        x = g.then(x, "Pad", [0, 0, before + after, 0, 0, 0])
    return g.then(x, "Slice", [before], [-after], [2])


@among(KEEPING)
def prefix(g: Draft, x: Signal) -> Signal:
    return dataclasses.replace(x, name=g.node("Concat", g.weights(g.batch, x.channels, g.pick(1, 3)), x, axis=2))


@among(KEEPING, 2)
def pool(g: Draft, x: Signal, stride: int = 1) -> Signal:
    taps, op = g.pick(2, 3, 5), g.pick("MaxPool", "AveragePool")
    counting = {"count_include_pad": g.pick(0, 1)} if op == "AveragePool" else {}
    y = g.node(op, x, kernel_shape=[taps], pads=g.pads(taps - 1), strides=[stride], **counting)
    return Signal(y, x.channels, x.stride * stride)


@among(KEEPING, 3)
def recurrent(g: Draft, x: Signal) -> Signal:
    op, hidden = g.pick("LSTM", "GRU", "RNN"), g.channels()
    width = hidden * {"LSTM": 4, "GRU": 3, "RNN": 1}[op]
    w, r = (g.weights(width, size)[None] * 0.7 for size in (x.channels, hidden))
    first = g.pick(None, None, g.weights(1, g.batch, hidden))
    options = {"linear_before_reset": g.pick(0, 1)} if op == "GRU" else {}
    y = g.node(op, g.turned(x, 2, 0, 1), w, r, g.weights(1, 2 * width), None, first, hidden_size=hidden, **options)
    return Signal(g.turned(g.node("Squeeze", y, [1]), 1, 2, 0), hidden, x.stride)


@among(KEEPING)
def running_mean(g: Draft, x: Signal) -> Signal:
    count = g.node("Add", g.node("Squeeze", g.length(x)), 1)
    places = g.node("Cast", g.node("Range", 1, count, 1), to=TensorProto.FLOAT)
    return g.then(x, "Sub", g.node("Div", g.node("CumSum", x, 2, exclusive=g.pick(0, 1)), places))


@among(KEEPING)
def frame_by_frame(g: Draft, x: Signal) -> Signal:
    channels = g.pick(4, 9, 16)
    y = g.node("MatMul", g.turned(x, 0, 2, 1), g.weights(channels, x.channels).T)
    y = g.node("Add", y, g.weights(channels))
    y = g.node("Softmax", y) if g.chance() else g.node("LayerNormalization", y, g.weights(channels), epsilon=0.1)
    return Signal(g.turned(y, 0, 2, 1), channels, x.stride)


@among(KEEPING)
def knob(g: Draft, x: Signal) -> Signal:
    return g.then(x, g.pick("Add", "Mul"), g.input(g.batch, x.channels, 1))


@among(KEEPING, 2)
def time_and_frequency(g: Draft, x: Signal) -> Signal:
    """Time is either of the two axes."""
    bins, taps, is_last = g.pick(3, 6), g.pick(2, 3), g.chance()
    y = g.node("Reshape", pointwise(g, x, 2 * bins), [g.batch, 2, bins, -1])
    before, after = g.pads(taps - 1)
    kernel, pads = ([3, taps], [1, before, 1, after]) if is_last else ([taps, 3], [before, 1, after, 1])
    y = y if is_last else g.turned(y, 0, 1, 3, 2)
    if g.chance(0.7):
        y = g.node("Conv", y, g.weights(3, 2, *kernel), g.bias(3), pads=pads)
    else:
        y = g.node("ConvTranspose", y, g.weights(2, 3, *kernel), pads=pads[2:] + pads[:2])
    y = y if is_last else g.turned(y, 0, 1, 3, 2)
    return Signal(g.node("Reshape", y, [g.batch, 3 * bins, -1]), 3 * bins, x.stride)


@among(KEEPING)
def attention(g: Draft, x: Signal) -> Signal:
    heads, depth, back, ahead = g.pick(1, 2), g.pick(2, 4), g.pick(1, 4, 17), g.pick(0, 2) * g.looks_ahead
    q, k, v = (g.node("Reshape", pointwise(g, x, heads * depth), [g.batch, heads, depth, -1]) for _ in range(3))
    scores = g.node("Mul", g.node("MatMul", g.turned(q, 0, 1, 3, 2), k), 0.5)
    places = g.node("Range", 0, g.node("Squeeze", g.length(x)), 1)
    distances = g.node("Sub", g.node("Unsqueeze", places, [1]), places)
    is_seen = g.node("And", g.node("GreaterOrEqual", distances, -ahead), g.node("LessOrEqual", distances, back))
    if g.chance(0.3):
        slopes = g.node("Mul", g.node("Cast", distances, to=TensorProto.FLOAT), g.weights(heads, 1, 1) / 20)
        scores = g.node("Add", scores, slopes)
    if g.chance():
        scores = g.node("Where", is_seen, scores, -np.inf)
    else:
        scores = g.node("Add", scores, g.node("Where", is_seen, 0.0, -1e9))
    y = g.turned(g.node("MatMul", g.node("Softmax", scores), g.turned(v, 0, 1, 3, 2)), 0, 1, 3, 2)
    return Signal(g.node("Reshape", y, [g.batch, heads * depth, -1]), heads * depth, x.stride)


@among(KEEPING)
def spectrum(g: Draft, x: Signal) -> Signal:
    """A short-time Fourier transform, a filter, its inverse, and overlap-add."""
    length, hop = g.pick((8, 4), (16, 4), (12, 5), (4, 4)) if x.stride < 8 else (4, 1)
    y = g.then(pointwise(g, x, 1), "Pad", [0, 0, g.pick(0, length // 2), 0, 0, 0], mode=g.pick("constant", "reflect"))
    bins = g.node("STFT", g.turned(y, 0, 2, 1), hop, np.hanning(length + 2)[1:-1], length, onesided=0)
    frames = g.node("DFT", g.node("Mul", bins, g.weights(length, 1)), axis=2, inverse=1)
    frames = g.turned(g.node("Gather", frames, 0, axis=3), 0, 2, 1)
    if g.chance():
        return Signal(g.node("ConvTranspose", frames, np.eye(length)[:, None], strides=[hop]), 1, x.stride)
    total = g.node("Add", g.node("Mul", g.length(Signal(frames, length)), hop), length - hop)
    folded = g.node("Col2Im", frames, g.node("Concat", [1], total, axis=0), [1, length], strides=[1, hop])
    return Signal(g.node("Squeeze", folded, [2]), 1, x.stride)


def slower(g: Draft, x: Signal, stride: int) -> Signal:
    way = g.pick("convolution", "convolution", "pool", "slice")
    if way == "slice":
        return Signal(g.node("Slice", x, [g.pick(0, 1)], [END], [2], [stride]), x.channels, x.stride * stride)
    return pool(g, x, stride) if way == "pool" else convolution(g, x, stride=stride)


def faster(g: Draft, x: Signal, stride: int) -> Signal:
    way, channels = g.pick("transposed", "transposed", "resize", "shuffle"), g.channels()
    if way == "resize":
        mode, coordinates = g.pick("nearest", "linear"), g.pick("asymmetric", "half_pixel")
        rounding = "floor" if coordinates == "asymmetric" else "round_prefer_floor"
        options = {"mode": mode, "coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
        y, channels = g.node("Resize", x, None, [1.0, 1.0, float(stride)], **options), x.channels
    elif way == "shuffle":
        y = g.node("Reshape", pointwise(g, x, channels * stride), [g.batch, channels, stride, -1])
        y = g.node("Reshape", g.turned(y, 0, 1, 3, 2), [g.batch, channels, -1])
    else:
        taps = g.pick(stride, 2 * stride, stride + 1, max(stride - 1, 1))
        pads = [g.random.randint(0, taps // 2) * g.looks_ahead, g.random.randint(0, taps // 2)]
        w = g.weights(channels, x.channels, taps).transpose(1, 0, 2)
        y = g.node("ConvTranspose", x, w, g.bias(channels), strides=[stride], pads=pads, dilations=[g.pick(1, 1, 2)])
    return Signal(y, channels, max(x.stride // stride, 1))


@among(CHANGING, 3)
def hourglass(g: Draft, x: Signal) -> Signal:
    stride = g.pick(2, 2, 3, 4) if x.stride < 6 else 1
    inner = some(g, slower(g, x, stride), g.pick(0, 1, 2), KEEPING + CHANGING[:1] * 4)
    y = faster(g, inner, stride)
    return Signal(g.node("Add", *aligned(g, x, pointwise(g, y, x.channels), False)), x.channels, x.stride)


def draw(seed: object) -> tuple[onnx.ModelProto, list[str]]:
    """A model, and the names of its motifs."""
    g = Draft(seed)
    channels = g.pick(1, 1, 2, 5)
    first = some(g, Signal(g.input(g.batch, channels, "n"), channels), 1, [convolution, *KEEPING])
    x = some(g, first, g.pick(1, 2, 3, 4), KEEPING + CHANGING * 2)
    x = g.pick(*[lambda: x] * 6, lambda: slower(g, x, g.pick(2, 3)), lambda: faster(g, x, g.pick(2, 3)))()
    outputs = [helper.make_empty_tensor_value_info(g.node("Identity", y)) for y in [x, first][: g.pick(1, 1, 1, 2)]]
    graph = helper.make_graph(g.nodes, "offline", g.inputs, outputs, g.constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9), g.motifs
