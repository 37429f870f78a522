"""Sequences and optionals as inputs and outputs."""

import numpy as np
import onnx
import pytest

from tests.operators import conformance
from tests.support import ERROR_SIZE, ERROR_VALUE, assert_close, build, graph, random_array, refusal


def as_rows(elements):
    """A sequence as one padded tensor, and its elements' shapes."""
    shapes = np.array([element.shape for element in elements], np.int64)
    rows = np.full([len(elements), *shapes.max(0)], 99, elements[0].dtype)
    for row, element in zip(rows[:, None], elements):
        row[0, *map(slice, element.shape)] = element
    return rows, shapes


def elements_of(outputs, name):
    rows = outputs[name]
    shapes = outputs.get(f"{name}_shapes", [rows.shape[1:]] * len(rows))
    return [rows[i, *map(slice, shape), ...] for i, shape in enumerate(shapes)]


def is_container(value):
    return value.type.WhichOneof("value") in ("sequence_type", "optional_type")


def node_tests():
    tests = conformance.node_tests().values()
    return [test for test in tests if any(map(is_container, [*test.model.graph.input, *test.model.graph.output]))]


def check_node_test(test):
    ports, (given, answers) = test.model.graph, test.data_sets[0]
    flags, inputs = ["--max-size", "16"], {}
    for port, value in zip(ports.input, given):
        if port.name in ("position", "trip_count", "split"):
            flags += ["--const", f"{port.name}={','.join(map(str, np.ravel(value)))}"]
            continue
        inputs[f"{port.name}_present"] = np.array(value is not None)
        if isinstance(value, list):
            value, inputs[f"{port.name}_shapes"] = as_rows(value or [np.zeros((), np.float32)])
            value = value[: len(given[list(ports.input).index(port)])]
        inputs[port.name] = np.zeros((), np.int32) if value is None else np.asarray(value)
        flags += ["--shape", f"{port.name}={','.join(map(str, inputs[port.name].shape))}"]
    outputs = build(test.model, *flags).run(inputs)
    for port, wanted in zip(ports.output, answers):
        assert outputs.get(f"{port.name}_present", True)
        pairs = (
            zip(elements_of(outputs, port.name), wanted, strict=True)
            if isinstance(wanted, list)
            else [(outputs[port.name], wanted)]
        )
        for got, element in pairs:
            assert_close(got, np.asarray(element), port.name)


@pytest.mark.wide
def test_the_node_tests_of_onnx():
    faults = {}
    for test in node_tests():
        try:
            check_node_test(test)
        except AssertionError as error:
            faults[test.name] = str(error)
    assert "differ in rank" in faults.pop("test_loop16_seq_none")  # it returns a scalar beside vectors
    assert not faults


def test_a_sequence_of_any_length_and_shapes():
    model = graph("""(seq(float[?,2]) x, seq(float[3]) even) => (doubled, joined, more, count) {
        doubled = SequenceMap(x) <body = b (float[?,2] e) => (d) { d = Concat<axis = 0>(e, e) }>
        joined = ConcatFromSequence<axis = 0>(x)
        more = SequenceInsert(even, last)
        count = SequenceLength(x)
    }""", last=[7.0, 8.0, 9.0])  # fmt: skip
    program = build(model, "--shape", "x=1..4,5,2", "--dim", "even_length=0..3", "--verify-ir")
    assert [port.name for port in program.info.inputs] == ["x", "even", "x_shapes"]
    for lengths, even in [([5, 0, 2], random_array([2, 3])), ([5], random_array([0, 3]))]:
        elements = [random_array([length, 2]) for length in lengths]
        inputs = dict(zip(["x", "x_shapes"], as_rows(elements))) | {"even": even}
        outputs = program.run(inputs)
        for got, element in zip(elements_of(outputs, "doubled"), elements, strict=True):
            assert_close(got, np.concatenate([element, element]))
        assert_close(outputs["joined"], np.concatenate(elements))
        assert outputs["more"].tolist() == [*even.tolist(), [7, 8, 9]] and outputs["count"] == len(lengths)
    for shape in ([6, 2], [-1, 2], [5, 1]):
        assert program.status(inputs | {"x_shapes": np.array([shape])}) == ERROR_SIZE


@pytest.mark.parametrize("flag", ["--last=y", "--layout=x=nchw:nhwc", "--layout=y=nchw:nhwc"])
def test_elements_that_differ_in_shape_keep_their_axes(flag):
    model = graph("(seq(float[?,2]) x) => (y) { y = Identity(x) }")
    assert "it is a sequence whose elements" in refusal(model, "--shape", "x=3,5,2", flag, status=2)


def test_optionals():
    model = graph("""(optional(float[2]) x, optional(float[2]) needed) => (same, y) {
        same = Identity(x) has = OptionalHasElement(x) base = OptionalGetElement(needed)
        y = If(has) <then_branch = a () => (p) { e = OptionalGetElement(x) p = Add(base, e) },
                     else_branch = b () => (q) { q = Neg(base) }>
    }""")
    program = build(model)
    inputs = {"x": np.float32([1, 2]), "needed": np.float32([10, 20]), "needed_present": np.array(True)}
    for is_present, y in [(True, [11, 22]), (False, [-10, -20])]:
        outputs = program.run(inputs | {"x_present": np.array(is_present)})
        assert (outputs["y"].tolist(), outputs["same_present"]) == (y, is_present)
    assert program.status(inputs | dict.fromkeys(["x_present", "needed_present"], np.array(False))) == ERROR_VALUE


def test_what_cannot_be_a_port_is_named():
    assert '"y" is always empty' in refusal(graph("(float[2] x) => (y) { y = SequenceEmpty() }"))
    passed_on = graph("(seq(float[2]) x) => (y) { y = Identity(x) }")
    assert "must be plain tensors" in refusal(passed_on, "--state", "y=x", status=2)
    nested = passed_on.graph.input[0].type
    nested.CopyFrom(onnx.helper.make_sequence_type_proto(nested))
    assert "a sequence of sequences" in refusal(passed_on)
