"""Shapes and ranks that come from the data, or from sizes that are chosen at run time."""

import numpy as np
import pytest

from tests.support import ERROR_SIZE, assert_agree, build, generate, graph, random_array, reference, refusal

CONSTANTS = {
    "zero": 0, "one": 1, "first": [0], "second": [1], "open": [-1], "go": True, "naught": 0.0, "half": 0.5,
    "unit": 1.0, "tenth": 0.1, "w": random_array([3, 2]),
}  # fmt: skip


def agree(text, flags, calls, opset=17, refused=(), **weights):
    """Each call lists the inputs: a tuple is the shape of random floats, and anything else the elements."""
    model = graph(text, opset, **{name: value for name, value in CONSTANTS.items() if name in text}, **weights)
    program = build(model, *flags.split(), "--verify-ir")

    def inputs_of(call):
        ports = zip(program.info.inputs, call)
        return {p.name: random_array(x) if isinstance(x, tuple) else np.array(x, p.dtype) for p, x in ports}

    for call in calls:
        assert_agree(program.run(inputs_of(call)), reference(model, inputs_of(call)))
    assert [program.status(inputs_of(call)) for call in refused] == [ERROR_SIZE] * len(refused)
    return program


REPEATS = """(float[n,2] x, int64[n] r) => (y, last) {
    count = Size(r) h = Shape(r) ones = ConstantOfShape<value = int64[1] {1}>(h)
    rows = SplitToSequence(x, ones) times = SplitToSequence(r, ones) empty = SequenceEmpty()
    s = Loop(count, go, empty) <body = b (int64 i, bool c, seq(float[?,?]) p) => (bool d, seq(float[?,?]) q) {
        d = Identity(c) row = SequenceAt(rows, i) k = SequenceAt(times, i) shape = Concat<axis = 0>(k, second)
        t = Expand(row, shape) q = SequenceInsert(p, t)
    }>
    y = ConcatFromSequence<axis = 0>(s)
    end = Sub(count, one) last = SequenceAt(s, end)
}"""


def test_a_loop_collects_elements_of_different_shapes():
    calls = [[(2, 2), [1, 2]], [(4, 2), [8, 0, 3, 1]], [(1, 2), [0]]]
    agree(REPEATS, "--dim n=1..4 --max-size 8", calls, refused=[[(2, 2), [1, 9]]])
    agree(REPEATS, "--dim n=4 --max-size 8", calls[1:2])
    agree(REPEATS, "--dim n=100 --max-size 3", [[(100, 2), np.arange(100) % 4]])


def test_branches_and_lists_hold_elements_of_different_shapes():
    text = """(float[n,2] x, float[3,2] z, int64 i) => (y, picked) {
        c = Greater(i, zero) s = SequenceConstruct(x, z)
        t = If(c) <then_branch = a () => (p) { p = SequenceInsert(s, x) },
                   else_branch = b () => (q) { q = Identity(s) }>
        y = ConcatFromSequence<axis = 0>(t) picked = SequenceAt(s, i)
    }"""
    agree(text, "--dim n=1..5", [[(5, 2), (3, 2), 1], [(1, 2), (3, 2), 0], [(2, 2), (3, 2), -1]])


def test_splits_of_any_lengths():
    text = """(float[2,n] x, int64[m] lengths, int64 chunk) => (y, head, part, tail) {
        s = SplitToSequence<axis = 1>(x, lengths) y = ConcatFromSequence<axis = 1>(s) head = SequenceAt(s, zero)
        minus = Neg(one) t = SplitToSequence<axis = 1>(x, chunk) part = SequenceAt(t, minus)
        two = Add(one, one) u = SplitToSequence<axis = 1>(x, two) tail = SequenceAt(u, minus)
    }"""
    calls = [[(2, 7), [2, 0, 5], 3], [(2, 1), [1], 4], [(2, 6), [0, 6], 2]]
    agree(text, "--dim n=1..7 --dim m=1..3", calls, refused=[[(2, 7), [2, 2], 3], [(2, 3), [4, -1], 3]])


def test_a_given_shape_may_hold_zero_and_minus_one():
    text = """(float[2,3] x, int64[2] s, int64[1] k) => (y, z) {
        y = Reshape(x, s) t = Concat<axis = 0>(k, open, second) z = Reshape(x, t)
    }"""
    calls = [[(2, 3), s, [k]] for s, k in [([-1, 2], 3), ([0, -1], 0), ([6, -1], 1), ([1, 6], 6), ([0, 0], 2)]]
    agree(text, "--max-size 6", calls, refused=[[(2, 3), s, [1]] for s in ([-1, -1], [-1, 4], [-2, -3])])


def test_negative_numbers_keep_their_meanings():
    text = """(float[1,4] x, int64[4] pads, int64[2] s, int64 k) => (padded, spread, counted) {
        padded = Pad(x, pads) counted = Range(zero, k, one)
        same = Equal(s, open) shape = Where(same, second, s) spread = Expand(x, shape)
    }"""
    agree(text, "--max-size 5", [[(1, 4), [0, -1, 1, 2], [3, -1], -2], [(1, 4), [2, 5, 0, -3], [-1, 4], 5]])


SQUEEZES = {
    "by_if": """s = Shape<end = 1>(x) c = Equal(s, second)
        t = If(c) <then_branch = a () => (p) { p = Squeeze(x, first) },
                   else_branch = b () => (q) { q = Identity(x) }>""",
    "without_axes": "t = Squeeze(x)",
}


@pytest.mark.parametrize("squeeze", SQUEEZES)
def test_a_rank_may_depend_on_a_size(squeeze):
    text = f"""(float[n,3] x) => (y, layer, sum, dims) {{ {SQUEEZES[squeeze]}
        y = Reshape(t, open)
        product = MatMul(t, w) r = Relu(product) shape = Shape(r) ones = ConstantOfShape(shape) u = Add(r, ones)
        layer = Flatten<axis = 0>(u) sum = Add(t, x) dims = Shape(t)
    }}"""
    agree(text, "--dim n=1..4", [[(n, 3)] for n in (1, 2, 4)])


def test_a_rank_may_depend_on_the_data():
    text = """(float[m] x, float[4,n] z) => (y) {
        c = Greater(x, naught) found = NonZero(c) places = Squeeze(found) rows = Gather(z, places) t = Squeeze(rows)
        y = Reshape(t, open)
    }"""
    calls = [[x, (4, n)] for x in ([1, -1, 1, 1], [-1, 1], [-1]) for n in (1, 3)]
    agree(text, "--dim n=1..3 --dim m=1..4", calls)


def test_an_output_has_one_rank_and_a_note_says_so():
    text = "(float[n,3] x) => (y) { t = Squeeze(x) y = Relu(t) }"
    program = agree(text, "--dim n=0..4", [[(2, 3)], [(0, 3)]], refused=[[(1, 3)]])
    assert "a run in which n is 1 gives a status" in program.generated.stderr


def test_ranges_of_any_numbers():
    text = """(float[n] x, int64[3] k, float[3] f) => (centres, tenths, spaced, falling, whole, real) {
        count = Size(x) length = Cast<to = 1>(count)
        centres = Range(half, length, unit) tenths = Range(naught, length, tenth)
        step = Div(unit, length) spaced = Range(naught, half, step)
        down = Neg(half) falling = Range(length, naught, down)
        a, b, c = Split(k) whole = Range(a, b, c)
        d, e, g = Split(f) real = Range(d, e, g)
    }"""
    calls = [[(3,), [-4, 5, 2], [0.5, -2, -0.75]], [(1,), [3, -9, -1], [1, 0, 1]], [(4,), [90, 93, 1], [-1, 1, 0.3]]]
    agree(text, "--dim n=1..4 --max-size 40", calls, refused=[[(1,), [0, 41, 1], [0, 1, 1]]])


def test_pixel_centres_need_no_bound():
    text = "(float[n] x) => (y) { k = Size(x) f = Cast<to = 1>(k) y = Range(half, f, unit) }"
    agree(text, "--dim n=1..4", [[(3,)]])


@pytest.mark.parametrize(
    ("opset", "resize"),
    [
        (9, 'Upsample<mode = "nearest">(x, k)'),
        (10, 'Resize<mode = "nearest">(x, k)'),
        (10, 'Resize<mode = "linear">(x, k)'),
        (13, 'Resize<mode = "cubic">(x, "", k)'),
    ],
)
def test_scales_from_a_shape(opset, resize):
    text = f"(float[1,2,h,n] x) => (y) {{ s = Shape(x) f = Cast<to = 1>(s) k = Div(size, f) y = {resize} }}"
    calls = [[(1, 2, h, n)] for h, n in [(1, 4), (7, 3), (8, 7)] + [(41, 9), (47, 30)] * (opset > 9)]
    agree(text, "--dim h=1..50 --dim n=1..30", calls, opset, size=[1.0, 2.0, 8.0, 7.0])


def test_scales_from_the_data():
    text = '(float[1,2,5,6] x, float[2] k) => (y) { y = Resize<mode = "linear", axes = [3, 2]>(x, "", k) }'
    calls = [[(1, 2, 5, 6), k] for k in ([1.7, 0.5], [1.1, 2])]
    agree(text, "--max-size 10", calls, 18, refused=[[(1, 2, 5, 6), k] for k in ([2, 1], [-1, 1])])


@pytest.mark.parametrize("node", ['Resize(x, "", k)', "Range(naught, k, unit)"])
def test_a_refusal_names_only_what_helps(node):
    model = graph(f"(float[4] x, float[1] k) => (y) {{ y = {node} }}", naught=0.0, unit=1.0)
    message = refusal(model)
    assert "--const k=VALUE" in message and "--max-size N" in message
    generate(model, "--max-size", "9")


def test_no_flag_is_advised_that_cannot_help():
    model = graph("(float[n,1] x, int64[1] k) => (y) { y = ReduceSum(x, k) }")
    assert "--max-size" not in refusal(model, "--dim", "n=1..3")
    model = graph("(float[n] x, int64[m] k) => (y) { y = Reshape(x, k) }")
    assert "--max-size" not in refusal(model, "--dim", "n=1..3", "--dim", "m=1..3", "--max-size", "3")
