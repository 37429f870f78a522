"""TensorFlow Lite's recurrent operators, control flow and variables, against LiteRT."""

import numpy as np
import pytest

from tests.support import PORTABLE, Dealer, Generated, build, generate, random_array, refusal
from tests.support.toolchains import M55, X86
from tests.tflite.litert import Graph, check, litert_session, options, seeded_inputs

RELU, TANH = 1, 4


def lstm_weights(net, features, size, given=""):
    """The 17 weights of one direction. `given` may name: coupled peepholes projection."""
    width = 3 if "projection" in given else size

    def gates(*shape, count=4):
        return [None if gate == 0 and "coupled" in given else net.weights(*shape) for gate in range(count)]

    peepholes = gates(size, count=3) if "peepholes" in given else [None] * 3
    projection = [net.weights(width, size), net.weights(width)] if "projection" in given else [None] * 2
    return [*gates(size, features), *gates(size, width), *peepholes, *gates(size), *projection]


def test_recurrent_operators_keep_their_state(tmp_path):
    net = Graph()
    x, step, state = net.input([2, 2, 5]), net.input([2, 5]), net.variable
    for given, is_time_major in [("", False), ("coupled peepholes", True), ("projection norm", False)]:
        cell = [*lstm_weights(net, 5, 4, given), state([2, 3 if "projection" in given else 4]), state([2, 4])]
        norms = [net.weights(4) if "norm" in given else None for _ in range(4)]
        settings = options(
            "UnidirectionalSequenceLSTM",
            fusedActivationFunction=TANH,
            cellClip=0.6,
            projClip=0.9,
            timeMajor=is_time_major,
        )
        net.add("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *cell, *norms, given=settings)
    net.add(
        "LSTM",
        step,
        *lstm_weights(net, 5, 4),
        state([2, 4]),
        state([2, 4]),
        given=options("LSTM", fusedActivationFunction=TANH),
    )
    both = [*lstm_weights(net, 5, 4), *lstm_weights(net, 5, 4), *(state([2, 4]) for _ in range(4)), *[None] * 9]
    net.add(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        x,
        *both,
        given=options("BidirectionalSequenceLSTM", fusedActivationFunction=TANH, mergeOutputs=True),
    )

    def simple():
        return [net.weights(4, 5), net.weights(4, 4), net.weights(4), state([2, 4])]

    net.add("UNIDIRECTIONAL_SEQUENCE_RNN", x, *simple(), given=options("SequenceRNN", fusedActivationFunction=RELU))
    net.add(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        x,
        *simple(),
        *simple(),
        None,
        None,
        None,
        count=2,
        given=options("BidirectionalSequenceRNN", fusedActivationFunction=TANH),
    )
    net.add(
        "SVDF",
        step,
        net.weights(6, 5),
        net.weights(6, 3),
        net.weights(3),
        state([2, 18]),
        given=options("SVDF", rank=2),
    )
    check(net, tmp_path, calls=3)


def test_a_state_that_starts_as_float16_zeros_lasts(tmp_path):
    net = Graph()
    states = [net.variable([1, 4]), net.variable([1, 4])]
    for state in states:
        net.operator("DEQUANTIZE", [np.zeros([1, 4], np.float16)], [state])
    given = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH)
    net.add("UNIDIRECTIONAL_SEQUENCE_LSTM", net.input([1, 2, 3]), *lstm_weights(net, 3, 4), *states, given=given)
    check(net, tmp_path, calls=3)


def handle(graph, name="total"):
    made = graph.tensor("handle", [], object)
    graph.operator("VAR_HANDLE", [], [made], options("VarHandle", container="", sharedName=name))
    return made


def read(graph, variable):
    value = graph.tensor("value", [4], np.float32)
    graph.operator("READ_VARIABLE", [variable], [value])
    return value


def controlled():
    """A loop that adds up rows, a branch, and a variable with an initial value."""
    net = Graph()
    test, step, then, otherwise, start = (net.subgraph() for _ in range(5))
    test.add("LESS", test.input([], np.int32), 3, dtype=bool)
    test.input([4]), test.input([3, 4])
    counter, total, rows = step.input([], np.int32), step.input([4]), step.input([3, 4])
    row = step.add("GATHER", rows, counter, given=options("Gather"))
    step.returns(
        step.add("ADD", counter, 1, given=options("Add")), step.add("ADD", total, row, given=options("Add")), rows
    )
    then.add("NEG", then.input([4]))
    otherwise.add("EXP", otherwise.input([4]))

    start.operator("ASSIGN_VARIABLE", [handle(start), [1.0, 2.0, 3.0, 4.0]], [])
    net.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=start.index))
    variable = handle(net)
    before = read(net, variable)
    results = [
        net.tensor("count", [], np.int32),
        net.tensor("sum", [4], np.float32),
        net.tensor("rows", [3, 4], np.float32),
    ]
    net.operator(
        "WHILE",
        [0, before, net.input([3, 4])],
        results,
        options("While", condSubgraphIndex=test.index, bodySubgraphIndex=step.index),
    )
    net.operator("ASSIGN_VARIABLE", [variable, results[1]], [])
    condition, chosen = net.add("LESS", net.input([1]), 0.0, dtype=bool), net.tensor("chosen", [4], np.float32)
    net.operator(
        "IF",
        [condition, results[1]],
        [chosen],
        options("If", thenSubgraphIndex=then.index, elseSubgraphIndex=otherwise.index),
    )
    net.returns(results[0], chosen)
    return net


def test_control_flow_and_variables(tmp_path):
    check(controlled(), tmp_path, calls=6)


def test_variables_inside_a_loop_and_a_branch(tmp_path):
    """The loop's body gets one handle as an input. It holds a branch that assigns another variable on each side."""
    net = Graph()
    start, test, step, then, otherwise = (net.subgraph() for _ in range(5))
    for name, first in [("total", 1), ("even", 0), ("odd", 2)]:
        start.operator("ASSIGN_VARIABLE", [handle(start, name), np.full(4, first, np.float32)], [])
    test.add("LESS", test.input([], np.int32), 3, dtype=bool)
    test.input([], object), test.input([4])
    for graph, name in [(then, "even"), (otherwise, "odd")]:
        variable = handle(graph, name)
        graph.operator("ASSIGN_VARIABLE", [variable, graph.add("SUB", read(graph, variable), graph.input([4]))], [])
        graph.returns(read(graph, handle(graph)))
    counter, total, x = step.input([], np.int32), step.input([], object), step.input([4])
    step.operator("ASSIGN_VARIABLE", [total, step.add("ADD", read(step, total), x)], [])
    is_even, seen = step.add("NOT_EQUAL", counter, 1, dtype=bool), step.tensor("seen", [4], np.float32)
    step.operator(
        "IF", [is_even, x], [seen], options("If", thenSubgraphIndex=then.index, elseSubgraphIndex=otherwise.index)
    )
    step.returns(step.add("ADD", counter, 1, given=options("Add")), total, step.add("TANH", seen))
    net.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=start.index))
    results = [net.tensor("count", [], np.int32), net.tensor("total", [], object), net.tensor("x", [4], np.float32)]
    given = options("While", condSubgraphIndex=test.index, bodySubgraphIndex=step.index)
    net.operator("WHILE", [0, handle(net), net.input([4])], results, given)
    net.returns(read(net, results[1]), read(net, handle(net, "even")), read(net, handle(net, "odd")), results[2])
    check(net, tmp_path, calls=3)


def test_an_assignment_needs_a_value(tmp_path):
    net = controlled()
    net.operator("ASSIGN_VARIABLE", [handle(net), None], [])
    read(net, handle(net))
    assert "needs a value to assign" in refusal(net.save(tmp_path))


def test_damaged_files_end_in_a_message_or_in_code(tmp_path):
    path, chance = controlled().save(tmp_path), Dealer(1)
    whole = path.read_bytes()
    for _ in range(25):
        data = bytearray(whole[: chance.randrange(8, len(whole))] if chance.random() < 0.2 else whole)
        data[chance.randrange(len(data))] = chance.choice([0, 1, 0x7F, 0xFF, chance.randrange(256)])
        path.write_bytes(data)
        outcome = Generated(path, ["--target", "portable"])
        assert outcome.status == 0 or (outcome.status == 1 and "error:" in outcome.stderr), outcome.stderr


def integer_state(net, shape, dtype, quantisation):
    made = net.tensor("state", shape, dtype, quantisation)
    net.source.tensors[-1].isVariable = True
    return made


def integer_weights(net, shape, scale, dtype=np.int8, most=127):
    return net.constant(random_array(shape, dtype, -most, most, len(net.source.tensors)), (scale, 0))


def add_integer_lstm(net, x, cell_bits, clip, is_coupled=False):
    hidden = (0.0077, -3)

    def gates(*description):
        return [None if gate == 0 and is_coupled else integer_weights(net, *description) for gate in range(4)]

    states = [integer_state(net, [2, 9], np.int8, hidden), integer_state(net, [2, 9], np.int16, (2.0**-cell_bits, 0))]
    weights = [*gates([9, 5], 0.003), *gates([9, 9], 0.02), *[None] * 3, *gates([9], 0.0006, np.int32, 2000)]
    given = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH, cellClip=clip)
    inputs = [x, *weights, None, None, *states, *[None] * 4]
    net.add("UNIDIRECTIONAL_SEQUENCE_LSTM", *inputs, given=given, quantisation=hidden)
    inner = [net.tensor("gate", [], np.float32) for _ in range(4)] + [net.tensor("hidden", [], np.int8, hidden)]
    net.source.operators[-1].intermediates = [tensor.index for tensor in inner]


def has_floats(path):
    return "float" in generate(path, "--dump", "fuse").stdout


@pytest.mark.parametrize(
    "toolchain",
    [PORTABLE.but(target="cortex-m4"), *([pytest.param(M55, marks=pytest.mark.wide)] if X86 else [])],
    ids=str,
)
def test_integer_cells_give_the_bits_of_litert(toolchain, tmp_path):
    net = Graph()
    sequence, step = net.input([2, 30, 5], np.int8, (0.2, 7)), net.input([2, 5], np.int8, (0.05, -9))
    for cell in [(11, 10.0), (9, 0.0), (15, 0.7), (13, 0.0, True)]:
        add_integer_lstm(net, sequence, *cell)
    filters = [integer_weights(net, [6, 5], 0.01), integer_weights(net, [6, 3], 1e-4, np.int16, 9000)]
    rest = [integer_weights(net, [3], 1e-7, np.int32, 10**7), integer_state(net, [2, 18], np.int16, (0.001, 0))]
    given = options("SVDF", rank=2, fusedActivationFunction=RELU)
    filtered = net.add("SVDF", step, *filters, *rest, given=given, quantisation=(0.07, -128))
    wide = net.add("QUANTIZE", filtered, dtype=np.int16, quantisation=(0.00041, 0))
    net.add("QUANTIZE", wide, dtype=np.int8, quantisation=(0.09, -100))
    net.add("QUANTIZE", wide, dtype=np.int32, quantisation=(0.00017, 0))
    path = net.save(tmp_path)
    session, program = litert_session(path, is_plain=True), build(path, toolchain=toolchain)
    for call in range(8):
        actual = program.run(seeded_inputs(path, call))
        for name, expected in session(seeded_inputs(path, call)).items():
            np.testing.assert_array_equal(actual[name], expected, name)
    assert not has_floats(path)


def test_a_gru_as_the_converter_spells_it_needs_no_float(tmp_path):
    net, gate, hidden, sums = Graph(), (1 / 256, -128), (1 / 128, 0), (0.05, 3)
    x, h = net.input([1, 5], np.int8, (0.03, 2)), net.input([1, 6], np.int8, hidden)

    def dense(source, depth):
        given = options("FullyConnected")
        weights = integer_weights(net, [6, depth], 0.006)
        return net.add("FULLY_CONNECTED", source, weights, None, given=given, quantisation=sums)

    def both(op, a, b, quantisation):
        return net.add(op, a, b, given=options(op.title()), quantisation=quantisation)

    z, r = (net.add("LOGISTIC", both("ADD", dense(x, 5), dense(h, 6), sums), quantisation=gate) for _ in range(2))
    fresh = net.add("TANH", both("ADD", dense(x, 5), both("MUL", r, dense(h, 6), sums), sums), quantisation=hidden)
    rest = both("SUB", net.constant(np.int8(127), (1 / 255, -128)), z, gate)
    new = both("ADD", both("MUL", z, h, hidden), both("MUL", rest, fresh, hidden), hidden)
    given = options("Softmax", beta=1.5)
    net.returns(new, net.add("SOFTMAX", h, given=given, dtype=np.int16, quantisation=(2.0**-16, -32768)))
    path = net.save(tmp_path)
    actual, expected = build(path).run(seeded_inputs(path)), litert_session(path, True)(seeded_inputs(path))
    for name in expected:
        np.testing.assert_allclose(actual[name], expected[name].astype(int), atol=3)
    assert not has_floats(path)
