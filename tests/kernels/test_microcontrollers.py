"""Named cores: their own kernels for bytes give the bits of the usual ones, with any algorithm and in any run."""

import functools

import numpy as np
import pytest

from tests.support import ARMV7, PORTABLE, assert_agree, build, check, generate, graph, random_array, reference, refusal
from tests.support.toolchains import HELIUM, M0, M4, M55, RVV, WIDE_RVV, X86

# The filters, the channels of a group, the taps and the attributes of each layer. Few counts are whole steps.
LAYERS = [
    (12, 3, [3, 3], "pads=[1,1,1,1], strides=[2,1]"),
    (12, 1, [3, 3], "pads=[1,1,1,1], group=12"),
    (40, 12, [1, 1], "group=1"),
    (40, 1, [5, 2], "pads=[2,0,2,1], strides=[1,2], dilations=[1,2], group=40"),
    (14, 20, [2, 3], "pads=[0,1,1,1], group=2"),
    (9, 14, [1, 1], "group=1"),
]


@functools.cache
def layers_of_bytes(dtype, most=127):
    lines, constants = [], {"one": np.float32(1), "none": np.int8(0)}
    for i, (filters, channels, taps, attributes) in enumerate(LAYERS):
        lines.append(f"t{i + 1} = QLinearConv<{attributes}>(t{i}, one, z{i}, w{i}, s{i}, none, one, z{i + 1}, b{i})")
        scale = 2 / most / np.sqrt(channels * np.prod(taps))
        constants[f"w{i}"] = random_array([filters, channels, *taps], np.int8, -most - 1, most)
        constants[f"s{i}"] = random_array([filters], np.float32, scale / 2, scale)
        constants[f"b{i}"] = random_array([filters], np.int32, -8 * most, 8 * most)
    zeros = {f"z{i}": np.dtype(dtype).type(np.iinfo(dtype).min + 100 + 7 * i) for i in range(len(LAYERS) + 1)}
    last = len(LAYERS)
    lines.append(f"r = DequantizeLinear(t{last}, one, z0) m = GlobalAveragePool(r) y = QuantizeLinear(m, one, z1)")
    model = graph(f"({dtype}[1,3,21,11] t0) => (t{last}, y) {{ {' '.join(lines)} }}", **constants, **zeros)
    inputs = {"t0": random_array([1, 3, 21, 11], dtype, np.iinfo(dtype).min, np.iinfo(dtype).max)}
    return model, inputs, build(model, toolchain=PORTABLE.but("-O0")).run(inputs)


def emulated(toolchain, *rest, wide=False):
    marks = [pytest.mark.skipif(not X86, reason="it needs qemu"), *([pytest.mark.wide] if wide else [])]
    return pytest.param(toolchain, *rest, marks=marks)


@pytest.mark.parametrize(
    ("toolchain", "dtype", "algorithm"),
    [
        (PORTABLE.but(target="rv32"), "uint8", "singles"),
        emulated(M4, "int8", "singles"),
        emulated(M55, "int8", "quads"),
        emulated(M4.but("-O0"), "uint8", "singles"),
        emulated(M4.but("-Os", "-fno-omit-frame-pointer", "-ffixed-r9"), "int8", "singles", wide=True),
        emulated(M4.but("-Os"), "uint8", "quads", wide=True),
        emulated(M55.but("-Os"), "uint8", "quads", wide=True),
        emulated(M55, "uint8", "singles", wide=True),
        emulated(M0, "int8", "singles", wide=True),
        emulated(M0, "uint8", "quads", wide=True),
        emulated(ARMV7.but(target="cortex-m4"), "uint8", "singles", wide=True),
        emulated(HELIUM, "int8", "direct", wide=True),
        emulated(RVV, "int8", "direct", wide=True),
        emulated(WIDE_RVV, "uint8", "direct", wide=True),
    ],
    ids=str,
)
def test_the_bits_are_those_of_the_usual_kernels(toolchain, dtype, algorithm):
    model, inputs, expected = layers_of_bytes(dtype)
    program = build(model, "--optimize", "size", "--choose", f"algorithm={algorithm}", toolchain=toolchain)
    assert len(np.unique(expected[f"t{len(LAYERS)}"])) > 20
    for name, actual in program.run(inputs).items():
        np.testing.assert_array_equal(actual, expected[name])


@pytest.mark.parametrize(
    ("toolchain", "algorithm"),
    [emulated(M4, "singles"), emulated(M55, "quads", wide=True), emulated(M0, "quads", wide=True)],
    ids=str,
)
def test_weights_of_four_bits_are_stored_so(toolchain, algorithm):
    model, inputs, expected = layers_of_bytes("int8", 7)
    program = build(model, "--choose", f"algorithm={algorithm}", toolchain=toolchain)
    for name, actual in program.run(inputs).items():
        np.testing.assert_array_equal(actual, expected[name])
    whole = generate(
        model, "--target", toolchain.target, "--choose", f"algorithm={algorithm}", "--choose=packing=bytes"
    )
    narrow, wide = (each.weight_bytes for each in (program.generated, whole))
    assert narrow <= wide - 14 * 20 * 6 / 2


@pytest.mark.parametrize("toolchain", [emulated(HELIUM), emulated(RVV), emulated(WIDE_RVV, wide=True)], ids=str)
def test_floats_in_vectors(toolchain):
    text = "(float[1,5,9,7] x) => (y) { c = Conv<pads=[1,1,1,1]>(x, w) t = Tanh(c) y = Softmax<axis=1>(t) }"
    model = graph(text, w=random_array([19, 5, 3, 3]))
    check(model, toolchain=toolchain)
    assert build(model, toolchain=toolchain).info.target == toolchain.target


@pytest.mark.skipif(not X86, reason="it needs qemu")
def test_windows_that_leave_helium_few_registers():
    text = "(float[1,4,2,n] x) => (y, z) { y = Conv<group=4>(x, five) z = Conv<group=4>(x, seven) }"
    model = graph(text, five=random_array([4, 1, 1, 5]), seven=random_array([4, 1, 1, 7]))
    check(model, "--dim", "n=7..20", toolchain=HELIUM, inputs={"x": random_array([1, 4, 2, 13])})


@pytest.mark.parametrize(
    ("toolchain", "flags", "slack"),
    [
        emulated(HELIUM, "--weight-type=f16", 1e-3),
        emulated(HELIUM, "--arithmetic=int8", 2e-2, wide=True),
        emulated(RVV, "--arithmetic=int8", 2e-2, wide=True),
    ],
    ids=str,
)
def test_narrow_weights_in_vectors(toolchain, flags, slack):
    model, inputs = (
        graph("(float[5,64] x) => (y) { y = MatMul(x, w) }", w=random_array([64, 41])),
        random_array([5, 64]),
    )
    assert_agree(build(model, flags, toolchain=toolchain).run({"x": inputs}), reference(model, {"x": inputs}), slack)


@pytest.mark.parametrize(
    ("core", "has", "lacks"),
    [("cortex-a53", "neon", "neondot"), ("cortex-a76", "neon", "neoni8mm"), ("cortex-m55", "portable", "avx2")],
)
def test_a_core_has_its_own_targets_alone(core, has, lacks):
    source = generate(layers_of_bytes("int8")[0], "--target", core).source
    assert f"net_kernels_{has}" in source and f"net_kernels_{lacks}" not in source


def test_an_unknown_core_is_refused_with_the_known_ones():
    assert "cortex-m33" in refusal(layers_of_bytes("int8")[0], "--target", "cortex-m9", status=2)
