"""Quantised operators: within one step of ONNX Runtime, on the integer kernels, and the same bits on every target."""

import re

import numpy as np
import pytest

from tests.support import (
    ARMV7,
    AVX512,
    EVERY_TARGET,
    NATIVE,
    NEON,
    PORTABLE,
    SANITIZED,
    Case,
    Dealer,
    assert_agree,
    build,
    check_all,
    generate,
    graph,
    random_array,
)
from tests.support.batch import merge
from tests.support.toolchains import OLD_NEON

TYPES = {np.int8: "int8", np.uint8: "uint8"}
CHANNELS = [1, 3, 4, 8, 13, 16, 19, 36]


def within_one_step(actual, expected):
    for name, levels in expected.items():
        if levels.dtype.type not in TYPES:
            assert_agree({name: actual[name]}, {name: levels})
            continue
        assert (actual[name].dtype, actual[name].shape) == (levels.dtype, levels.shape)
        distance = np.abs(actual[name].astype(int) - levels)
        assert distance.max(initial=0) <= 1, f"{name} is up to {distance.max()} steps off"
        assert distance.sum() <= 2 + 0.05 * distance.size, (
            f"{distance.sum()} of {distance.size} elements are a step off"
        )


def any_bytes(draw, shape, dtype):
    limits = np.iinfo(dtype)
    return random_array(shape, dtype, limits.min, limits.max, seed=draw.getrandbits(30))


def case(draw, shapes, body, scale, **weights):
    """`body` makes r from the dequantised inputs fx and fv; y is r in steps of about `scale`. xz is the zero of x."""
    dtype = draw.choice(list(TYPES))
    inputs = {name: any_bytes(draw, shape, dtype) for name, shape in zip("xv", shapes)}
    declared = ", ".join(f"{TYPES[dtype]}{list(array.shape)} {name}" for name, array in inputs.items())
    for name in inputs:
        weights |= {f"{name}s": draw.uniform(0.01, 0.02), f"{name}z": any_bytes(draw, [], dtype)}
        body = f"f{name} = DequantizeLinear({name}, {name}s, {name}z) {body}"
    middle = np.iinfo(dtype).min + draw.randint(100, 150)
    weights |= {"ys": np.float32(scale * draw.uniform(0.9, 1.1)), "yz": dtype(middle), "low": -0.3, "high": 0.5}
    body += " y = QuantizeLinear(r, ys, yz)" * (" y = " not in body)
    used = {name: value for name, value in weights.items() if re.search(rf"\b{name}\b", body)}
    text = f"({declared}) => (y) {{ {body} }}"
    return Case(text, graph(text, **used), inputs, compare=within_one_step)


def weights_for(draw, shape, axis):
    dtype, parameters = draw.choice(list(TYPES)), draw.choice([[], [shape[axis]]])
    is_symmetric = dtype == np.int8 and draw.random() < 0.7
    return {
        "w": any_bytes(draw, shape, dtype),
        "ws": random_array(parameters, low=0.002, high=0.01),
        "wz": np.zeros(parameters, dtype) if is_symmetric else any_bytes(draw, parameters, dtype),
        "b": random_array([shape[axis]]),
    }


def in_turn(number, *choices):
    return choices[number % len(choices)]


def ending(number):
    return in_turn(number, "r = Identity(c)", "r = Relu(c)", "r = Clip(c, low, high)", "y = Tanh(c)")


def window(draw, axes):
    kernel = [draw.choice([1, 3, 3, 2, 5]) for _ in range(axes)]
    pads = [draw.randrange(size) for size in kernel * 2]
    strides, dilations = ([draw.choice([1, 1, 2]) for _ in kernel] for _ in range(2))
    sizes = [draw.randint(0, 5) + (size - 1) * step + 1 for size, step in zip(kernel, dilations)]
    return kernel, sizes, f"kernel_shape = {kernel}, pads = {pads}, strides = {strides}, dilations = {dilations}"


def convolution(draw, number):
    kernel, sizes, attributes = window(draw, draw.choice([1, 2, 2, 2, 3]))
    taken, made, groups = draw.choice(CHANNELS), draw.choice(CHANNELS), draw.choice([1, 1, 1, 2])
    if draw.random() < 0.4:
        taken, made, groups = 1, 1, draw.choice(CHANNELS)
    body = (
        f"k = DequantizeLinear<axis = 0>(w, ws, wz) c = Conv<{attributes}, group = {groups}>(fx, k, b) {ending(number)}"
    )
    weights = weights_for(draw, [groups * made, taken, *kernel], 0)
    scale = 0.02 * np.sqrt(taken * np.prod(kernel)) + 0.03
    return case(draw, [[draw.randint(1, 2), groups * taken, *sizes]], body, scale, **weights)


def product(draw, number):
    depth, columns = draw.choice([*CHANNELS, 132]), draw.choice([*CHANNELS, 70])
    rows = draw.choice([[], [1], [5], [2, 9], [17]])
    body = f"k = DequantizeLinear<axis = 1>(w, ws, wz) p = MatMul(fx, k) c = Add(p, b) {ending(number)}"
    return case(draw, [[*rows, depth]], body, 0.02 * np.sqrt(depth) + 0.03, **weights_for(draw, [depth, columns], 1))


def transposed(draw, number):
    strides = [draw.randint(1, 3) for _ in range(draw.choice([1, 2, 2]))]
    kernel, sizes = [draw.choice([step, 2 * step, 3]) for step in strides], [draw.randint(2, 6) for _ in strides]
    attributes = f"strides = {strides}, pads = {[draw.randint(0, size // 3) for size in kernel * 2]}"
    groups = draw.choice([1, 1, 2])
    taken, made = draw.choice(CHANNELS), draw.choice(CHANNELS[3 * (groups - 1) :])
    body = (
        f"k = DequantizeLinear(w, ws, wz) c = ConvTranspose<{attributes}, group = {groups}>(fx, k, b) {ending(number)}"
    )
    weights = weights_for(draw, [groups * taken, made, *kernel], 1) | {"b": random_array([groups * made])}
    scale = 0.02 * np.sqrt(taken * np.prod(kernel)) + 0.03
    return case(draw, [[draw.randint(1, 2), groups * taken, *sizes]], body, scale, **weights)


def tensors(draw, number):
    rows, depth, columns = draw.choice([1, 5, 17]), draw.choice([*CHANNELS, 132]), draw.choice([*CHANNELS, 70])
    right, body = draw.choice(
        [
            ([2, depth, columns], "c = MatMul(fx, fv)"),
            ([3, 1, columns, depth], "t = Transpose<perm = [0, 1, 3, 2]>(fv) c = MatMul(fx, t)"),
            ([columns, depth, 2], "t = Transpose(fv) c = MatMul(fx, t)"),
            ([depth, columns], "y = MatMulInteger(x, v, xz, vz)"),
        ]
    )
    body += f" {ending(number)}" * ("y = " not in body)
    return case(draw, [[2, rows, depth], right], body, 0.03 * np.sqrt(depth) + 0.03)


def shorts(draw, number):
    kernel, sizes, attributes = window(draw, 2)
    channels, dtype = draw.choice(CHANNELS), in_turn(number, np.int16, np.uint16)
    groups = draw.choice([1, channels])
    text = f"""({dtype.__name__}{[1, channels, *sizes]} x) => (y) {{
        f = DequantizeLinear(x, xs, xz) k = DequantizeLinear<axis = 0>(w, ws, wz)
        y = Conv<{attributes}, group = {groups}>(f, k, b)
    }}"""
    weights = weights_for(draw, [channels, channels // groups, *kernel], 0)
    model = graph(text, xs=np.float32(1e-4), xz=any_bytes(draw, [], dtype), **weights)
    return Case(text, model, {"x": any_bytes(draw, [1, channels, *sizes], dtype)})


def dynamic(draw, number):
    kernel, sizes, attributes = window(draw, 2)
    channels = draw.choice(CHANNELS)
    groups = draw.choice([1, channels])
    w, wz = any_bytes(draw, [channels, channels // groups, *kernel], np.uint8), any_bytes(draw, [], np.uint8)
    last = in_turn(number, "y = Identity(c)", "f = Cast<to = 1>(c) y = Mul(f, s)")
    body = f"q, s, z = DynamicQuantizeLinear(x) c = ConvInteger<{attributes}, group = {groups}>(q, w, z, wz) {last}"
    text = f"(float{[1, channels, *sizes]} x) => (y) {{ {body} }}"
    return Case(text, graph(text, w=w, wz=wz), {"x": random_array([1, channels, *sizes], low=-0.4)})


def pool(draw, number):
    _, sizes, attributes = window(draw, 2)
    borders = f"AveragePool<kernel_shape = [3, 2], pads = [1, 1, 1, {number % 3 // 2}], ceil_mode = {number // 4 % 2}>"
    counted = f"AveragePool<{attributes}, count_include_pad = 1>"
    body = in_turn(number, f"MaxPool<{attributes}>", counted, "GlobalAveragePool", borders)
    return case(draw, [[2, draw.choice(CHANNELS), *sizes]], f"r = {body}(fx)", 0.03)


# Each body, with the shape of its second input, from that of the first.
ELEMENTWISE = [
    ("c = Add(fx, fv) r = Relu(c)", lambda shape: shape),
    ("r = Mul(fx, fv)", lambda shape: [shape[1], 1]),
    ("t = Transpose(fv) r = Sub(fx, t)", lambda shape: shape[::-1]),
    ("r = Concat<axis = 1>(fx, fv)", lambda shape: shape),
    ("g = Sigmoid(fx) r = Mul(fx, g)", lambda _: None),
    ("r = Softmax(fx)", lambda _: None),
]


def elements(draw, number):
    shape = [2, draw.choice(CHANNELS), draw.choice(CHANNELS)]
    body, shape_of_other = in_turn(number, *ELEMENTWISE)
    other = shape_of_other(shape)
    return case(draw, [shape, other] if other else [shape], body, 0.004 if "Softmax" in body else 0.05)


FAMILIES = [convolution, transposed, product, tensors, shorts, dynamic, pool, elements]


def cases(make, count):
    draw = Dealer(make.__name__)
    return [make(draw, number) for number in range(count)]


@pytest.mark.parametrize("make", FAMILIES)
def test_within_one_step_on_integer_kernels(make):
    chosen = cases(make, 40 if make is convolution else 16)
    check_all(chosen, size=40)
    kernels = set(generate(merge(chosen)[0]).kernels)
    assert any(name.startswith("integer_") for name in kernels)
    assert not kernels & {"product", "convolution", "depthwise", "winograd", "pool", "softmax"}


def test_without_rules():
    check_all([one for make in FAMILIES for one in cases(make, 3)], "--no-rules")


@pytest.fixture(scope="module")
def sample():
    model, inputs = merge([one for make in FAMILIES for one in cases(make, 10 if make is convolution else 6)])
    outputs = build(model, toolchain=PORTABLE.but("-O0")).run(inputs)
    return model, inputs, {name: array for name, array in outputs.items() if array.dtype != np.float32}


VARIANTS = [
    *((toolchain.but("-O0"), ()) for toolchain in EVERY_TARGET[1:]),
    (AVX512.but("-O0", "-DNET_RT_USES_VNNI=0"), ()),
    (NEON, ()),
    (OLD_NEON, ()),
    (NEON.but("-Os", "-march=armv8.2-a+dotprod", target="any"), ("--optimize", "size")),
    (ARMV7.but("-O0"), ()),
    (ARMV7.but(target="portable"), ("--optimize", "size")),  # the DSP extension
    (NATIVE, ("--threads", "2")),
    (SANITIZED.but("-O0"), ("--optimize", "size")),
]


@pytest.mark.wide
@pytest.mark.parametrize(("toolchain", "flags"), VARIANTS, ids=str)
def test_same_bits_everywhere(sample, toolchain, flags):
    model, inputs, expected = sample
    actual = build(model, *flags, toolchain=toolchain).run(inputs)
    for name, array in expected.items():
        np.testing.assert_array_equal(actual[name], array, name)


def binary(draw, _number):
    kernel, sizes, attributes = window(draw, draw.choice([1, 2]))
    channels, filters = draw.choice([16, 33, 64, 100]), draw.choice(CHANNELS)
    x = np.round(random_array([2, channels, *sizes], low=-3, high=3))  # with zeros, whose sign is 0
    if draw.random() < 0.3:
        last = [0, *range(2, x.ndim), 1]
        text = f"(float{list(x.T.shape)} x) => (y) {{ t = Transpose(x) m = Transpose<perm = {last}>(t)"
        text += " s = Sign(m) p = MatMul(s, w) y = Relu(p) }"
        return Case(text, graph(text, w=np.sign(random_array([channels, filters]))), {"x": x.T.copy()})
    w = np.sign(random_array([filters, channels, *kernel])) * random_array([filters, 1] + [1] * len(kernel))
    text = f"(float{list(x.shape)} x) => (y) {{ s = Sign(x) y = Conv<{attributes}>(s, w, b) }}"
    return Case(text, graph(text, w=w, b=random_array([filters])), {"x": x})


def test_binary_layers_keep_their_weights_as_bits():
    chosen = cases(binary, 12)
    check_all(chosen)
    assert generate(merge(chosen)[0]).kernels.count("binary") == len(chosen)
    large = graph("(float[1,512] x) => (y) { s = Sign(x) y = MatMul(s, w) }", w=np.sign(random_array([512, 256])))
    assert f"weights:   {512 * 256 // 8} bytes" in generate(large).stderr


def test_extreme_bytes_do_not_saturate():
    w = np.repeat(np.array([[-128, 127]], np.int8), 512, axis=0)
    program = build(graph("(uint8[1,512] x) => (y) { y = MatMulInteger(x, w) }", w=w))
    assert program.run({"x": np.full([1, 512], 255, np.uint8)})["y"].tolist() == [[-128 * 255 * 512, 127 * 255 * 512]]


def test_sizes_chosen_at_run_time():
    draw = Dealer(0)
    weights = weights_for(draw, [8, 8, 3], 0) | {"d": any_bytes(draw, [8, 1, 3], np.int8)}
    model = graph(
        """(int8[1,8,N] x) => (y) {
            f = DequantizeLinear(x, s, z)
            k = DequantizeLinear<axis = 0>(w, ws, wz)
            c = Conv<pads = [1, 1]>(f, k, b)
            q = QuantizeLinear(c, s, z)
            g = DequantizeLinear(q, s, z)
            e = DequantizeLinear(d, small)
            r = Conv<group = 8, strides = [2], auto_pad = "SAME_UPPER">(g, e)
            y = QuantizeLinear(r, s, z)
        }""",
        s=0.05, z=np.int8(3), small=0.002, **weights,
    )  # fmt: skip
    ranged = build(model, "--dim", "N=1..40")
    for length in (1, 6, 39):
        inputs = {"x": any_bytes(draw, [1, 8, length], np.int8)}
        fixed = build(model, "--dim", f"N={length}")
        np.testing.assert_array_equal(ranged.run(inputs)["y"], fixed.run(inputs)["y"])


def test_microsoft_operators():
    draw = Dealer(0)
    unary = "(x, xs, xz, ys, yz)"
    bodies = [
        "y = com.microsoft.QLinearAdd(x, xs, xz, v, vs, vz, ys, yz)",
        "y = com.microsoft.QLinearMul(x, xs, xz, v, vs, vz, ys, yz)",
        "y = com.microsoft.QLinearConcat<axis = 1>(ys, yz, x, xs, xz, v, vs, vz)",
        "t = Less(fx, fv) y = com.microsoft.QLinearWhere(t, x, xs, xz, v, vs, vz, ys, yz)",
        f"y = com.microsoft.QLinearSigmoid{unary}",
        f"y = com.microsoft.QLinearLeakyRelu<alpha = 0.2>{unary}",
        f"y = com.microsoft.QLinearGlobalAveragePool<channels_last = 1>{unary}",
        f"y = com.microsoft.QLinearAveragePool<kernel_shape = [2, 2]>{unary}",
    ]
    chosen = [case(draw, [[1, 3, 4, 5]] * 2, body, 0.05) for body in bodies]
    for body in (
        "y = com.microsoft.QGemm<alpha = 0.5>(x, xs, xz, w, ws, wz, bias, ys, yz)",
        "y = com.microsoft.MatMulIntegerToFloat(x, w, xs, ws, xz, wz, b)",
        "y = com.microsoft.DynamicQuantizeMatMul(fx, w, ws, wz, b)",
        "y = QLinearMatMul(x, xs, xz, w, ws, wz, ys, yz)",
    ):
        small = random_array([6, 4], np.int8, -63, 63)  # with larger weights, these operators saturate in ONNX Runtime
        weights = {"w": small, "ws": 0.01, "wz": np.int8(0), "b": random_array([4])}
        chosen.append(case(draw, [[5, 6]], body, 0.05, bias=random_array([4], np.int32, -999, 999), **weights))
    check_all(chosen)
