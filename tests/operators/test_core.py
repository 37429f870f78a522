"""The operators that are written in C, on seeded random problems against ONNX Runtime.

Each problem runs twice: with constant operands, so that the reference evaluator folds it, and with inputs, so that
rules and kernels do the work."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.support import EVERY_TARGET, Case, Dealer, build, check_all, graph, random_array, reference, refusal

INT64 = np.iinfo(np.int64)


def ints(values):
    return np.array(values, np.int64)


def problem(op, data, constants=(), **attributes):
    """`data` are the first operands; `constants` follow, with None for one that is omitted."""
    return op, data, constants, attributes


def as_case(number, task, folded):
    op, data, constants, attributes = task
    operands = {f"a{i}": array for i, array in enumerate([*data, *constants]) if array is not None}
    names = [f"a{i}" if f"a{i}" in operands else "" for i in range(len(data) + len(constants))]
    inputs = {} if folded else {name: operands[name] for name in names[: len(data)]}
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in inputs.items()
    ]
    weights = [numpy_helper.from_array(array, name) for name, array in operands.items() if name not in inputs]
    body = helper.make_graph(
        [helper.make_node(op, names, ["y"], **attributes)], "core", declared, [onnx.ValueInfoProto(name="y")], weights
    )
    model = helper.make_model(body, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    shown = [array if array is None or array.size <= 8 else array.shape for array in constants]
    return Case(f"{number} {op} {[array.shape for array in data]} {shown} {attributes}", model, inputs)


def sizes(draw, count, low, high):
    return [draw.randint(low, high) for _ in range(count)]


def window(draw, axes):
    kernel = sizes(draw, axes, 1, 3)
    attributes = {"kernel_shape": kernel, "strides": sizes(draw, axes, 1, 3)}
    if draw.random() < 0.3:
        attributes["strides"] = [min(pair) for pair in zip(kernel, attributes["strides"])]
        return kernel, attributes | {"auto_pad": draw.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    pads = [draw.randrange(size) for size in kernel * 2]
    return kernel, attributes | {"dilations": sizes(draw, axes, 1, 2), "pads": pads}


def convolution(draw):
    axes, groups, (taken, made) = draw.randint(1, 3), draw.randint(1, 2), sizes(draw, 2, 1, 3)
    kernel, attributes = window(draw, axes)
    x = random_array([draw.randint(1, 2), groups * taken, *sizes(draw, axes, 5, 7)])
    bias = random_array([groups * made])
    if draw.random() < 0.5:
        return problem("Conv", [x], [random_array([groups * made, taken, *kernel]), bias], group=groups, **attributes)
    if "pads" in attributes:
        attributes["output_padding"] = [draw.randrange(stride) for stride in attributes["strides"]]
    weights = random_array([groups * taken, made, *kernel])
    return problem("ConvTranspose", [x], [weights, bias], group=groups, **attributes)


def pool(draw):
    axes = draw.randint(1, 3)
    attributes = window(draw, axes)[1] | {"ceil_mode": draw.randint(0, 1)}
    x = random_array([draw.randint(1, 2), 3, *sizes(draw, axes, 5, 8)])
    if draw.random() < 0.5:
        return problem("MaxPool", [x], **attributes)
    return problem("AveragePool", [x], count_include_pad=draw.randint(0, 1), **attributes)


def cut(draw):
    shape = sizes(draw, 3, 1, 6)
    axes = [axis - draw.choice([0, 3]) for axis in draw.sample(range(3), draw.randint(1, 3))]
    starts = [draw.choice([*range(-8, 9), INT64.min, INT64.max]) for _ in axes]
    ends = [draw.choice([*range(-8, 9), INT64.min, INT64.max]) for _ in axes]
    steps = [draw.choice([1, 1, 2, 3, -1, -2]) for _ in axes]
    return problem("Slice", [random_array(shape)], [ints(starts), ints(ends), ints(axes), ints(steps)])


def pad(draw):
    mode = draw.choice(["constant", "edge", "reflect", "wrap"])
    axes = draw.sample(range(3), 2)
    pads = sizes(draw, 4, -1 if mode == "constant" else 0, 2)
    return problem("Pad", [random_array(sizes(draw, 3, 3, 5))], [ints(pads), random_array([]), ints(axes)], mode=mode)


def gather(draw):
    shape = [draw.choice([1, 2, 3, 8, 19]) for _ in range(draw.randint(1, 3))]
    axis = draw.randrange(-len(shape), len(shape))
    table = random_array(shape, draw.choice([np.float32, np.float32, np.int64, np.uint8, np.bool_]), -9, 9)
    index_shape = [draw.choice([1, 2, 9, 17]) for _ in range(draw.randint(0, 2))]
    indices = random_array(index_shape, draw.choice([np.int32, np.int64]), -shape[axis], shape[axis] - 1)
    operands = ([table, indices], []) if draw.random() < 0.5 else ([table], [indices])
    return problem("Gather", *operands, axis=axis)


def reduction(draw):
    op = draw.choice(["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"])
    x = random_array(sizes(draw, 4, 1, 3), draw.choice([np.float32, np.int32]), -1, 1)
    axes = [axis - draw.choice([0, 4]) for axis in draw.sample(range(4), draw.randint(0, 3))]
    return problem(op, [x], [ints(axes)], keepdims=draw.randint(0, 1))


def product(draw):
    rows, depth, columns = sizes(draw, 3, 1, 5)
    left = draw.choice([[depth], [rows, depth], [2, 1, rows, depth]])
    right = draw.choice([[depth], [depth, columns], [3, depth, columns]])
    dtype = draw.choice([np.float32, np.int64])
    return problem("MatMul", [random_array(left, dtype, -9, 9), random_array(right, dtype, -9, 9, seed=1)])


def normalization(draw):
    shape, axis = sizes(draw, 3, 2, 5), draw.randrange(-3, 3)
    op = draw.choice(["Softmax", "LogSoftmax", "LayerNormalization", "BatchNormalization"])
    if op == "BatchNormalization":
        return problem(op, [random_array(shape)], [random_array([shape[1]], low=0.5, seed=i) for i in range(4)])
    parameters = [random_array(shape[axis:], seed=i) for i in (1, 2)] if op == "LayerNormalization" else []
    return problem(op, [random_array(shape)], parameters, axis=axis)


def resize(draw):
    mode = draw.choice(["nearest", "linear", "cubic"])
    choices = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
    attributes = {"mode": mode, "coordinate_transformation_mode": draw.choice([*choices, "tf_crop_and_resize"])}
    crops = attributes["coordinate_transformation_mode"] not in choices
    if mode == "nearest":
        attributes["nearest_mode"] = draw.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
    elif not crops:
        attributes["antialias"] = draw.randint(0, 1)
    if mode == "cubic":
        attributes |= {"cubic_coeff_a": draw.choice([-0.5, -0.75]), "exclude_outside": draw.randint(0, 1)}
    first = draw.choice([1, 2]) if mode == "linear" else 2
    shape = [1, *sizes(draw, 2, 4, 9)]
    shape.insert(1 if first == 2 else 3, draw.choice([1, 3, 21]))

    def spread(values, other, dtype):
        return np.array([values[axis - first] if 0 <= axis - first < 2 else other[axis] for axis in range(4)], dtype)

    region = None
    if crops:
        ends = [spread([0.15, -0.3], [0] * 4, np.float32), spread([1.2, 0.7], [1] * 4, np.float32)]
        region, attributes["extrapolation_value"] = np.concatenate(ends), 7.0
    if draw.random() < 0.5:
        scales = spread([draw.choice([0.5, 0.6, 1.5, 2, 2, 3, 2.7]) for _ in range(2)], [1] * 4, np.float32)
        return problem("Resize", [random_array(shape)], [region, scales], **attributes)
    wanted = spread([draw.choice([1, 2, 3, 11, 16, 18]) for _ in range(2)], shape, np.int64)
    return problem("Resize", [random_array(shape)], [region, None, wanted], **attributes)


def cases(make, count, folded=False):
    draw = Dealer(make.__name__)
    return [as_case(number, make(draw), folded) for number in range(count)]


FAMILIES = [convolution, pool, cut, pad, gather, reduction, product, normalization, resize]


@pytest.mark.parametrize("make", FAMILIES)
def test_evaluator(make):
    check_all(cases(make, 120 if make is resize else 48, folded=True), size=120)


@pytest.mark.parametrize("make", FAMILIES)
def test_generated_code(make):
    check_all(cases(make, 48 if make in (resize, gather) else 16), size=48)


@pytest.mark.wide
@pytest.mark.parametrize("toolchain", EVERY_TARGET, ids=lambda toolchain: toolchain.name)
def test_lookups_on_every_target(toolchain):
    check_all(cases(resize, 40) + cases(gather, 24), toolchain=toolchain, size=64)


def test_lookups_take_views_and_epilogues():
    model = graph(
        """(float[5,19,3] x, int64[2,9] i, float[1,3,5,7] image) => (rows, columns, wider, taller) {
            t = Transpose<perm = [0, 2, 1]>(x)
            a = Gather<axis = 0>(t, i)
            rows = Mul(a, side)
            b = Gather<axis = 2>(t, i)
            columns = Tanh(b)
            c = Resize<mode = "linear", axes = [3]>(image, "", "", length)
            wider = Mul(c, side)
            d = Resize<mode = "cubic", axes = [2]>(image, "", "", length)
            taller = Relu(d)
        }""",
        side=random_array([19]),
        length=[19],
    )
    check_all([Case("lookups", model, {"i": random_array([2, 9], np.int64, -5, 4)})])


def test_an_index_outside_its_table_is_a_status_or_a_refusal():
    program = build(graph("(int64[2] i) => (y) { y = Gather(table, i) }", table=[5.0, 6.0, 7.0]))
    assert [program.status({"i": ints(pair)}) for pair in ([2, -3], [0, 3], [-4, 0], [INT64.min, 0])] == [0, 5, 5, 5]
    assert "index 3 is outside a dimension of 3" in refusal(graph("(float[3] x) => (y) { y = Gather(x, i) }", i=[3]))


def test_slice_with_run_time_ends():
    model = graph("(float[5,7] x, int64[2] s, int64[2] e, int64[2] by) => (y) { y = Slice(x, s, e, a, by) }", a=[1, 0])
    program, draw = build(model), Dealer(0)
    for _ in range(40):
        ends = [ints([draw.choice([*range(-8, 9), INT64.min, INT64.max]) for _ in range(2)]) for _ in range(2)]
        steps = ints([draw.choice([1, 2, -1, -3, 1 << 40]) for _ in range(2)])
        inputs = {"x": random_array([5, 7]), "s": ends[0], "e": ends[1], "by": steps}
        np.testing.assert_array_equal(program.run(inputs)["y"], reference(model, inputs)["y"], strict=True)
    assert program.status(inputs | {"by": ints([1, 0])}) == 7


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = Add(x, w)", ["(Add)", "float32[2,3]", "float32[4]"]),
        ("y = MatMul(x, x)", ["the inner dimensions differ: 3 and 2"]),
        ("y = Add(x, n)", ["float32", "int64"]),
        ("y = Relu(x, x)", ["takes 1 input, not 2"]),
        ("y = Relu<slope = 1>(x)", ['unknown attribute "slope"']),
        ('y = Softmax<axis = "last">(x)', ["must be an integer"]),
        ("y = Softmax<axis = 2>(x)", ["no axis 2"]),
        ("y = Transpose<perm = [1, 1]>(x)", ["axis 1 is named twice"]),
        ("y = Reshape(x, n)", ["--const n=VALUE"]),
        ("y = Reshape(x, odd)", ["float32[2,3] cannot become float32[4,-1]"]),
        ("y = ConstantOfShape(odd)", ["negative dimension"]),
        ("y = ConstantOfShape(vast)", ["larger than the limit"]),
        ("y = ConstantOfShape(deep)", ["rank 11"]),
    ],
)
def test_refusals(body, words):
    weights = {"w": random_array([4]), "odd": [4, -1], "vast": [1 << 40] * 3, "deep": [1] * 11}
    message = refusal(graph(f"(float[2,3] x, int64[2] n) => (y) {{ {body} }}", **weights))
    assert all(word in message for word in words), message
