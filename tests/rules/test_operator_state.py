"""A user's C operator with memory of its own, a set-up and a tear-down."""

import re

from tests.support import ROOT, generate, graph, refusal
from tests.support.compiler import succeed

PAGE = (ROOT / "docs" / "state.md").read_text()
LUA, C = (
    next(b for b in re.findall(rf"```{kind}\n(.*?)```", PAGE, re.DOTALL) if "echo_open" in b) for kind in ("lua", "c")
)

MODEL = graph(
    """(float[2] x, bool c) => (y, twin, rare) {
        y = com.example.Echo<delay = 2>(x)
        twin = com.example.Echo<delay = 2>(x)
        rare = If(c) <then_branch = a () => (p) { p = com.example.Echo<delay = 1>(x) },
                      else_branch = b () => (q) { q = Neg(x) }>
    }""",
    domains={"com.example": 1},
)
MAIN = r"""
#include <stdio.h>
static char workspace[NET_WORKSPACE_SIZE];

static void step(net_state *state, float first, uint8_t c) {
    float x[2] = {first, 0}, y[2], twin[2], rare[2];
    net_inputs in = {.x = x, .c = &c, .state = state};
    net_outputs out = {.y = y, .twin = twin, .rare = rare};
    int status = net_run(workspace, &in, &out);
    printf("%d %g %g %g\n", status, y[0], twin[0], rare[0]);
}

int main(void) {
    static net_state one, other;
    for (int i = 1; i <= 4; i++) step(&one, (float)i, i % 2);
    step(&other, 9, 0);
    net_state_release(&one);
    step(&one, 5, 0);
    net_state_release(&one);
    net_state_release(&one);
    net_state_release(&other);
    net_state_release(NULL);
    return 0;
}
"""


def test_each_node_is_set_up_once_and_torn_down_once(tmp_path):
    """The sanitiser finds what is freed twice or never."""
    (tmp_path / "echo.lua").write_text(LUA)
    generated = generate(MODEL, "--rules", tmp_path / "echo.lua", "--target", "portable", "--verify-ir")
    (generated.folder / "main.c").write_text(C + MAIN)
    flags = ["-O2", "-std=c99", "-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined"]
    succeed(["gcc", *flags, "net.c", "main.c", "-lm", "-o", "main"], generated.folder)
    lines = succeed(["./main"], generated.folder).decode().splitlines()
    assert lines == ["0 0 0 0", "0 0 0 -2", "0 1 1 1", "0 2 2 -4", "0 0 0 -9", "0 0 0 -5"]


def test_a_set_up_needs_state(tmp_path):
    (tmp_path / "echo.lua").write_text(re.sub(r"  state = .*\n", "", LUA))
    assert "goes with `state`" in refusal(MODEL, "--rules", tmp_path / "echo.lua")
