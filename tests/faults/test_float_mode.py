"""The floating-point unit: denormals that a model relies on, the traps of a caller, and the wide registers of x87."""

import numpy as np
import pytest

from tests.support import NATIVE, NEON, PORTABLE, Case, assert_close, build, check_all, generate, graph
from tests.support.compiler import succeed
from tests.support.toolchains import X86

TINY = np.float32(1e-40)
LOG_OF_TINY = np.log(np.float64(TINY))

# Each with its input and its answer.
RELYING = {
    "a = Add(x, tiny) y = Log(a)": ([0, 1], [LOG_OF_TINY, 0]),
    "a = Add(x, mixed) y = Log(a)": ([0, 0], [LOG_OF_TINY, 0]),
    "m = Max(x, tiny) y = Div(x, m)": ([0, 1], [0, 1]),
    "m = Clip(x, tiny) y = Log(m)": ([0, 1], [LOG_OF_TINY, 0]),
    "a = Mul(x, tiny) b = Mul(a, huge) y = Mul(b, huge)": ([1, 2], [1, 2]),
    "y = LayerNormalization<epsilon=1e-40>(x, mixed)": ([3, 3], [0, 0]),
    "p = Softmax(x) y = Log(p)": ([0, -92], [0, -92]),
    "p = Softmax(x) t = Transpose(p) m = Mul(t, t) s = Add(m, p) y = Log(s)": ([0, -92], [np.log(2), -92]),
    "p = Exp(x) y = Log(p)": ([-92, -200], [-92, -np.inf]),
    "p = Sigmoid(x) y = Log(p)": ([-92, 30], [-92, 0]),
}
INDIFFERENT = ["y = Add(x, mixed)", "y = Softmax(x)", "p = Softmax(x) a = Add(p, huge) y = Log(a)", "y = Log(x)"]


def model_of(body):
    model = graph(f"(float[2] x) => (y) {{ {body.replace('1e-40', '1.0')} }}", tiny=TINY, mixed=[1e-40, 1], huge=1e20)
    for attribute in model.graph.node[0].attribute:  # the text parser cannot read a denormal
        attribute.f = TINY
    return model


@pytest.mark.parametrize("body", RELYING)
def test_denormals_are_kept_for_a_model_that_relies_on_them(body):
    x, y = (np.array(each, np.float32) for each in RELYING[body])
    assert_close(build(model_of(body)).run({"x": x})["y"], y)


@pytest.mark.parametrize("body", INDIFFERENT)
def test_other_models_flush_them(body):
    assert "enter_float_mode(1)" in generate(model_of(body), "--target", "portable").source


CALLER = """#define _GNU_SOURCE
#include <fenv.h>
#include <stdio.h>
#include "net.h"

int main(void) {
    static char workspace[NET_WORKSPACE_SIZE];
    static float x[5] = {1, 2, 3, 0, 100}, y[5], z[5];
    net_inputs in = {.x = x};
    net_outputs out = {.y = y, .z = z};
    fesetround(FE_DOWNWARD);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    const int traps = fegetexcept();
    if (net_run(workspace, &in, &out) != NET_OK || fegetexcept() != traps || fegetround() != FE_DOWNWARD) return 1;
    volatile long double one = 1;
    one += 1; /* an exception that x87 had left pending would strike here */
    return fwrite(y, sizeof y, 1, stdout) + fwrite(z, sizeof z, 1, stdout) != 2;
}
"""


@pytest.mark.parametrize("toolchain, flags", [(NATIVE, ()), (NATIVE, ("--strict-math",)), (NEON, ())], ids=str)
def test_the_caller_s_traps_and_rounding_neither_matter_nor_change(toolchain, flags):
    model = graph("(float[5] x) => (y, z) { y = Reciprocal(x) a = Cosh(x) z = Min(a, x) }")
    made = generate(model, "--target", toolchain.target, *flags)
    (made.folder / "main.c").write_text(CALLER)
    succeed([*toolchain.command, "main.c", "net.c", "-lm", "-o", "main"], made.folder)
    found = np.frombuffer(succeed([*toolchain.emulator, "./main"], made.folder), np.float32)
    np.testing.assert_array_equal(found, np.array([1, 1 / 2, 1 / 3, np.inf, 1 / 100, 1, 2, 3, 0, 100], np.float32))


@pytest.mark.skipif(not X86, reason="needs x87")
def test_x87_rounds_each_step_to_the_element_s_type():
    x = {"x": np.array([0.35, 0.45, 0.7, 1.15, 16777216], np.float32)}
    bodies = [
        "y = QuantizeLinear(x, tenth)",
        "d = Div(x, tenth) y = Floor(d)",
        "m = Mul(x, ten) y = Round(m)",
        "a = Add(x, tenth) b = Sub(a, x) y = Less(b, tenth)",
    ]
    cases = [Case(body, graph(f"(float[5] x) => (y) {{ {body} }}", tenth=0.1, ten=10.0), x) for body in bodies]
    check_all(cases, toolchain=PORTABLE.but("-std=gnu11", "-mfpmath=387"))
