"""TensorFlow Lite's recurrent operators, control flow and variables, against LiteRT."""

import numpy as np

from tests.support import Dealer, Generated, random_array, refusal
from tests.tflite.litert import Graph, check, options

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


def test_an_integer_lstm_saturates_the_sums_of_its_input(tmp_path):
    net, hidden = Graph(), (1 / 128, 0)

    def state(dtype, quantisation):
        made = net.tensor("state", [1, 8], dtype, quantisation)
        net.source.tensors[-1].isVariable = True
        return made

    x = net.input([1, 3, 4], np.int8, (0.2, 0))
    shapes = [([8, 4], 0.01)] * 4 + [([8, 8], 0.05)] * 4
    weights = [net.constant(random_array(s, np.int8, -127, 127, i), (scale, 0)) for i, (s, scale) in enumerate(shapes)]
    biases = [net.constant(random_array([8], np.int32, -200, 200, i), (0.002, 0)) for i in range(4)]
    states = [state(np.int8, hidden), state(np.int16, (2**-11, 0))]
    given = options("UnidirectionalSequenceLSTM", fusedActivationFunction=4, cellClip=10.0)
    inputs = [x, *weights, *[None] * 3, *biases, None, None, *states, *[None] * 4]
    net.add("UNIDIRECTIONAL_SEQUENCE_LSTM", *inputs, given=given, quantisation=hidden)
    inner = [net.tensor("gate", [], np.float32) for _ in range(4)] + [net.tensor("hidden", [], np.int8, hidden)]
    net.source.operators[0].intermediates = [tensor.index for tensor in inner]
    check(net, tmp_path, steps=3)
