"""A dimension that is 1 only as the model runs broadcasts like any other."""

import itertools

import numpy as np
import pytest

from tests.support import (
    DEFAULT,
    ERROR_SIZE,
    assert_agree,
    build,
    generate,
    graph,
    random_array,
    random_inputs,
    reference,
)

OPERATORS = graph(
    """(float[n,2] x, float[m,2] z, float[19,n] wide, float[19,m] other, float[n,2,3] a, float[m,3,2] b) =>
       (sum, product, chosen, spread, rows, batches, labelled, three, integers, epilogue, normal) {
        sum = Add(x, z)
        product = Mul(z, x)
        positive = Greater(z, zero)
        chosen = Where(positive, x, zero)
        shape = Shape(z)
        spread = Expand(x, shape)
        rows = Sub(wide, other)
        batches = MatMul(a, b)
        labelled = Einsum<equation = "bij,bjk->bik">(a, b)
        three = Sum(x, z, x)
        i = Cast<to = 6>(positive)
        j = Cast<to = 6>(x)
        integers = Max(i, j)
        layer = MatMul(x, w)
        epilogue = Add(layer, z)
        turned = Transpose(sum)
        flat = Reshape(turned, open)
        normal = Softmax(flat)
    }""",
    zero=0.0,
    open=[-1],
    w=random_array([2, 2]),
)


@pytest.mark.parametrize("flags", [(), ("--no-rules",)], ids=["rules", "no_rules"])
def test_either_side_may_be_one(flags):
    program = build(OPERATORS, "--dim", "n=1..20", "--dim", "m=1..18", *flags)
    for n, m in [(1, 1), (3, 1), (1, 3), (20, 1), (1, 18), (17, 17)]:
        inputs = random_inputs(OPERATORS, n=n, m=m)
        assert_agree(program.run(inputs), reference(OPERATORS, inputs))
    assert "broadcast(n, m) may differ" in program.generated.stderr
    for n, m in [(2, 3), (20, 18)]:
        assert program.status(random_inputs(OPERATORS, n=n, m=m)) == ERROR_SIZE


def test_one_broadcasts_to_nothing():
    model = graph("(float[n,2] x, float[m,2] z, float[k,1] w) => (y) { s = Add(x, z) y = Mul(s, w) }")
    program = build(model, "--dim", "n=0..2", "--dim", "m=0..2", "--dim", "k=0..2", toolchain=DEFAULT)
    for sizes in itertools.product(range(3), repeat=3):
        inputs = random_inputs(model, 0, None, **dict(zip("nmk", sizes)))
        if {0, 2} <= set(sizes):
            assert program.status(inputs) == ERROR_SIZE
        else:
            assert_agree(program.run(inputs), {"y": (inputs["x"] + inputs["z"]) * inputs["w"]})


def test_a_size_from_the_data_may_be_one():
    model = graph(
        """(float[4] x, float[3] z) => (y, both) {
            c = Greater(x, zero) t = Compress(x, c) y = Add(t, z)
            d = Greater(z, zero) u = Compress(z, d) both = Mul(t, u)
        }""",
        zero=0.0,
    )
    program = build(model)
    for x, z in [([1, -1, -1, -1], [1, 2, 3]), ([1, 2, -1, 3], [-1, 2, -3]), ([-1, 5, -1, -1], [-1, -2, -3])]:
        inputs = {"x": np.float32(x), "z": np.float32(z)}
        assert_agree(program.run(inputs), reference(model, inputs))
    assert program.status({"x": np.float32([1, 1, -1, -1]), "z": np.float32([1, 2, 3])}) == ERROR_SIZE


def test_a_mask_with_a_length_of_its_own_leaves_attention_whole():
    model = graph("""(float[1,2,s,8] q, float[1,2,8,t] k, float[1,2,t,8] v, float[1,1,s,total] mask) => (y) {
        scores = MatMul(q, k) masked = Add(scores, mask) p = Softmax(masked) y = MatMul(p, v)
    }""")
    program = build(model, "--dim", "s=1..5", "--dim", "t=1..300", "--dim", "total=1..300")
    assert "attention" in program.source and "softmax_" not in program.source
    for t, total in [(1, 1), (21, 21), (21, 1)]:
        inputs = random_inputs(model, s=3, t=t, total=total)
        assert_agree(program.run(inputs), reference(model, inputs))


def test_a_mask_with_a_batch_of_its_own_leaves_attention_whole():
    model = graph("(float[n,2,5,8] q, float[m,1,5,5] mask) => (y) { y = Attention(q, q, q, mask) }", 23)
    program = build(model, "--dim", "n=1..3", "--dim", "m=1..3")
    assert "softmax_" not in program.source and "may differ" not in program.generated.stderr
    for m in (1, 3):
        inputs = random_inputs(model, n=3, m=m)
        assert_agree(program.run(inputs), reference(model, inputs))
    assert program.status(random_inputs(model, n=1, m=3)) == ERROR_SIZE


def test_sizes_that_are_1_only_together_cost_nothing():
    model = graph(
        "(float[n,4] x) => (y) { s = Shape<end = 1>(x) p = Slice(table, start, s) y = Add(x, p) }",
        table=random_array([8, 4]),
        start=[0],
    )
    assert "Expand" not in generate(model, "--dim", "n=1..12", "--dump", "resolve").stdout
