"""--self-test and --profile, as a user's program calls them."""

import numpy as np
import pytest

from tests.support import NEON, PORTABLE, ROOT, SANITIZED, generate, graph, random_array
from tests.support.compiler import succeed

SELF_TEST = """
#include <stdio.h>
#include <stdlib.h>
#include "net.h"
int main(void) {
    char *memory = malloc(NET_SELF_TEST_SIZE + 1);
    printf("%d %d", net_self_test(NULL) == NET_ERROR_NULL, net_self_test(memory + 1));
    free(memory);
    return 0;
}"""

EVERY_KIND = graph(
    """(float[n,19] x, int64[3] i, uint8[5] u, float16[4] h, float[19] old) => (y, found, picked, less, half, new) {
        a = Abs(x)  s = ReduceSum(a, axes)  q = Div(x, s)  y = Add(q, old)  new = Neg(old)
        found = NonZero(i)  picked = Gather(table, i)  less = Less(u, limit)  half = Neg(h) }""",
    axes=[1],
    table=np.array([-7, 9], np.int16),
    limit=np.uint8(100),
)


def run(generated, program, toolchain):
    (generated.folder / "main.c").write_text(program)
    succeed([*toolchain.command, "main.c", "net.c", "-lm", "-o", "main"], generated.folder)
    return succeed([*toolchain.emulator, "./main"], generated.folder).decode()


@pytest.mark.parametrize(
    "toolchain", [SANITIZED.but(target="portable"), NEON, PORTABLE.but("-O3", "-ffast-math")], ids=str
)
def test_self_test_passes(toolchain):
    flags = ("--self-test", "--dim", "n=1..100", "--state", "new=old", "--target", toolchain.target)
    assert run(generate(EVERY_KIND, *flags), SELF_TEST, toolchain) == "1 0"


@pytest.mark.parametrize("factor", ["1.01f", "0.99f", "NAN"])
def test_self_test_catches_a_wrong_kernel(tmp_path, factor):
    rules = (ROOT / "examples" / "rules" / "l1_normalize.lua").read_text()
    (tmp_path / "wrong.lua").write_text(rules.replace("vec_reduce_add(sums)", f"vec_reduce_add(sums) * {factor}"))
    generated = generate(EVERY_KIND, "--self-test", "--dim=n=9", "--target=portable", "--rules", tmp_path)
    assert run(generated, SELF_TEST, PORTABLE) == "1 -1"


def test_self_test_catches_a_damaged_weight():
    model = graph("(float[2,2] x) => (y) { y = Add(x, b) }", b=np.frombuffer(b"AAAABBBB", np.float32))
    generated = generate(model, "--self-test", "--target", "portable")
    assert run(generated, SELF_TEST, PORTABLE) == "1 0"
    (generated.folder / "net.c").write_text(generated.source.replace("AAAABBBB", "AAAABBCB"))
    assert run(generated, SELF_TEST, PORTABLE) == "1 -1"


PROFILE = """
#include <stdio.h>
#include "net.h"
static uint64_t tick(void) {
    static uint64_t now;
    return now += 5;
}
int main(void) {
    static char workspace[NET_WORKSPACE_SIZE];
    static float x[12], y[12];
    static net_profile profile;
    net_inputs in = {0};
    net_outputs out = {0};
    in.profile_2 = x;
    out.y = y;
    profile.read_clock = tick;
    for (int i = 0; i < 4; i++) {
        if (net_run(workspace, &in, &out) != NET_OK) return 1;
        in.profile = &profile;
    }
    for (int i = 0; i < NET_STEP_COUNT; i++)
        printf("%d %d %s\\n", (int)profile.ticks[i], (int)profile.calls[i], net_step(i)->source);
    return net_step(NET_STEP_COUNT) != NULL || net_step(-1) != NULL;
}"""


def test_profile_counts_each_step():
    model = graph("(float[3,4] profile) => (y) { t = MatMul(profile, w) y = Softmax(t) }", w=random_array([4, 4]))
    lines = run(generate(model, "--profile", "--target", "portable"), PROFILE, PORTABLE).splitlines()
    assert [line.split(":")[0] for line in lines] == ["15 3 MatMul t", "15 3 Softmax y"]
