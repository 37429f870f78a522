"""Reductions, softmax, norms, attention and recurrent cells: at the edges of their tiles, on every target."""

import re
from itertools import cycle

import numpy as np
import pytest

from tests.support import (
    EVERY_TARGET,
    NATIVE,
    SANITIZED,
    Case,
    Dealer,
    assert_agree,
    build,
    check,
    graph,
    random_array,
    random_inputs,
    reference,
)
from tests.support.batch import merge

EDGES = (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 65, 130)
REDUCTIONS = ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd")
ROUNDS = [
    pytest.param(NATIVE, 0, id="native"),
    *(pytest.param(each, seed, id=str(each), marks=pytest.mark.wide) for seed, each in enumerate(EVERY_TARGET, 1)),
]


def tensor(name, shape, dtype="float"):
    return f"{dtype}[{','.join(map(str, shape))}] {name}"


def case(inputs, body, outputs="y", opset=23, **weights):
    text = f"({', '.join(inputs)}) => ({outputs}) {{ {body} }}"
    return Case(text, graph(text, opset, **weights))


def check_kernel(kernel, cases, toolchain, *flags, sizes=({},)):
    """Builds the cases as one model, in which each must have reached the kernel, and runs it at each set of sizes."""
    model, _ = merge(cases)
    program = build(model, *flags, toolchain=toolchain)
    assert len(re.findall(rf'NET_STEP\(\d+, "{kernel}', program.source)) >= len(cases)
    for given in sizes:
        inputs = random_inputs(model, **given)
        actual, expected = program.run(inputs), reference(model, inputs)
        for name in expected:
            try:
                assert_agree({name: actual[name]}, {name: expected[name]})
            except AssertionError as error:
                raise AssertionError(f"{cases[int(name[1:].partition('_')[0])].name} at {given}") from error


def random_shape(chance):
    shape = [chance.choice(EDGES[1:]), chance.choice(EDGES), *chance.choices((1, 2, 3), k=chance.randrange(3))]
    return chance.sample(shape, len(shape))


def viewed(chance, shape):
    """An input, and the text that makes from it an x of this shape: as it is, or transposed."""
    order = chance.sample(range(len(shape)), len(shape)) if chance.random() < 0.4 else list(range(len(shape)))
    stored = [shape[order.index(axis)] for axis in range(len(shape))]
    return tensor("a", stored), f"x = Transpose<perm={order}>(a)"


def with_epilogue(chance, source, body, shape, **weights):
    """A case whose body makes t, which is then given out as it is, or with a side that is broadcast on some axes."""
    side = [extent if chance.random() < 0.6 else 1 for extent in shape]
    if chance.random() < 0.5 or not shape:
        return case([source], f"{body} y = Identity(t)", **weights)
    return case([source, tensor("side", side)], f"{body} u = Sub(side, t) y = Tanh(u)", **weights)


def reduction_case(chance, op):
    shape, keep = random_shape(chance), chance.randrange(2)
    axes = sorted({shape.index(max(shape)) if chance.random() < 0.5 else chance.randrange(len(shape)) for _ in "ab"})
    if all(shape[axis] == 1 for axis in axes):
        axes = [shape.index(max(shape))]
    result = [1 if axis in axes else extent for axis, extent in enumerate(shape) if keep or axis not in axes]
    source, view = viewed(chance, shape)
    near_one = "x1 = Mul(x, small) x2 = Add(x1, one)" if op == "ReduceProd" else "x2 = Identity(x)"
    body = f"{view} {near_one} t = {op}<keepdims={keep}>(x2, axes)"
    return with_epilogue(chance, source, body, result, axes=axes, small=0.1, one=1.0)


@pytest.mark.parametrize(("toolchain", "seed"), ROUNDS)
def test_reductions(toolchain, seed):
    chance = Dealer(seed)
    check_kernel("reduce", [reduction_case(chance, op) for op in REDUCTIONS * 8], toolchain)


def softmax_case(chance, op):
    shape = random_shape(chance)
    axis = chance.choice([axis for axis, extent in enumerate(shape) if extent > 1])
    source, view = viewed(chance, shape)
    return with_epilogue(chance, source, f"{view} t = {op}<axis={axis}>(x)", shape)


@pytest.mark.parametrize(("toolchain", "seed"), ROUNDS)
def test_softmax(toolchain, seed):
    chance = Dealer(seed)
    check_kernel("softmax", [softmax_case(chance, op) for op in ("Softmax", "Softmax", "LogSoftmax") * 6], toolchain)


def norm_case(chance, op, operands):
    shape = random_shape(chance)
    axis = chance.choice([axis for axis in range(len(shape)) if np.prod(shape[axis:]) > 1])
    source, view = viewed(chance, shape)
    weights = {name: random_array(shape[axis:], seed=name) for name in operands}
    body = f"{view} t = {op}<axis={axis}, epsilon=0.01>(x, {', '.join(operands)})"
    return with_epilogue(chance, source, body, shape, **weights)


@pytest.mark.parametrize(("toolchain", "seed"), ROUNDS)
def test_norms(toolchain, seed):
    chance = Dealer(seed)
    forms = [("LayerNormalization", "sb"), ("LayerNormalization", "s"), ("RMSNormalization", "s")]
    check_kernel("norm", [norm_case(chance, *form) for form in forms * 5], toolchain)


@pytest.mark.parametrize(("toolchain", "seed"), ROUNDS)
def test_rows_of_sizes_chosen_at_run_time(toolchain, seed):
    x = [tensor("x", ["M", 3, "N"])]
    reductions = [
        case(x, f"y = {op}(x, axes)", axes=axes) for op in ("ReduceMean", "ReduceMax") for axes in ([0], [2], [0, 2])
    ]
    softmaxes = [case(x, f"y = Softmax<axis={axis}>(x)") for axis in (0, 2)]
    norms = [case([*x, tensor("s", ["N"])], "y = LayerNormalization(x, s, s)")]
    sizes = [{"M": m, "N": n} for m, n in zip(Dealer(seed).sample(EDGES, len(EDGES)), EDGES)]
    flags = "--dim", "M=1..130", "--dim", "N=1..130"
    check_kernel("(?:reduce|softmax|norm)", reductions + softmaxes + norms, toolchain, *flags, sizes=sizes)


@pytest.mark.parametrize("dtype", ["double", "int32", "int64"])
def test_reductions_of_other_types(dtype):
    x = [tensor("x", [5, 11], dtype)]
    check_kernel("reduce", [case(x, f"y = {op}(x, axes)", axes=[at]) for op in REDUCTIONS for at in (0, 1)], NATIVE)


def test_empty_rows_give_the_identity():
    body = " ".join(f"{op.lower()} = {op}(x, axes)" for op in REDUCTIONS)
    model = graph(f"(float[2,N] x) => (reducesum, reduceprod, reducemax, reducemin) {{ {body} }}", axes=[1])
    outputs = build(model, "--dim", "N=0..9").run({"x": np.zeros((2, 0), np.float32)})
    assert [value.tolist() for value in outputs.values()] == [[[each]] * 2 for each in (0, 1, -np.inf, np.inf)]


@pytest.mark.parametrize("shape", [(1 << 20, 8), (8, 1 << 20)], ids=["across", "along"])
def test_a_long_sum_keeps_its_low_bits(shape):
    model = graph(f"({tensor('x', shape)}) => (y) {{ y = ReduceMean(x, axes) }}", axes=[shape.index(1 << 20)])
    np.testing.assert_allclose(build(model).run({"x": np.full(shape, 0.7, np.float32)})["y"], 0.7, rtol=3e-5)


def test_a_nan_spoils_its_own_row_alone():
    model = graph(
        "(float[19,19] x) => (a, b, c) { a = ReduceMax(x, i) b = ReduceMin(x, j) c = Softmax(x) }", i=[1], j=[0]
    )
    x = random_array([19, 19])
    x[[0, 9, 18], [0, 9, 18]] = np.nan
    outputs = build(model).run({"x": x})
    np.testing.assert_array_equal(outputs["a"], x.max(1, keepdims=True))
    np.testing.assert_array_equal(outputs["b"], x.min(0, keepdims=True))
    np.testing.assert_allclose(outputs["c"], np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)


def test_large_values_neither_overflow_nor_cancel():
    model = graph(
        "(float[3,40] x) => (a, b) { a = Softmax(x) b = LayerNormalization(x, s) }", s=np.ones(40, np.float32)
    )
    x = (np.arange(120).reshape(3, 40) % 8 + np.array([[30000], [-30000], [0]])).astype(np.float32)
    for value in check(model, inputs={"x": x[[2, 2, 2]]}).run({"x": x}).values():
        np.testing.assert_allclose(value[:2], value[[2, 2]], rtol=1e-5)


def attention_case(queries, keys, depth, value_depth, mask=None, heads=2, transposed_keys=False):
    """Attention as exporters spell it. `mask` is its shape."""
    inputs = [
        tensor("q", [2, heads, queries, depth]),
        tensor("k", [2, heads, depth, keys] if transposed_keys else [2, keys, heads, depth]),
        tensor("v", [2, heads, keys, value_depth]),
        *([tensor("mask", mask)] if mask else []),
    ]
    body = (
        f"kt = {'Identity' if transposed_keys else 'Transpose<perm=[0,2,3,1]>'}(k) s = MatMul(q, kt) t = Mul(s, scale) "
        f"u = {'Add(t, mask)' if mask else 'Identity(t)'} p = Softmax(u) y = MatMul(p, v)"
    )
    return case(inputs, body, scale=0.7)


@pytest.mark.parametrize(("toolchain", "seed"), ROUNDS)
def test_attention(toolchain, seed):
    chance, cases = Dealer(seed), []
    for queries in (1, 2, 6, 7, 12, 17, 53):
        keys, depth, value_depth = (chance.choice(EDGES[1:-1]) for _ in range(3))
        mask = chance.choice([None, [2, 1, 1, keys], [queries, keys], [2, 2, queries, keys]])
        cases.append(attention_case(queries, keys, depth, value_depth, mask, transposed_keys=chance.random() < 0.3))
    check_kernel("attention", cases, toolchain)


@pytest.mark.parametrize(("toolchain", "seed"), ROUNDS)
def test_attention_of_sizes_chosen_at_run_time(toolchain, seed):
    sizes = [{"M": m, "N": n} for m, n in zip(Dealer(seed).sample(EDGES, len(EDGES)), EDGES)]
    cases = [attention_case("M", "N", 12, 20, ["M", "N"])]
    check_kernel("attention", cases, toolchain, "--dim", "M=1..130", "--dim", "N=1..130", sizes=sizes)


@pytest.mark.parametrize("queries", [7, 32, 53])
def test_attention_with_a_long_epilogue(queries):
    inputs = [tensor("q", [1, 2, queries, 16]), *(tensor(name, [1, 2, 20, 16]) for name in "kv")]
    body = "a = Attention(q, k, v, m) t = Tanh(a) e = Erf(t) y = Mul(e, q)"
    check_kernel("attention", [case([*inputs, tensor("m", [queries, 20])], body)], NATIVE)


def recurrent_case(op, steps, batch, size, direction="forward", attributes="", has_state=True):
    gates, directions = {"RNN": 1, "GRU": 3, "LSTM": 4}[op], 1 + (direction == "bidirectional")
    states = ["h", "c"] if op == "LSTM" else ["h"]
    inputs = [
        tensor("x", [steps, batch, 3]),
        *(tensor(name, [directions, batch, size]) for name in states if has_state),
    ]
    outputs = ", ".join(["y", *(f"last_{name}" for name in states)])
    shapes = {"w": [gates * size, 3], "r": [gates * size, size], "b": [2 * gates * size]}
    weights = {name: random_array([directions, *shape], low=-0.4, high=0.4) for name, shape in shapes.items()}
    operands = ", ".join(["x, w, r, b", *(['""', *states] if has_state else [])])
    node = f'{op}<hidden_size={size}, direction="{direction}"{attributes}>({operands})'
    return case(inputs, f"{outputs} = {node}", outputs, opset=21, **weights)


CELLS = [("RNN", ""), ("GRU", ""), ("GRU", ", linear_before_reset=1"), ("LSTM", "")]


@pytest.mark.parametrize(("toolchain", "seed"), ROUNDS)
def test_recurrent_cells(toolchain, seed):
    chance, cases = Dealer(seed), []
    for (op, attributes), direction in zip(CELLS * 2, cycle(("forward", "reverse", "bidirectional"))):
        batch, size = chance.choice((1, 1, 2, 6, 7, 13)), chance.choice(EDGES[:-2])
        cases.append(recurrent_case(op, chance.choice((1, 3)), batch, size, direction, attributes, len(cases) < 4))
    check_kernel("recurrent", cases, toolchain, "--choose", "algorithm=direct")


@pytest.mark.parametrize("toolchain", [pytest.param(each, marks=pytest.mark.wide) for each in EVERY_TARGET], ids=str)
def test_small_cells_of_one_sequence(toolchain):
    chance = Dealer(f"cells {toolchain}")
    cells = [cell for cell in CELLS if cell != ("GRU", "")]
    cases = [recurrent_case(op, 66, 1, chance.choice((1, 7, 20, 33)), "forward", given) for op, given in cells]
    check_kernel("layer", cases, toolchain)


@pytest.mark.parametrize(("op", "attributes"), CELLS[1::2])
def test_recurrent_cells_of_sizes_chosen_at_run_time(op, attributes):
    sizes = [{"M": 1 + batch % 4, "N": batch} for batch in (1, 2, 5, 6, 7, 12, 15)]
    cases = [recurrent_case(op, "M", "N", 19, "reverse", attributes)]
    check_kernel("recurrent", cases, NATIVE, "--dim", "M=1..4", "--dim", "N=1..15", sizes=sizes)


def test_double_precision_rows():
    x, scale = [tensor("x", [5, 11], "double")], random_array([11], "float64")
    cases = [
        case(x, "y = Softmax<axis=0>(x)"),
        case(x, "y = LogSoftmax(x)"),
        case(x, "y = LayerNormalization(x, s)", s=scale),
    ]
    check_kernel("(?:softmax|norm)", cases, NATIVE)


def test_l2_normalisation():
    body = "n = ReduceL2(x, axes) m = Max(n, least) y = Div(x, m)"
    check_kernel("norm", [case([tensor("x", [3, n])], body, axes=[1], least=1e-6) for n in (2, 37)], NATIVE)


def test_attention_with_shared_key_heads_and_a_row_that_is_masked_out():
    inputs = [tensor("q", [1, 6, 7, 8]), tensor("k", [1, 2, 19, 8]), tensor("v", [1, 2, 19, 8]), tensor("m", [7, 19])]
    body = """kk = Unsqueeze(k, two) ke = Expand(kk, wide) kr = Reshape(ke, flat) kt = Transpose<perm=[0,1,3,2]>(kr)
        vv = Unsqueeze(v, two) ve = Expand(vv, wide) vr = Reshape(ve, flat)
        s = MatMul(q, kt) t = Add(s, m) p = Softmax(t) bad = IsNaN(p) safe = Where(bad, zero, p) y = MatMul(safe, vr)"""
    model = case(inputs, body, two=[2], wide=[1, 2, 3, 19, 8], flat=[1, 6, 19, 8], zero=0.0).model
    mask = np.triu(np.full((7, 19), -np.inf, np.float32))
    assert re.search(r'NET_STEP\(\d+, "attention', check(model, inputs={"m": mask}).source)


@pytest.mark.wide
@pytest.mark.parametrize("toolchain", [NATIVE, SANITIZED, NATIVE.but("-O3", "-ffast-math")], ids=str)
def test_every_thread_count_gives_the_same_bits(toolchain):
    x = [tensor("x", [37, 70, 90])]
    model, _ = merge(
        [
            *(case(x, "y = ReduceMean(x, axes)", axes=[axis]) for axis in (0, 2)),
            case(x, "y = Softmax<axis=1>(x)"),
            case(x, "y = LayerNormalization(x, s)", s=random_array([90])),
            attention_case(113, 45, 16, 16, [113, 45], heads=1),
            recurrent_case("GRU", 3, 15, 41),
            recurrent_case("LSTM", 3, 15, 41, has_state=False),
        ]
    )
    program, inputs = check(model, "--threads", "3", toolchain=toolchain), random_inputs(model)
    assert program.source.count("net_share(in") >= 7
    expected = program.run(inputs)
    for program.threads in (0, 2):
        for name, value in program.run(inputs).items():
            np.testing.assert_array_equal(value, expected[name])
