"""--state: outputs that are fed back inside the generated code."""

import re

import numpy as np
import pytest

from tests.support import assert_agree, build, generate, graph, random_array, random_inputs, refusal
from tests.support.oracle import reference_session

FULL_STATUS = 8


def check_stream(model, program, state, calls):
    """The reference gets each output `next_NAME` back as the input NAME. `calls` has the sizes for each call."""
    session = reference_session(model)
    for seed, sizes in enumerate(calls):
        inputs = random_inputs(model, seed, given=state, **sizes)
        expected = session(inputs)
        state = {name: expected.pop(f"next_{name}") for name in state}
        assert_agree(program.run(inputs), expected)


UPDATES = {
    "elementwise": ("next_a = Add(a, x) y = Mul(next_a, b) next_b = Sub(y, b)", 0),
    "after the last read": ("p = MatMul(a, w) q = MatMul(b, w) y = Add(p, q) next_a = Add(y, x) next_b = Sub(x, p)", 0),
    "product of itself": ("s = Add(b, x) next_a = MatMul(a, s) next_b = MatMul(b, w) y = Add(next_a, a)", 2),
    "read later": ("next_a = Add(a, x) p = MatMul(next_a, w) y = MatMul(a, p) next_b = Identity(b)", 1),
    "swapped": ("next_a = Identity(b) next_b = Add(a, x) y = MatMul(a, b)", None),
    "transposed and shifted": ("t = Concat<axis = 0>(b, x) next_b = Slice(t, one, five) "
                               "next_a = Transpose(a) y = Add(a, b)", None),
    "read last in a branch": ("next_a = MatMul(x, w) next_b = Add(b, x) s = ReduceSum(x) c = Cast<to = 9>(s) "
                              "y = If(c) <then_branch = t () => (p) { p = MatMul(next_a, a) }, "
                              "else_branch = e () => (q) { q = Neg(x) }>", 1),
    "read last in a loop": ("next_a = MatMul(x, w) next_b = Add(b, x) y = Loop(five, , next_a) <body = "
                            "l (int64 i, bool c, float[4,4] p) => (c, q) { m = MatMul(p, a) q = Tanh(m) }>", None),
    "also an output": ("y = Add(a, x) next_a = Identity(y) next_b = Identity(y)", None),
}  # fmt: skip


@pytest.mark.parametrize("name", UPDATES)
def test_fixed_states(name):
    text, copy_count = UPDATES[name]
    signature = "(float[4,4] x, float[4,4] a, float[4,4] b) => (y, next_a, next_b)"
    model = graph(f"{signature} {{ {text} }}", w=random_array([4, 4]), one=[1], five=[5])
    program = build(model, "--state", "next_*=*")
    zeros = dict.fromkeys("ab", np.zeros([4, 4], np.float32))
    check_stream(model, program, zeros, [{}] * 6)
    assert copy_count is None or program.generated.kernels.count("copy") == copy_count
    program.reset()
    check_stream(model, program, zeros, [{}])


def test_states_are_staged_one_at_a_time():
    layers = range(6)
    inputs, outputs = (", ".join(form.format(i) for i in layers) for form in ("float[32,32] s{}", "next_s{}"))
    text = " ".join(f"next_s{i} = MatMul(x{i}, s{i}) x{i + 1} = MatMul(s{i}, next_s{i})" for i in layers)
    model = graph(f"(float[32,32] x0, {inputs}) => (x6, {outputs}) {{ {text} }}")
    assert generate(model, "--state", "next_*=*", "--target", "portable").workspace_bytes < 5 * 32 * 32 * 4


def cache_model(text):
    return graph(f"(float[2,T,4] x, float[2,past,4] k) => (y, next_k) {{ {text} }}", w=random_array([4, 4]))


ATTENDING = cache_model(
    "new = MatMul(x, w) next_k = Concat<axis = 1>(k, new) t = Transpose<perm = [0, 2, 1]>(next_k) "
    "scores = MatMul(x, t) s = Softmax(scores) y = MatMul(s, next_k)"
)
GROWTH = ["--state", "next_k=k", "--dim", "T=1..3", "--dim", "past=0..7"]
CALLS, EMPTY = [{"T": 3}, {"T": 1}, {"T": 2}], {"k": np.zeros([2, 0, 4], np.float32)}


TURNED = cache_model(
    "a = Transpose<perm = [1, 0, 2]>(k) b = Transpose<perm = [1, 0, 2]>(x) c = Concat<axis = 0>(a, b) "
    "next_k = Transpose<perm = [1, 0, 2]>(c) y = MatMul(c, w)"
)


@pytest.mark.parametrize("model", [ATTENDING, TURNED], ids=["attention", "between transposes"])
def test_cache_is_appended_in_place_until_it_is_full(model):
    program = build(model, *GROWTH)
    assert not re.search(r"copy\w+\(in->state", program.source)
    check_stream(model, program, EMPTY, CALLS)
    assert program.status(random_inputs(model, T=2)) == FULL_STATUS
    assert program.status(random_inputs(model, T=1)) == 0


@pytest.mark.parametrize(
    "text",
    [
        "next_k = Concat<axis = 1>(x, k) y = Relu(next_k)",
        "n = Neg(k) next_k = Concat<axis = 1>(n, x) y = Relu(next_k)",
        "next_k = Concat<axis = 1>(k, x) m = Constant<value_int = 1>() c = CumSum(k, m) d = CumSum(next_k, m) "
        "y = Concat<axis = 1>(c, d)",
    ],
    ids=["prepended", "rewritten", "read by a kernel that needs it dense"],
)
def test_other_growth(text):
    check_stream(cache_model(text), build(cache_model(text), *GROWTH), EMPTY, CALLS)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--state", "next_k=k", "--dim", "past=4"], 1, "0..CAPACITY"),
        (["--state", "present*=k*", "--dim", "past=4"], 2, 'its outputs: "y", "next_k"'),
        (["--state", "next_k=kk", "--dim", "past=4"], 2, 'no input "kk"'),
        (["--state", "*=k", "--dim", "past=4"], 2, "already"),
    ],
)
def test_refusals(flags, status, message):
    assert message in refusal(ATTENDING, "--dim", "T=1", *flags, status=status)
