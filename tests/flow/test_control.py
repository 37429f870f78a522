"""If, Loop, Scan, sequences, optionals and functions, from the model to the generated code."""

import numpy as np
import onnx
import pytest

from tests.support import (
    ERROR_SIZE,
    ERROR_VALUE,
    Case,
    assert_agree,
    build,
    check,
    check_all,
    generate,
    graph,
    random_array,
    random_inputs,
    reference,
    refusal,
)

CONSTANTS = {
    "zero": 0, "one": 1, "two": 2, "three": 3, "five": 5, "endless": 2**63 - 1, "yes": True,
    "first": [0], "second": [1], "last": [-1], "half": 0.5, "limit": 20.0, "w": random_array([4, 4]),
}  # fmt: skip


def model(text, opset=21):
    """Each name in CONSTANTS that the text mentions is an initializer."""
    words = set(text.translate(str.maketrans("(),", "   ")).split())
    return graph(text, opset, **{name: value for name, value in CONSTANTS.items() if name in words})


def choice(then_nodes, else_nodes):
    return f"y = If(c) <then_branch = a () => (p) {{ {then_nodes} }}, else_branch = b () => (q) {{ {else_nodes} }}>"


def body(carried, results, nodes):
    """A Loop's body, in which `i` is the iteration and `go` the condition."""
    return f"<body = step (int64 i, bool go{carried}) => ({results}) {{ {nodes} }}>"


def resolved(source, *flags):
    return generate(source, "--dump", "resolve", *flags).stdout


BRANCHES = {
    "same shapes": choice("p = Relu(x)", "q = MatMul(x, w)"),
    "other shapes": choice("p = Concat<axis = 1>(x, x)", "q = Slice(x, second, last)"),
    "outer value and constant": choice("p = Identity(x)", "q = Identity(w)"),
    "size from data": choice("m = Greater(x, half) p = NonZero(m)", "q = Cast<to = 7>(x)"),
    "nested": choice("n = Not(c) " + choice("p1 = Neg(x)", "q1 = Abs(x)").replace("y =", "p =").replace("(p)", "(p1)")
                     .replace("(q)", "(q1)").replace("If(c)", "If(n)"), "q = Exp(x)"),
    "result read later": choice("p = Concat<axis = 0>(x, x)", "q = Neg(x)").replace("y =", "t =")
    + " u = MatMul(t, w) y = Concat<axis = 0>(x, u, t)",
    "sequences of other lengths": choice("p = SequenceConstruct(x, x)", "n = Neg(x) q = SequenceConstruct(n)")
    .replace("y =", "s =") + " y = ConcatFromSequence<axis = 1>(s)",
}  # fmt: skip


@pytest.mark.parametrize("condition", [False, True])
def test_branches(condition):
    inputs = {"c": np.array(condition)}
    check_all(
        Case(name, model(f"(bool c, float[3,4] x) => (y) {{ {text} }}"), inputs) for name, text in BRANCHES.items()
    )


UNTYPABLE = model(f"(bool c, float[3,4] x) => (y) {{ {choice('p = Relu(x)', 'q = MatMul(x, x)')} }}")


def test_branch_that_cannot_be_typed_gives_a_status():
    program, x = build(UNTYPABLE), random_array([3, 4])
    assert "else branch" in program.generated.stderr
    assert_agree(program.run({"c": np.array(True), "x": x}), {"y": np.maximum(x, 0)})
    assert program.status({"c": np.array(False), "x": x}) == ERROR_SIZE


def test_constant_condition_leaves_no_branch():
    assert "If" not in resolved(UNTYPABLE, "--const", "c=1")
    assert "MatMul" in refusal(UNTYPABLE, "--const", "c=0")


def test_branches_of_other_ranks_are_refused():
    text = choice("p = Relu(x)", "q = Unsqueeze(x, first)")
    assert "ranks must agree" in refusal(model(f"(bool c, float[3,4] x) => (y) {{ {text} }}"))


COLLECT = body(", float[3,4] h", "go, next, next2", "next = MatMul(h, w) next2 = Tanh(next)")
GROW = body(", float[?,4] h", "go, next", "row = Slice(h, last, ends) n = Tanh(row) next = Concat<axis = 0>(h, n)")
APPEND = body(", seq(float) s", "go, next", "row = Gather(x, i) next = SequenceInsert(s, row)")
ROLLED = {
    "carried and scanned": f"y, z = Loop(five, yes, x) {COLLECT}",
    "one iteration": f"y, z = Loop(one, yes, x) {COLLECT}",
    "swapped": "y, z = Loop(three, yes, x, w) "
    + body(", float[3,4] a, float[4,4] b", "go, a2, b2", "a2 = MatMul(a, b) b2 = Transpose(b)"),
    "rotated": "n = Neg(x) y, z = Loop(three, yes, x, n) "
    + body(", float[3,4] a, float[3,4] b", "go, a2, b2", "a2 = Identity(b) b2 = Identity(a)"),
    "counter in the condition": "z, y = Loop(endless, yes, zero) "
    + body(", int64 k", "more, k2, row", "row = Gather(x, k) k2 = Add(k, one) more = Less(k2, three)"),
    "counter as a number": "y, z = Loop(five, yes, x) "
    + body(", float[3,4] h", "go, next, f", "f = Cast<to = 1>(i) next = Add(h, f)"),
    "slice by the counter": "z = Neg(x) y = Loop(three, yes) "
    + body("", "go, p", "a = Unsqueeze(i, first) b = Add(a, second) r = Slice(z, a, b) p = MatMul(r, w)"),
    "condition from data": "a = Abs(x) y, z = Loop(five, yes, a) "
    + body(", float[3,4] h", "more, next, sum",
           "next = Add(h, h) sum = ReduceSum<keepdims = 0>(next) more = Less(sum, limit)"),
    "no trip count": 'a = Abs(x) z = Neg(a) y = Loop("", yes, a) '
    + body(", float[3,4] h", "more, next",
           "next = Add(h, h) sum = ReduceSum<keepdims = 0>(next) more = Less(sum, limit)"),
    "growing": f"ends = Constant<value_ints = [99]>() z = Neg(x) y = Loop(five, yes, x) {GROW}",
    "appended": f"e = SequenceEmpty() t = Loop(three, yes, e) {APPEND} "
    "y = ConcatFromSequence<axis = 1, new_axis = 1>(t) z = SequenceLength(t)",
    "nested": "y, z = Loop(two, yes, x) <body = outer (int64 j, bool on, float[3,4] g) => (on, g2, rows) { "
    f"g2, rows = Loop(three, yes, g) {COLLECT} }}>",
}  # fmt: skip
UNROLLED = {
    "doubling": "z = Neg(x) y = Loop(three, yes, x) "
    + body(", float[?,4] h", "go, next", "next = Concat<axis = 0>(h, h)"),
    "doubling until data says": "z = Abs(x) y = Loop(three, yes, z) "
    + body(", float[?,4] h", "more, next",
           "next = Concat<axis = 0>(h, h) sum = ReduceSum<keepdims = 0>(next) more = Less(sum, limit)"),
    "sequence that is read": "e = SequenceConstruct(x) t = Loop(three, yes, e) "
    + body(", seq(float[3,4]) s", "go, next",
           "top = SequenceAt(s, i) p = MatMul(top, w) next = SequenceInsert(s, p, zero)")
    + " y = ConcatFromSequence<axis = 0>(t) z = SequenceLength(t)",
}  # fmt: skip


def loop_model(text):
    return model(f"(float[3,4] x) => (y, z) {{ {text} }}")


@pytest.mark.parametrize("flags", [[], ["--no-rules"]])
def test_loops(flags):
    check_all((Case(name, loop_model(text)) for name, text in (ROLLED | UNROLLED).items()), *flags)


def test_loops_are_unrolled_only_where_they_must_be():
    stays = [name for name, text in (ROLLED | UNROLLED).items() if "= Loop(" in resolved(loop_model(text))]
    assert stays == list(ROLLED)


def test_row_products_and_invariant_nodes_leave_the_loop():
    nodes = "row = Gather(x, i) v = Exp(u) p = MatMul(row, v) s = Add(p, h) next = Tanh(s)"
    source = model(
        "(float[5,2,4] x, float[4,4] u, float[2,4] h0) => (y) "
        f"{{ y = Loop(five, yes, h0) {body(', float[2,4] h', 'go, next', nodes)} }}"
    )
    before, _, inside = check(source, "--dump", "hoist").generated.stdout.partition("= Loop(")
    assert "Exp(" in before and "MatMul(" in before and "MatMul(" not in inside


TRIPS_FROM_INPUT = model(f"(int64 n, bool c, float[3,4] x) => (y, z) {{ y, z = Loop(n, c, x) {COLLECT} }}")


def test_trip_count_from_an_input():
    assert "--max-iterations" in refusal(TRIPS_FROM_INPUT)
    program = build(TRIPS_FROM_INPUT, "--max-iterations", "4")
    for trips, condition in [(4, True), (1, True), (0, True), (-1, True), (9, False)]:
        inputs = random_inputs(TRIPS_FROM_INPUT, given={"n": np.array(trips), "c": np.array(condition)})
        actual, expected = program.run(inputs), reference(TRIPS_FROM_INPUT, inputs)
        assert_agree(actual, expected | {"z": expected["z"].reshape(-1, 3, 4)})
    assert program.status(inputs | {"c": np.array(True), "n": np.array(5)}) == ERROR_SIZE


STEP = "<body = step (float[2,4] h, float[2,4] r) => (h2, out) { p = MatMul(r, w) h2 = Add(h, p) out = Tanh(h2) }"


@pytest.mark.parametrize(
    "text",
    [
        f"y, z = Scan(h0, x) {STEP}, num_scan_inputs = 1>",
        f"t = Transpose<perm = [1, 0, 2]>(x) y, z = Scan(h0, t) {STEP}, num_scan_inputs = 1, scan_input_axes = [1], "
        "scan_input_directions = [1], scan_output_axes = [-1], scan_output_directions = [1]>",
        "s = SplitToSequence<keepdims = 0>(x) t = SequenceMap(s, h0) "
        "<body = f (float[2,4] r, float[2,4] h) => (float[2,4] o) { o = Mul(r, h) }> "
        "y = ConcatFromSequence<axis = 1>(t) k = Neg(one) z = SequenceAt(t, k)",
        "shape = Shape(x) n = Gather(shape, zero) e = SequenceConstruct(h0) "
        f"t = Loop(n, yes, e) {APPEND} y = ConcatFromSequence<axis = 0>(t) z = SequenceLength(t)",
    ],
    ids=["scan", "scan with axes and directions", "map", "append"],
)
def test_length_chosen_at_run_time(text):
    source = model(f"(float[T,2,4] x, float[2,4] h0) => (y, z) {{ {text} }}")
    program = build(source, "--dim", "T=1..9")
    for length in (1, 4, 9):
        inputs = random_inputs(source, T=length)
        assert_agree(program.run(inputs), reference(source, inputs))


def test_scan_at_opset_8():
    source = graph(
        f"(float[2,2,4] h0, float[2,3,2,4] x) => (y, z) {{ y, z = Scan(lengths, h0, x) {STEP}, num_scan_inputs = 1, "
        "directions = [1]> }",
        opset=8, w=CONSTANTS["w"], lengths=[3, 2],
    )  # fmt: skip
    check(source)


SEQUENCES = {
    "insert and erase": "n = Neg(x) s = SequenceConstruct(x, w) t = SequenceInsert(s, n, one) "
    "u = SequenceErase(t, zero) y = ConcatFromSequence<axis = 0>(u)",
    "uneven chunks": "s = SplitToSequence<axis = 1>(x, three) t = SequenceErase(s, zero) "
    "y = ConcatFromSequence<axis = 0>(t)",
    "listed lengths": "l = Constant<value_ints = [1, 3]>() s = SplitToSequence<axis = -1>(x, l) y = SequenceAt(s, one)",
    "position from data": "s = SplitToSequence(x) m = ReduceMax<keepdims = 0>(x) k = Cast<to = 7>(m) "
    "y = SequenceAt(s, k)",
    "map over other shapes": "s = SequenceConstruct(x, w) t = SequenceMap(s) "
    "<body = f (float[?,4] r) => (float[?,4] o) { o = Exp(r) }> y = ConcatFromSequence<axis = 0>(t)",
    "optional": "o = Optional(x) y = OptionalGetElement(o)",
    "empty optional": "o = Optional<type = float[3,4]>() y = OptionalHasElement(o)",
}  # fmt: skip


def test_sequences_and_optionals():
    check_all(Case(name, model(f"(float[3,4] x) => (y) {{ {text} }}")) for name, text in SEQUENCES.items())


def test_optional_that_may_be_empty():
    text = choice("p = Optional(x)", "q = Optional<type = float[3,4]>()").replace("y =", "o =")
    program = build(model(f"(bool c, float[3,4] x) => (y) {{ {text} y = OptionalGetElement(o) }}"))
    x = random_array([3, 4])
    assert_agree(program.run({"c": np.array(True), "x": x}), {"y": x})
    assert program.status({"c": np.array(False), "x": x}) == ERROR_VALUE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s = SequenceConstruct(x) y = Relu(s)", "is given a sequence"),
        ("s = SequenceConstruct(x) y = SequenceAt(s, one)", "outside a sequence of 1"),
        ("y = Loop(five, yes, x) " + body("", "go", ""), "has 2 inputs, but is given 3"),
        ("y = If(x) <then_branch = a () => (x) {}, else_branch = b () => (x) {}>", "single bool"),
    ],
)
def test_refusals(text, message):
    assert message in refusal(model(f"(float[3,4] x) => (y) {{ {text} }}"))


def with_functions(text, *functions):
    source = graph(f"(float[3,4] x) => (y) {{ {text} }}", domains={"local": 1})
    header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    source.functions.extend(onnx.parser.parse_function(f"{header} {function}") for function in functions)
    return source


def test_functions_pass_attributes_on():
    check(
        with_functions(
            "a = local.Outer<slope = 0.5>(x) b = local.Inner(a) y = local.Outer(b)",
            "Inner <k> (v) => (r) { r = LeakyRelu<alpha: float = @k>(v) }",
            "Outer <slope: float = 3.0> (v) => (r) { t = local.Inner<k: float = @slope>(v) r = Sub(t, v) }",
        )
    )


def test_function_that_calls_itself_is_refused():
    assert "nest more than" in refusal(with_functions("y = local.F(x)", "F (v) => (r) { r = local.F(v) }"))


def test_functions_that_expand_without_end_are_refused():
    levels = [f"F{i} (v) => (r) {{ t = local.F{i + 1}(v) r = local.F{i + 1}(t) }}" for i in range(40)]
    source = with_functions("y = local.F0(x)", *levels, "F40 (v) => (r) { r = Identity(v) }")
    assert "adds more than" in refusal(source)


def test_unknown_operators_are_listed_together():
    message = refusal(
        with_functions(
            "a = Frobnicate(x) b = Frobnicate(a) c = local.F(b) unused = Unheard(x) y = aotc.Forest(c)",
            "F (v) => (r) { r = StringSplit(v) }",
        )
    )
    assert "3 unsupported operators" in message and "Unheard" not in message
    assert "Frobnicate (opset 21): 2 nodes" in message and "it makes new strings" in message
    assert "docs/rules.md" in message
