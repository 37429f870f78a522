"""Seeded random problems for the product, convolution, window and map kernels, with extents round the tile edges."""

import dataclasses
import math

import onnx

from tests.support import Dealer, graph, random_array

EDGES = (1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 23, 24, 25, 31, 33, 40, 48, 58, 65, 72)

# Each goes from t to u, and may read the per-channel constant b and the input r, which is shaped like t.
EPILOGUES = (
    "u = Identity(t)",
    "v = Add(t, b) u = Relu(v)",
    "v = Add(t, r) u = Mul(v, b)",
    "v = Add(t, b) s = Sigmoid(v) u = Mul(v, s)",
    "v = Sub(r, t) u = Tanh(v)",
)


@dataclasses.dataclass
class Problem:
    name: str
    model: onnx.ModelProto
    kernel: str  # the template that must compute the node named "main"


def listed(values):
    return "[" + ",".join(map(str, values)) + "]"


def scaled_weights(shape, terms):
    """Their sums are near 1. Larger ones have rounding errors that are not small beside the Tanh of them."""
    limit = (9 / terms) ** 0.5
    return random_array(shape, low=-limit, high=limit)


def window(kernel, operator, x, y, attributes, choose, weights=None, constant=True):
    """x and y are channels-first shapes. Channels-last ports put the guard pages right at the kernel's operands."""
    rank = len(x)
    to_last, to_first = [0, *range(2, rank), 1], [0, rank - 1, *range(1, rank - 1)]
    is_last = choose.random() < 0.7
    order = to_last if is_last else range(rank)
    epilogue = choose.choice([text for text in EPILOGUES if "r" not in text.split("(", 1)[1][:6] or None not in y])
    ports = [f"float{listed(x[axis] for axis in order)} x"]
    lines = [f"a = Transpose<perm={listed(to_first)}>(x)" if is_last else "a = Identity(x)"]
    if None not in y:
        ports.append(f"float{listed(y[axis] for axis in order)} side")
        lines.append(f"r = Transpose<perm={listed(to_first)}>(side)" if is_last else "r = Identity(side)")
    constants = {"b": random_array([y[1]] + [1] * (rank - 2))}
    if weights and constant:
        constants["w"] = scaled_weights(weights, math.prod(weights[1:]))
    elif weights:
        ports.append(f"float{listed(weights)} w")
    settings = ", ".join(f"{name}={listed(v) if isinstance(v, list) else v}" for name, v in attributes.items())
    lines += [f"[main] t = {operator}<{settings}>(a{', w' if weights else ''})", epilogue]
    lines.append(f"y = Transpose<perm={listed(to_last)}>(u)" if is_last else "y = Identity(u)")
    text = f"({', '.join(ports)}) => (y) {{ {' '.join(lines)} }}"
    return Problem(text, graph(text, **constants), kernel)


def geometry(choose, extents, taps, strides=(1, 1, 2, 3), dilations=(1, 1, 1, 2)):
    """Attributes for windows that fit, the input extents, and the output's (None where chosen at run time)."""
    attributes = {"kernel_shape": [], "strides": [], "dilations": [], "pads": []}
    inputs, outputs, after = [], [], []
    for extent in extents:
        count, stride, dilation = choose.choice(taps), choose.choice(strides), choose.choice(dilations)
        span = (count - 1) * dilation + 1
        pads = [choose.choice((0, count // 2, count // 2, count - 1)) for _ in range(2)]
        if isinstance(extent, str):
            dilation, pads = 1, [count // 2, count // 2]
            outputs.append(None)
        else:
            extent = max(extent, span)
            outputs.append((extent + sum(pads) - span) // stride + 1)
        for name, value in zip(attributes, (count, stride, dilation, pads[0]), strict=True):
            attributes[name].append(value)
        inputs.append(extent)
        after.append(pads[1])
    attributes["pads"] += after
    return attributes, inputs, outputs


def spatial(choose, ranged):
    if ranged:
        return ["H", "W"]
    return [*(choose.randint(1, 6) for _ in range(choose.choice((0, 1, 1, 1, 2)))), choose.choice(EDGES[:18])]


def convolution(choose, ranged):
    attributes, inputs, outputs = geometry(choose, spatial(choose, ranged), (2, 3, 3, 5))
    groups, batch = choose.choice((1, 1, 1, 2)), choose.choice((1, 1, 2))
    channels, filters = choose.choice((1, 3, 4, 8, 17)), choose.choice(EDGES[groups - 1 :])
    x, y = [batch, channels * groups, *inputs], [batch, filters * groups, *outputs]
    weights = [filters * groups, channels, *attributes["kernel_shape"]]
    attributes["group"] = groups
    is_constant = choose.random() < 0.85
    if is_constant and groups == 1 and channels >= 8 and filters > 4:  # with so few, Winograd seldom pays
        x[1] = weights[1] = 3
    return window("convolution", "Conv", x, y, attributes, choose, weights, is_constant)


def pointwise(choose, ranged):
    attributes, inputs, outputs = geometry(choose, spatial(choose, ranged), (1,), strides=(1, 1, 1, 2))
    channels, filters = choose.choice(EDGES[1:]), choose.choice(EDGES)
    x, y = [1, channels, *inputs], [1, filters, *outputs]
    return window("product", "Conv", x, y, attributes, choose, [filters, channels, *attributes["kernel_shape"]])


def winograd(choose, ranged):
    extents = ["H", "W"] if ranged else [choose.randint(12, 30), choose.randint(12, 30)]
    if choose.random() < 0.3:
        extents = ["W" if ranged else choose.randint(60, 300)]
    elif not ranged and choose.random() < 0.3:
        extents = [choose.randint(1, 4), *extents]
    attributes, inputs, outputs = geometry(choose, extents, (3, 3, 3, 5), (1,), (1,))
    channels, filters, batch = choose.choice(EDGES[15:]), choose.choice(EDGES[15:]), choose.choice((1, 1, 2))
    x, y = [batch, channels, *inputs], [batch, filters, *outputs]
    return window("winograd", "Conv", x, y, attributes, choose, [filters, channels, *attributes["kernel_shape"]])


def winograd_in_groups(choose, ranged):
    extents = ["H", "W"] if ranged else [choose.randint(20, 30), choose.randint(20, 30)]
    attributes, inputs, outputs = geometry(choose, extents, (3,), (1,), (1,))
    channels, filters = choose.choice(((16, 16), (17, 24), (24, 17), (33, 20)))
    groups = attributes["group"] = choose.choice((2, 4, 6))
    x, y = [1, groups * channels, *inputs], [1, groups * filters, *outputs]
    return window("winograd", "Conv", x, y, attributes, choose, [y[1], channels, *attributes["kernel_shape"]])


def winograd_in_segments(choose, ranged):
    """Long filters, even ones, dilations and strides."""
    taps, stride, dilation = choose.choice(
        [(7, 1, 1), (11, 1, 1), (4, 1, 1), (3, 1, 2), (3, 1, 5), (7, 1, 3), (8, 2, 1), (13, 3, 1), (9, 2, 1)]
    )
    extents = [choose.randint(150, 300)]
    if ranged or choose.random() < 0.5:
        extents = ["H", "W"] if ranged else [choose.randint(30, 40), choose.randint(30, 50)]
    attributes, inputs, outputs = geometry(choose, extents, (taps,), (stride,), (dilation,))
    if len(extents) == 2 and not ranged and choose.random() < 0.5:  # a filter along one axis
        axis = choose.randrange(2)
        for name in ("kernel_shape", "strides", "dilations"):
            attributes[name][axis] = 1
        attributes["pads"][axis::2] = 0, 0
        inputs[axis] = outputs[axis]
    channels, filters = choose.choice((17, 24, 33)), choose.choice((40, 58, 65))
    x, y = [1, channels, *inputs], [1, filters, *outputs]
    return window("winograd", "Conv", x, y, attributes, choose, [filters, channels, *attributes["kernel_shape"]])


def depthwise(choose, ranged):
    attributes, inputs, outputs = geometry(choose, spatial(choose, ranged), (2, 3, 3, 5, 7, 9, 11, 19))
    channels = attributes["group"] = choose.choice(EDGES[1:])
    x, y = [1, channels, *inputs], [1, channels, *outputs]
    return window("depthwise", "Conv", x, y, attributes, choose, [channels, 1, *attributes["kernel_shape"]])


def pool(choose, ranged):
    attributes, inputs, outputs = geometry(choose, spatial(choose, ranged), (2, 3, 3, 5, 13), dilations=(1,))
    operator, channels = choose.choice(("MaxPool", "AveragePool")), choose.choice(EDGES)
    if operator == "AveragePool":
        attributes["count_include_pad"] = choose.randint(0, 1)
    if outputs[-1] == 1:  # so that it is not a global pool, which is a reduction
        inputs[-1], outputs[-1] = inputs[-1] + attributes["strides"][-1], 2
    return window("pool", operator, [2, channels, *inputs], [2, channels, *outputs], attributes, choose)


def product(choose, ranged):
    rows, depth, columns = choose.choice((*EDGES, 211)), choose.choice((*EDGES[1:], 160)), choose.choice((*EDGES, 140))
    constant = choose.random() < 0.6
    if ranged:
        rows, depth = "H", depth if constant else choose.choice((depth, "W"))
        columns = columns if constant else choose.choice((columns, "W"))
    left, right, batch = choose.choice((([], [], []), ([], [], []), ([2], [], [2]), ([3, 1], [2], [3, 2])))
    turned = choose.random() < 0.2
    x = [*left, *((depth, rows) if turned else (rows, depth))]
    ports = f"float{listed(x)} x, float{listed([*batch, rows, columns])} r"
    constants = {"b": random_array([1 if columns == "W" else columns])}
    if constant:
        constants["w"] = scaled_weights([*right, depth, columns], depth)
    else:
        ports += f", float{listed([*right, depth, columns])} w"
    swap = listed([*range(len(left)), len(left) + 1, len(left)])
    first = f"a = Transpose<perm={swap}>(x)" if turned else "a = Identity(x)"
    text = f"({ports}) => (u) {{ {first} [main] t = MatMul(a, w) {choose.choice(EPILOGUES)} }}"
    return Problem(text, graph(text, **constants), "product")


def elementwise(choose, ranged):
    """A transposed operand, a broadcast one and a mask."""
    rank = choose.randint(1, 4)
    dims = [choose.choice(EDGES[:14]) for _ in range(rank)]
    if ranged:
        dims[choose.randrange(rank)] = "W"
    order = choose.sample(range(rank), rank)
    shape = [dims[axis] for axis in order]
    narrow = listed(choose.choice((1, extent)) for extent in shape)
    ports = f"float{listed(dims)} x, float{narrow} z, bool{narrow} m"
    work = choose.choice(("y = Sub(a, z)", "s = Exp(a) y = Where(m, s, z)", "s = Sin(a) y = Greater(s, z)"))
    if choose.random() < 0.3:
        text = f"({ports}) => (y) {{ y = Transpose<perm={listed(order)}>(x) }}"
        return Problem(text, graph(text), "")
    text = f"({ports}) => (y) {{ a = Transpose<perm={listed(order)}>(x) {work.replace('y =', '[main] y =')} }}"
    return Problem(text, graph(text), "map")


MAKERS = (
    product,
    pointwise,
    convolution,
    winograd,
    winograd_in_groups,
    winograd_in_segments,
    depthwise,
    pool,
    elementwise,
)


def problems(seed, count, ranged=False, makers=MAKERS):
    """`count` of each kind. Ranged ones have the dimensions H and W."""
    choose = Dealer(seed)
    return [make(choose, ranged) for make in makers for _ in range(count)]
