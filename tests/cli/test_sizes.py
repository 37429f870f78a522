"""--shape, --dim and --const."""

import shlex

import numpy as np
import pytest

from tests.support import assert_agree, build, check, generate, graph, random_array, random_inputs, refusal


def with_dim_names(model, **names):
    """ONNX's text syntax takes only identifiers as the names of dimensions."""
    for value in model.graph.input:
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param in names:
                dim.dim_param = names[dim.dim_param]
    return model


IMAGE = graph("(float[batch,3,height,width] x) => (y) { y = Relu(x) }")
PAIR = graph("(float[batch,length] a, float[batch,length] b) => (y) { y = Add(a, b) }")
CACHE = with_dim_names(
    graph(
        """(float[1,total] mask, float[1,past] cache, float[1,1] token) => (y) {
        all = Concat<axis=1>(cache, token)
        y = Mul(all, mask)
    }"""
    ),
    total="past + 1",
)


def test_unsized_dimensions_come_with_their_flags():
    assert refusal(IMAGE).endswith(
        'aotc: error: model.onnx: input "x" has no size for dimensions 2 and 3 (height, width)\n'
        "  fix them:        --shape x=1,3,HEIGHT,WIDTH\n"
        "  or give ranges:  --shape x=1,3,MIN..MAX,MIN..MAX\n"
    )
    assert "fix them:        --dim length=LENGTH\n" in refusal(PAIR)
    assert "fix them:        --dim past=PAST\n" in refusal(CACHE)
    assert 'input "x" has no shape' in refusal(graph("(float[] x) => (y) { y = Relu(x) }"))


def test_the_printed_flags_can_be_pasted():
    model = graph("""(float[1,?] "it's=x", float[1,n] b) => (y) { y = Add("it's=x", b) }""")
    flags = refusal(with_dim_names(model, n="n n")).split("give ranges:")[1].replace("MIN..MAX", "2..5")
    header = generate(model, *shlex.split(flags)).header
    assert "int64_t it_s_x_dim1;" in header and "int64_t n_n;" in header


def test_a_leading_dimension_becomes_one_wherever_it_appears():
    generated = generate(graph("(float[n,2] a, float[2,n] b) => (y) { y = MatMul(a, b) }"))
    assert 'note: dimension "n" has no size, and becomes 1' in generated.stderr
    assert '"b": float32[2, 1]' in generated.header


@pytest.mark.parametrize(
    "model, flags, expected",
    [
        (PAIR, "--shape a=2,5", '"b": float32[2, 5]'),
        (PAIR, "--shape a=2,1..5", '"b": float32[2, length]'),
        (PAIR, "--shape a=2,5 --shape b=1,5", '"b": float32[1, 5]'),
        (PAIR, "--dim length=tokens:0..8/2", '"b": float32[1, tokens]'),
        (IMAGE, "--shape x=1,3,side:2..8,side:2..8", "[1, 3, side, side]"),
        (IMAGE, "--shape x=1,3,max(side,3)+1,side:2..8", "[1, 3, max(side, 3) + 1, side]"),
        (IMAGE, "--dim height=2*width --dim width=1..4", "[1, 3, 2*width, width]"),
        (IMAGE, "--shape x=1,3,8,4..21/4", "4 to 20 in steps of 4"),
        (
            with_dim_names(graph("(float[n,n] x) => (y) { y = Relu(x) }"), n="?"),
            "--shape x=1..4,1..4",
            "[x_dim0, x_dim1]",
        ),
        (graph("(float[] x) => (y) { y = Relu(x) }"), "--shape x=", '"x": float32[]'),
    ],
)
def test_spellings(model, flags, expected):
    assert expected in generate(model, "--target=portable", *flags.split()).header


def test_a_declared_size_can_be_overridden():
    generated = generate(IMAGE, "--shape", "x=1,4,2,2")
    assert "overrides the shape that the model declares, [batch,3,height,width]" in generated.stderr


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--shape image=1,3,8,8", 'its inputs: "x"'),
        ("--shape x=3,8,8", "the input has 4: [batch,3,height,width]"),
        ("--shape x=1x3x8x8", "is not a size"),
        ("--shape x=1,3,8,-1", "is not a size"),
        ("--shape x=1,3,8,", "is not a size"),
        ("--shape x=1,3,8,MIN..MAX", "is not a size"),
        ("--shape x=1,3,HEIGHT,WIDTH", "write a number in its place"),
        ("--shape x=1,3,8,9..2", "ends before it starts"),
        ("--shape x=1,3,8,2..9/0", "a step of 0"),
        ("--shape x=1,3,8,99999999999999999999", "over the limit"),
        ("--shape x=1,3,s:2..9,s:2..8", '"s" is 2..9'),
        ("--shape x=1,3,8,8 --dim width=9", '"width" is 9 in --dim width=9, but 8'),
        ("--dim height=width --dim width=height", "depends on itself"),
        ("--dim height=1..4 --dim width=height-2", "can be negative"),
        ("--dim hieght=4", 'did you mean "height"'),
    ],
)
def test_bad_sizes(flags, message):
    assert message in refusal(IMAGE, *flags.split(), status=2)


def test_a_derived_dimension_from_zero():
    for past in (0, 3):
        inputs = random_inputs(CACHE, past=past, **{"past + 1": past + 1})
        program = check(CACHE, "--dim", "past=0..7", inputs=inputs)
    assert [(size.name, size.input, size.axis) for size in program.info.sizes] == [("past", 1, 1)]


def test_sizes_off_the_steps_give_a_status():
    program = build(PAIR, "--dim", "length=3..11/4")
    assert [n for n in range(1, 14) if program.status(random_inputs(PAIR, length=n)) == 0] == [3, 7, 11]


def test_a_conflict_names_the_nearest_sizes():
    model = graph(
        """(float[1,1,height,width] x) => (y) {
            small = MaxPool<kernel_shape=[12,12], strides=[12,12]>(x)
            large = Resize(small, "", scales)
            y = Add(x, large)
        }""",
        scales=[1.0, 1.0, 12.0, 12.0],
    )
    message = refusal(model, "--shape", "x=1,1,50,50")
    assert "float32[1,1,50,50]" in message and "float32[1,1,48,48]" in message
    assert 'dimension 3 of "x" (width): 48 or 60, in place of 50' in message
    message = refusal(model, "--dim", "height=24", "--dim", "width=37")
    assert message.endswith("the nearest sizes that work:\n    width: 36 or 48, in place of 37\n")


SCALED = graph("(float[rows,3] x, float[rows,3] k) => (y) { y = Mul(x, k) }")
K = np.arange(6, dtype=np.float32).reshape(2, 3)


def assert_scales_by(k, *flags):
    program = build(SCALED, *flags)
    x = random_array(k.shape)
    assert [tensor.name for tensor in program.info.inputs] == ["x"]
    assert_agree(program.run({"x": x}), {"y": x * k})


def test_const_numbers():
    assert_scales_by(K, "--const", "k=0,1,2,3,4,5")
    assert_scales_by(np.full((4, 3), -0.5, np.float32), "--const", "k=-.5", "--dim", "rows=4")


@pytest.mark.parametrize("stored", [K, K.astype(">f8"), np.asfortranarray(K), K.astype(np.int16)])
def test_const_file(tmp_path, stored):
    np.save(tmp_path / "k.npy", stored)
    assert_scales_by(K, "--const", f"k={tmp_path}/k.npy")


def test_const_decides_a_shape():
    model = graph("(float[6] x, int64[?] shape) => (y) { y = Reshape(x, shape) }")
    assert '"y": float32[3, 2]' in generate(model, "--const", "shape=-1,2").header


def test_bad_constants(tmp_path):
    model = graph("(uint8[2] x, uint8[2] k) => (y) { y = Add(x, k) }")
    for name, array in {"real": [0.5, 1], "large": [1, 256], "long": [1, 2, 3], "text": ["a", "b"]}.items():
        np.save(tmp_path / name, array)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "long.npy").read_bytes()[:-1])
    for value, status, message in [
        ("256", 2, "not a value of the input's type, uint8"),
        ("-1", 2, "not a value"),
        ("1.5", 2, "not a value"),
        ("1,2,3", 2, "3 values cannot fill uint8[2]"),
        (tmp_path / "real.npy", 2, "holds float64"),
        (tmp_path / "large.npy", 2, "element 1"),
        (tmp_path / "long.npy", 2, "the values have shape [3]"),
        (tmp_path / "text.npy", 1, "neither bool, integers nor floats"),
        (tmp_path / "cut.npy", 1, "truncated"),
        (tmp_path / "absent.npy", 1, "No such file"),
    ]:
        assert message in refusal(model, "--const", f"k={value}", status=status)


def test_one_constant_value_fills_a_ranged_input():
    model = graph(
        """(float[1,n] x, int64[1,n] mask, bool[n] keep) => (y) {
            m = Cast<to=1>(mask) s = Mul(x, m) y = Where(keep, s, x) }"""
    )
    program = build(model, "--dim", "n=1..9", "--const", "mask=3", "--const", "keep=true")
    for length in (1, 5, 9):
        x = random_array([1, length])
        assert np.array_equal(program.run({"x": x})["y"], 3 * x)
