"""Targets that have a parent: they are written only for the kernels that use their words, and give the same bits."""

import numpy as np
import pytest

from tests.support import (
    AVX2,
    AVX512,
    DEFAULT,
    NEON,
    ROOT,
    build,
    check,
    generate,
    graph,
    random_array,
    random_inputs,
    reference,
)
from tests.support.binding import parse_info
from tests.support.compiler import succeed
from tests.support.toolchains import AVXVNNI, X86, cpu_has


def integer_layers():
    text = """(uint8[1,7,6,5] x, int8[9,37] a) => (y, z) {
        y = ConvInteger<pads=[1,1,1,1]>(x, w, zero) z = MatMulInteger(a, b)
    }"""
    weights = {"w": random_array([21, 7, 3, 3], np.uint8, 0, 255), "b": random_array([37, 40], np.int8, -128, 127)}
    return graph(text, zero=np.uint8(3), **weights)


def assert_exact(program, model, inputs):
    actual = program.run(inputs)
    for name, expected in reference(model, inputs).items():
        np.testing.assert_array_equal(actual[name], expected)


@pytest.mark.skipif(not cpu_has("avx2"), reason="only AVX-VNNI's own instruction is emulated")
@pytest.mark.parametrize(
    ("toolchain", "variant"),
    [
        (AVXVNNI, "avxvnni"),
        (AVXVNNI.but(compiler="clang"), "avxvnni"),
        (AVX2.but("-DNET_RT_USES_VNNI=0"), "avx2"),
        pytest.param(AVX512.but("-DNET_RT_USES_VNNI=0"), "avx512", marks=pytest.mark.wide),
    ],
    ids=str,
)
def test_each_dot_product_is_exact(toolchain, variant):
    model = integer_layers()
    program, inputs = build(model, toolchain=toolchain), random_inputs(model)
    assert program.info.target == variant
    assert_exact(program, model, inputs)


@pytest.mark.skipif(not X86, reason="it needs qemu")
@pytest.mark.parametrize(
    "toolchain",
    [
        NEON,
        *(
            pytest.param(each, marks=pytest.mark.wide)
            for each in (
                NEON.but("-mcpu=cortex-a53+crypto", "-O3", "-flto"),
                NEON.but("--target=aarch64-linux-gnu", compiler="clang"),
            )
        ),
    ],
    ids=str,
)
def test_one_arm_binary_finds_the_dot_product(toolchain):
    model = integer_layers()
    program, inputs = build(model, toolchain=toolchain), random_inputs(model)
    for cpu, variant in {"cortex-a53": "neon", "cortex-a76": "neondot", "max": "neoni8mm"}.items():
        program.command[:-1] = ["qemu-aarch64", "-cpu", cpu]
        assert parse_info(succeed([*program.command, "describe"]).decode()).target == variant
        assert_exact(program, model, inputs)


SYSTEMS = {
    "__APPLE__": """int ask(const char *, int *, size_t *, void *, size_t) __asm__("_sysctlbyname");
        int ask(const char *name, int *has, size_t *bytes, void *new, size_t count) {
            if (new || count || *bytes != sizeof *has || strcmp(name, "hw.optional.arm.FEAT_DotProd")) return -1;
            return *has = 1, 0;
        }""",
    "_WIN32": "int IsProcessorFeaturePresent(unsigned feature) { return feature == 43; }",
}


@pytest.mark.skipif(not X86, reason="it needs qemu")
@pytest.mark.parametrize("system", SYSTEMS)
def test_other_systems_are_asked_for_arms_extensions(system, tmp_path):
    (tmp_path / "main.c").write_text(f"""#include <string.h>
        {SYSTEMS[system]}
        #define {system} 1
        #include "runtime_min/cpu_arm.h"
        int main(void) {{ return !(RT_HAS_NEONI8MM && rt_cpu_has_neondot() && !rt_cpu_has_neoni8mm()); }}""")
    succeed([*NEON.command, f"-I{ROOT}", "main.c", "-o", "main"], tmp_path)
    succeed([*NEON.emulator, "main"], tmp_path)


def test_a_model_without_dot_products_pays_nothing_for_them():
    assert (
        "Kernels: avxvnni"
        not in generate(graph("(float[4,8] x) => (y) { y = MatMul(x, w) }", w=random_array([8, 16]))).source
    )
    assert "Kernels: avxvnni" in generate(integer_layers()).source


def test_strict_maths_serves_every_target_of_a_file():
    model = graph("(float[3,9] x) => (y, z) { y = Sigmoid(x) z = Mish(x) }")
    check(model, "--strict-math", toolchain=DEFAULT)
