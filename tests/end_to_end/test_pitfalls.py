"""Faults that users have met in other ONNX tools, each as a small case with its answer worked out."""

import numpy as np
import onnx
import pytest

from tests.support import (
    NATIVE,
    PORTABLE,
    Case,
    aotc,
    assert_agree,
    build,
    check,
    check_all,
    graph,
    random_array,
    random_inputs,
    reference,
)


def floats(values, shape=None):
    return np.array(values, np.float32).reshape(shape or np.shape(values))


def row(*values):
    return floats([[values]])


def case(name, model, x, **expected):
    return Case(name, model, {"x": x}, expected)


def second_readers():
    text = "(float[1,2] x) => (y) { t = Gemm(x, w) r = Relu(t) y = Add(r, t) }"
    yield case("fused value read twice", graph(text, w=floats(np.eye(2))), floats([[-1, 2]]), y=floats([[-1, 4]]))
    x = floats([-1, 0, 2])
    sigmoid = 1 / (1 + np.exp(-x))
    model = graph("(float[3] x) => (y, s) { s = Sigmoid(x) y = Mul(s, x) }")
    yield case("fused value is an output", model, x, y=sigmoid * x, s=sigmoid)


def borders():
    text = "(float[1,1,2,2] x) => (y) { p = Pad(x, pads) y = MaxPool <kernel_shape=[2,2], strides=[2,2]> (p) }"
    model = graph(text, pads=[0, 0, 1, 1, 0, 0, 1, 1])
    yield case("pad before max pool", model, floats([-1] * 4, (1, 1, 2, 2)), y=floats([0] * 4, (1, 1, 2, 2)))
    text = "(float[1,1,2] x) => (y) { p = Pad(x, pads) y = AveragePool <kernel_shape=[2], strides=[2]> (p) }"
    yield case("pad before average pool", graph(text, pads=[0, 0, 1, 0, 0, 1]), row(3, 3), y=row(1.5, 1.5))


def attributes():
    w, x = floats([[1, 2], [3, 4]]), floats([[5, 6], [7, 8]])
    model = graph("(float[2,2] x) => (y) { t = Transpose <perm=[0,1]> (x) y = MatMul(t, w) }", w=w)
    yield case("transpose that is none", model, x, y=x @ w)
    text = """(float[1,1] x) => (y) {
        t = Gemm <beta=2.0> (x, w, one)
        y = BatchNormalization <epsilon=0.0> (t, one, one, zero, one) }"""
    yield case("beta before batch norm", graph(text, w=[[1.0]], one=[1.0], zero=[0.0]), floats([[1]]), y=floats([[4]]))
    model = graph("(float[2,3,4] x) => (y) { y = Softmax(x) }", opset=11)
    yield case("softmax at opset 11", model, floats(np.zeros((2, 3, 4))), y=floats(np.full((2, 3, 4), 1 / 12)))


def shared_weights():
    text = """(float[1,1,2] x) => (y, z) {
        t = Conv(x, w)
        y = BatchNormalization <epsilon=0.0> (t, two, zero, zero, one)
        z = Conv(x, w, one) }"""
    model = graph(text, w=row(3), two=[2.0], zero=[0.0], one=[1.0])
    yield case("shared weight", model, row(1, -2), y=row(6, -12), z=row(4, -5))


def windows():
    text = """(float[1,1,6] x) => (y) {
        y = AveragePool <kernel_shape=[3], strides=[2], ceil_mode=1, count_include_pad=1> (x) }"""
    yield case("window past the end", graph(text), row(1, 2, 3, 4, 5, 6), y=row(2, 4, 5.5))
    for mode, answer in {"SAME_UPPER": row(3, 5, 3), "SAME_LOWER": row(1, 3, 5)}.items():
        model = graph(f'(float[1,1,3] x) => (y) {{ y = Conv <auto_pad="{mode}"> (x, w) }}', w=row(1, 1))
        yield case(mode, model, row(1, 2, 3), y=answer)
    model = graph("(float[3] x) => (y) { y = Resize(x, , scales) }", scales=[1.5])
    yield case("the stated scale", model, floats([0, 1, 2]), y=floats([0, 0, 1, 2]))


def edges():
    text = "(float[6] x) => (y) { y = Slice(x, start, end, axis, step) }"
    model = graph(text, start=[4], end=[-(2**63)], axis=[0], step=[-1])
    yield case("slice to the most negative int64", model, floats(range(6)), y=floats([4, 3, 2, 1, 0]))
    model = graph("(float[7] x) => (a, b, c) { a, b, c = Split <num_outputs=3> (x) }")
    yield case("uneven split", model, floats(range(7)), a=floats([0, 1, 2]), b=floats([3, 4, 5]), c=floats([6]))
    text = """(float[2,0] x) => (none, joined, product, sum) {
        none = Relu(x)
        joined = Concat <axis=1> (none, w, x)
        turned = Transpose(x)
        product = MatMul(x, turned)
        sum = ReduceSum <keepdims=0> (x, axis) }"""
    empty, w = floats([], (2, 0)), floats([[1], [2]])
    expected = {"none": empty, "joined": w, "product": floats([[0, 0], [0, 0]]), "sum": floats([0, 0])}
    yield case("a dimension of 0", graph(text, w=w, axis=[1]), empty, **expected)


@pytest.mark.parametrize("flags", [(), ("--no-rules",)], ids=["rules", "no-rules"])
def test_known_answers(flags):
    kinds = (second_readers, borders, attributes, shared_weights, windows, edges)
    check_all([each for kind in kinds for each in kind()], *flags)


def test_model_with_nothing_but_empty_tensors():
    check(graph("(float[0,3] x) => (y) { y = Sigmoid(x) }"))


def test_indices_from_the_end_work_and_those_outside_give_a_status():
    program = build(graph("(int64[2] i) => (y) { y = Gather(table, i) }", table=[5.0, 6.0, 7.0]))
    assert program.run({"i": np.array([0, -1])})["y"].tolist() == [5, 7]
    statuses = {program.status({"i": np.array([0, index])}) for index in (3, -4, 2**32, 2**63 - 1, -(2**63))}
    assert len(statuses) == 1 and 0 not in statuses


HOSTILE_NAMES = ["a.b", "a_b", "A_B", "int", "7", "workspace", "größe", "名", "x*/y", "/*", "two\nlines", "back\\"]
HOSTILE_NAMES += ["??/", 'say "%s"', "errno", "NULL", "class", "in", "_Bool", "__LINE__", "net_run", "linux", "y_shape"]


def test_any_name_compiles_and_stays_distinct():
    helper, kind = onnx.helper, onnx.TensorProto.FLOAT
    outputs = {name: name + "!" for name in HOSTILE_NAMES} | {"y_shape": "y", "in": "y.shape"}
    nodes = [helper.make_node("Exp", [name], [result], name=name) for name, result in outputs.items()]
    inputs = [helper.make_tensor_value_info(name, kind, ["*/ size"]) for name in outputs]
    results = [helper.make_tensor_value_info(name, kind, None) for name in outputs.values()]
    body = helper.make_graph(nodes, "*/ graph\\", inputs, results, doc_string="*/ #error")
    model = helper.make_model(body, ir_version=10, opset_imports=[helper.make_opsetid("", 21)], producer_name="*/")
    data = random_inputs(model, **{"*/ size": 3})
    program = check(model, "--dim", "*/ size=1..4", inputs=data, toolchain=PORTABLE.but("-std=gnu11"))
    assert [tensor.name for tensor in program.info.inputs] == list(outputs)
    PORTABLE.compile(program.folder / "net.c")  # strict C99 has trigraphs


SPECIAL = np.array([0x7F800000, 0xFF800000, 0x7FC00000, 0xFFC12345, 0x80000000, 0x322BCC77, 1], np.uint32)


@pytest.mark.parametrize("toolchain", [NATIVE, PORTABLE], ids=str)
def test_special_weights_are_copied_bit_for_bit(toolchain):
    text = """(float[7] x, int64[7] i) => (copy, joined, picked) {
        copy = Identity(w)
        joined = Concat <axis=0> (x, w)
        picked = Gather(w, i) }"""
    special = SPECIAL.view(np.float32)
    outputs = build(graph(text, w=special), toolchain=toolchain).run({"x": special, "i": np.arange(7)})
    assert [array.tobytes() for array in outputs.values()] == [SPECIAL.tobytes() * count for count in (1, 2, 1)]


def test_special_attributes_and_scalars_are_kept():
    """Pad took its value as an attribute until opset 11, and as a constant input since."""
    cases = []
    for value in np.delete(SPECIAL, 3).view(np.float32):
        old = graph("(float[1] x) => (y) { y = Pad <pads=[0,1], value=1.0> (x) }", opset=10)
        old.graph.node[0].attribute[1].f = value
        new = graph("(float[1] x, bool[2] c) => (y) { y = Where(c, x, value) }", value=value)
        inputs, expected = {"x": floats([1]), "c": np.array([True, False])}, {"y": floats([1, value])}
        cases += [
            Case(f"{value} in {model.graph.node[0].op_type}", model, inputs, expected, same_bits)
            for model in (old, new)
        ]
    check_all(cases)


def same_bits(actual, expected):
    assert actual["y"].tobytes() == expected["y"].tobytes(), f"{actual['y']} for {expected['y']}"


def clean_file():
    text = """(float[2,3] x) => (float[2,4] y) {
        a = MatMul(x, w)
        b = Clip(a, , high)
        y = Reshape(b, shape) }"""
    return graph(text, w=random_array([3, 4]), high=0.25, shape=[2, 4])


def nodes_out_of_order(body):
    body.node.reverse()


def weights_listed_as_inputs(body):
    for tensor in body.initializer:
        body.input.insert(0, onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))


def typed_fields(body):
    for tensor in body.initializer:
        values = onnx.numpy_helper.to_array(tensor).ravel().tolist()
        tensor.CopyFrom(onnx.helper.make_tensor(tensor.name, tensor.data_type, tensor.dims, values))


def symbolic_output(body):
    body.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["unk__1", None]))


def stale_shapes(body):
    body.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [1, 1000, 7]))
    body.value_info.append(onnx.helper.make_tensor_value_info("a", onnx.TensorProto.FLOAT, [9, 9]))


def test_files_as_exporters_write_them():
    inputs = random_inputs(clean_file())
    cases = []
    for spoil in (nodes_out_of_order, weights_listed_as_inputs, typed_fields, symbolic_output, stale_shapes):
        model = clean_file()
        spoil(model.graph)
        cases.append(Case(spoil.__name__, model, inputs, reference(clean_file(), inputs)))
    check_all(cases)


def test_external_data_is_found_from_another_working_directory(tmp_path):
    (tmp_path / "models").mkdir()
    path = tmp_path / "models" / "model.onnx"
    onnx.save(clean_file(), path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    (tmp_path / "weights.bin").write_bytes(bytes(100))
    inputs = random_inputs(clean_file())
    program = build(path)
    assert_agree(program.run(inputs), reference(clean_file(), inputs))
    assert aotc("models/model.onnx", "-o", "net.c", "--target", "native", folder=tmp_path).returncode == 0
    assert (tmp_path / "net.c").read_text() == program.source
