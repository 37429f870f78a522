"""--arithmetic f16: float16 on the cores that have it, and float32 on the others, in one binary."""

import numpy as np
import pytest

from tests.support import NEON, assert_agree, build, check, generate, graph, random_array, random_inputs, reference
from tests.support.binding import parse_info
from tests.support.compiler import succeed
from tests.support.toolchains import M55, X86

HALVES = ("--arithmetic", "f16")


def layers():
    text = """(float[1,3,h,19] x) => (y, z) {
        a = Conv<pads=[1,1,1,1]>(x, first, bias) b = HardSwish(a)
        c = Conv<group=21, pads=[1,1,1,1]>(b, each) d = Sigmoid(c) e = Mul(c, d)
        f = Conv(e, point) g = Add(f, b) y = MaxPool<kernel_shape=[2,2]>(g)
        mean = GlobalAveragePool(g) z = Softmax<axis=1>(mean)
    }"""
    shapes = {"first": [21, 3, 3, 3], "bias": [21], "each": [21, 1, 3, 3], "point": [21, 21, 1, 1]}
    return graph(text, **{name: random_array(shape) / 3 for name, shape in shapes.items()})


@pytest.mark.skipif(not X86, reason="it needs qemu")
@pytest.mark.parametrize(
    ("toolchain", "flags"),
    [
        (NEON, ("--choose", "runs=longest")),
        pytest.param(NEON.but("--target=aarch64-linux-gnu", compiler="clang"), (), marks=pytest.mark.wide),
        pytest.param(NEON.but("-Os"), ("--optimize", "size", "--threads", "2"), marks=pytest.mark.wide),
    ],
    ids=str,
)
def test_each_core_computes_with_what_it_has(toolchain, flags):
    model = layers()
    program = build(model, *HALVES, "--dim", "h=2..23", *flags, toolchain=toolchain)
    for cpu, variant, slack in [("cortex-a53", "neon", 1e-4), ("cortex-a76", "neonhalf", 1e-2)]:
        program.command[:-1] = ["qemu-aarch64", "-cpu", cpu]
        assert parse_info(succeed([*program.command, "describe"]).decode()).target == variant
        for rows in (2, 23):
            inputs = {"x": random_array([1, 3, rows, 19])}
            actual = program.run(inputs)
            assert_agree(actual, reference(model, inputs), slack)
            assert np.array_equal(actual["y"], actual["y"].astype(np.float16)) == (variant == "neonhalf")


@pytest.mark.skipif(not X86, reason="it needs qemu")
def test_helium_computes_in_halves():
    program, inputs = build(layers(), *HALVES, "--dim", "h=7", toolchain=M55), {"x": random_array([1, 3, 7, 19])}
    actual = program.run(inputs)
    assert program.info.target == "heliumhalf" and np.array_equal(actual["y"], actual["y"].astype(np.float16))
    assert_agree(actual, reference(layers(), inputs), 1e-2)


def test_the_default_file_keeps_float32_elsewhere():
    model = layers()
    check(
        model,
        *HALVES,
        "--target",
        "any",
        "--dim",
        "h=5",
        inputs=random_inputs(model, given={"x": random_array([1, 3, 5, 19])}),
    )


@pytest.mark.parametrize(
    ("depth", "scale", "after", "is_halved"),
    [
        (64, 1, "Relu", True),
        (2048, 1, "Relu", False),
        (64, 1e6, "Relu", False),
        (64, 1e-6, "Relu", False),
        (64, 1, "Log", False),
    ],
)
def test_what_needs_the_bits_stays_wide(depth, scale, after, is_halved):
    text = f"(float[32,{depth}] x) => (y) {{ t = MatMul(x, w) y = {after}(t) }}"
    model = graph(text, w=random_array([depth, 64]) * np.float32(scale))
    generated = generate(model, *HALVES, "--target", "neon")
    assert ("has_halves" in generated.source) == is_halved
    assert ("changes nothing" in generated.stderr) != is_halved


def test_it_says_when_it_changes_nothing():
    assert "no target of this file" in generate(layers(), *HALVES, "--dim", "h=5", "--target", "avx2").stderr
