"""Random operators draw fresh numbers in each turn of a loop, and for each seed."""

import numpy as np
import onnx
import pytest

from tests.support import ARMV7, NATIVE, aotc, build, generate, graph
from tests.support.compiler import succeed


def loop(body, trips="n"):
    return f"Loop({trips}, go)<body = b (int64 i, bool c) => (bool d, float[] s) {{ d = Identity(c) {body} }}>"


DRAW = "s = RandomNormalLike(x)"
SEEDED = "s = RandomUniform<shape=[4], seed=7.0>()"
NESTED = (
    "s = Loop(n, go)<body = e (int64 j, bool f) => (bool g, float[] t) { g = Identity(f) t = RandomNormalLike(x) }>"
)
SCAN = "Scan<num_scan_inputs=1, body = b (float[4] row) => (float[4] s) { s = RandomUniformLike<seed=1.0>(row) }>(rows)"
# The state grows, so the loop is unrolled.
GROWING = """Loop(n, go, x)<body = b (int64 i, bool c, float[] p) => (bool d, float[] q) {
    d = Identity(c) s = RandomUniform<shape=[4], seed=7.0>() q = Concat<axis=0>(p, s) }>"""


def test_each_turn_draws_other_numbers():
    forms = [loop(DRAW), loop(SEEDED), loop(NESTED), SCAN, GROWING]
    nodes = " ".join(f"y{index} = {form}" for index, form in enumerate(forms))
    text = f"(float[4] x, float[3,4] rows) => ({', '.join(f'y{index}' for index in range(len(forms)))}) {{ {nodes} }}"
    program = build(graph(text, n=3, go=True))
    for name, y in program.run({"x": -np.arange(1, 5, dtype=np.float32), "rows": np.zeros((3, 4), np.float32)}).items():
        assert y.size >= 12 and len(np.unique(y)) == y.size, f"{name} repeats itself: {y}"


CALLER = """#include <stdio.h>
#include "net.h"

int main(void) {
    static char workspace[NET_WORKSPACE_SIZE];
    const uint64_t seeds[] = {0, 1, 2, (uint64_t)1 << 32, UINT64_MAX, 1};
    for (int i = 0; i < 6; i++) {
        float y[4];
        net_inputs in = {0};
        net_outputs out = {.y = y};
        in.seed = seeds[i];
        if (net_run(workspace, &in, &out) != NET_OK || !fwrite(y, sizeof y, 1, stdout)) return 1;
    }
    return 0;
}
"""
# What release 0.1 gives.
UNSEEDED = [0.41012818, 0.26066703, 0.84761626, 0.25361878]


@pytest.mark.parametrize("toolchain", [NATIVE, ARMV7], ids=str)
def test_the_caller_s_seed_decides_the_numbers(toolchain):
    made = generate(graph("() => (y) { y = RandomUniform<shape=[4]>() }"), "--target", toolchain.target)
    (made.folder / "main.c").write_text(CALLER)
    succeed([*toolchain.command, "main.c", "net.c", "-lm", "-o", "main"], made.folder)
    *draws, again = np.frombuffer(succeed([*toolchain.emulator, "./main"], made.folder), np.float32).reshape(6, 4)
    assert len(np.unique(draws)) == 20
    np.testing.assert_array_equal(again, draws[1])
    np.testing.assert_array_equal(draws[0], np.float32(UNSEEDED))


def test_an_input_called_seed_keeps_its_name():
    header = generate(graph("(float[4] seed) => (y) { y = Bernoulli(seed) }"), "--target", "portable").header
    assert "const float *seed;" in header
    assert "uint64_t seed_2;" in header


def test_verify_draws_the_same_numbers_as_the_code(tmp_path):
    onnx.save(graph(f"(float[4] x) => (y) {{ y = {loop(DRAW)} }}", n=3, go=True), tmp_path / "model.onnx")
    done = aotc("verify", "model.onnx", "--target", "portable", folder=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
