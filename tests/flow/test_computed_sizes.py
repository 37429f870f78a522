"""Shapes that a model computes from its data."""

import numpy as np

from tests.support import ERROR_SIZE, assert_agree, build, generate, graph, random_array, reference, refusal
from tests.support.compiler import succeed

STRETCH = graph(
    """(float[3] x, int64[3] durations) => (frames, tiled, padded) {
        total = ReduceSum <keepdims = 0> (durations)
        steps = Range(zero, total, one)
        times = Cast <to = 1> (steps)
        length = Unsqueeze(total, first)
        shape = Concat <axis = 0> (three, length)
        column = Unsqueeze(x, last)
        held = Expand(column, shape)
        frames = Mul(held, times)
        tiled = Tile(x, length)
        pads = Concat <axis = 0> (length, three)
        padded = Pad(x, pads)
    }""",
    zero=0,
    one=1,
    first=[0],
    last=[1],
    three=[3],
)


def durations(*values):
    return {"x": random_array([3]), "durations": np.array(values)}


def test_a_bound_makes_a_computed_number_a_size():
    program = build(STRETCH, "--max-size", "12")
    for inputs in (durations(1, 2, 4), durations(0, 0, 0), durations(0, 1, 0), durations(-1, 6, 7)):
        assert_agree(program.run(inputs), reference(STRETCH, inputs))
    assert program.status(durations(1, 5, 7)) == ERROR_SIZE
    assert program.status(durations(1, -5, 2)) == ERROR_SIZE


NEEDS = """#include <stdio.h>
#include "net.h"
static char workspace[NET_WORKSPACE_SIZE];
static float x[3], frames[NET_OUT_FRAMES_COUNT], tiled[NET_OUT_TILED_COUNT], padded[NET_OUT_PADDED_COUNT];
int main(void) {
    static const int64_t durations[][3] = {{1, 5, 70}, {1, 2, 3}, {1, -5, 2}};
    net_outputs out = {.frames = frames, .tiled = tiled, .padded = padded};
    for (int i = 0; i < 3; i++) {
        int status = net_run(workspace, &(net_inputs){x, durations[i]}, &out);
        printf("%d %d ", status, (int)out.size_needed);
    }
}"""


def test_the_caller_learns_the_size_that_was_needed():
    generated = generate(STRETCH, "--max-size", "12", "--target", "portable")
    folder = generated.folder
    (folder / "main.c").write_text(NEEDS)
    succeed(["cc", "-O2", "main.c", "net.c", "-lm", "-o", "main"], folder)
    assert [*map(int, succeed([folder / "main"]).split())] == [ERROR_SIZE, 76, 0, 0, ERROR_SIZE, 0]


def test_without_a_bound_the_error_names_the_flag():
    message = refusal(STRETCH)
    assert "--max-size N" in message and '"frames" is float32[3,computed]' in message


def test_a_count_of_truths_needs_no_flag():
    model = graph(
        """(float[2,N] x) => (y) {
            mask = Greater(x, level)
            ones = Cast <to = 7> (mask)
            count = ReduceSum <keepdims = 0> (ones)
            y = Range(zero, count, one)
        }""",
        level=0.0,
        zero=0,
        one=1,
    )
    program = build(model, "--dim", "N=1..9")
    for x in (random_array([2, 5]), random_array([2, 9], low=0.5), random_array([2, 1], high=-0.5)):
        assert_agree(program.run({"x": x}), reference(model, {"x": x}))


def test_inexact_arithmetic_on_a_range_needs_no_flag():
    model = graph(
        """(float[N] x) => (scaled, side) {
            shape = Shape(x)
            length = Cast <to = 1> (shape)
            stretched = Mul(length, factor)
            sizes = Cast <to = 7> (stretched)
            scaled = Resize(x, "", "", sizes)
            root = Sqrt(length)
            count = Cast <to = 7> (root)
            side = Tile(x, count)
        }""",
        factor=1.3,
    )
    program = build(model, "--dim", "N=1..100")
    for length in (1, 10, 24, 25, 90, 100):
        inputs = {"x": random_array([length])}
        assert_agree(program.run(inputs), reference(model, inputs))
