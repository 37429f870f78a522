"""Arithmetic on sizes has 64 bits, even where ptrdiff_t has 32."""

import numpy as np

from tests.support import ARMV7, assert_agree, build, generate, graph, reference
from tests.support.compiler import execute


def test_products_of_sizes_do_not_wrap_round():
    text = """(float[n] x) => (square, scaled, quotient, least, rest, real, above) {
        s = Shape(x) square = Mul(s, s) scaled = Mul(s, large) t = Add(s, three) quotient = Div(square, t)
        least = Min(square, scaled) rest = Mod(square, t) real = Cast<to=1>(square) above = Greater(square, large) }"""
    model = graph(text, large=[100000], three=[3])
    program = build(model, "--dim", "n=1..200000", toolchain=ARMV7)
    for size in (5, 50000, 200000):
        inputs = {"x": np.zeros(size, np.float32)}
        assert_agree(program.run(inputs), reference(model, inputs))


def test_a_workspace_that_cannot_be_addressed_does_not_build():
    model = graph("(float[n,n] x) => (y) { s = Softmax(x) y = MatMul(s, x) }")
    made = generate(model, "--dim", "n=1..40000", "--target", "portable")
    assert b"workspace is too large" in execute([*ARMV7.command, "-E", "net.c"], made.folder).stderr
