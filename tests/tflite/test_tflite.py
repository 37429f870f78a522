"""TensorFlow Lite's operators, control flow and variables, against LiteRT."""

import os
import random
from pathlib import Path

import numpy as np
import pytest
from flatbuffers import flexbuffers

from tests.support import ROOT, Generated, build, random_array, refusal
from tests.tflite.litert import Graph, assert_within_steps, litert_session, options, seeded_inputs, with_logits

REAL_MODELS = [
    path
    for folder in os.environ.get("MODELS", "").split(":")
    if folder
    for path in sorted(Path(folder).glob("*.tflite"))
]
SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4


def check(net, folder, calls=1, steps=1, slack=1e-4):
    path = net.save(folder)
    session = litert_session(path, is_plain=True)
    program = build(path)
    for call in range(calls):
        inputs = seeded_inputs(path, call)
        assert_within_steps(program.run(inputs), session(inputs), steps, slack)
    return program


def window(kind, padding=SAME, stride=(2, 1), activation=0, **more):
    return options(
        kind, padding=padding, strideH=stride[0], strideW=stride[1], fusedActivationFunction=activation, **more
    )


def test_arithmetic(tmp_path):
    net = Graph()
    x, y, row = net.input([2, 3, 4]), net.input([2, 3, 4]), net.input([4])
    positive, integers = net.add("EXP", x), net.add("CAST", net.add("MUL", x, 9.0), dtype=np.int32)
    unary = "ABS CEIL COS ELU FLOOR HARD_SWISH LOGISTIC LOG_SOFTMAX NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND SIGN"
    for name in [*unary.split(), "SIN", "SQUARE", "TANH", "ZEROS_LIKE"]:
        net.add(name, x)
    for name in ["LOG", "RSQRT", "SQRT"]:
        net.add(name, positive)
    for name in ["FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "POW", "PRELU", "SQUARED_DIFFERENCE"]:
        net.add(name, positive if name == "POW" else x, row)
    for name in ["FLOOR_DIV", "FLOOR_MOD"]:
        net.add(name, integers, [3, -2, 5, -4])
    for name, activation in [("Add", RELU), ("Sub", RELU6), ("Mul", 0), ("Div", RELU_N1_TO_1)]:
        net.add(name.upper(), x, row, given=options(name, fusedActivationFunction=activation))
    comparisons = ["EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL"]
    for name in comparisons:
        net.add(name, integers, 2, dtype=bool)
    less, more = net.add("LESS", x, y, dtype=bool), net.add("GREATER", x, row, dtype=bool)
    net.add("LOGICAL_NOT", net.add("LOGICAL_OR", net.add("LOGICAL_AND", less, more), more))
    net.add("SELECT_V2", less, x, row, dtype=np.float32)
    net.add("SELECT", [True, False], x, y)
    net.add("ADD_N", x, y, x)
    net.add("LEAKY_RELU", x, given=options("LeakyRelu", alpha=0.3))
    net.add("GELU", x, given=options("Gelu", approximate=True))
    net.add("SOFTMAX", x, given=options("Softmax", beta=2.5))
    net.add("L2_NORMALIZATION", x, given=options("L2Norm"))
    for keeps, name in enumerate(
        ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL"]
    ):
        net.add(
            name,
            less if name in ("REDUCE_ANY", "REDUCE_ALL") else x,
            [-1, 0, 2],
            given=options("Reducer", keepDims=keeps % 2),
        )
    net.add("ARG_MAX", x, 1, given=options("ArgMax", outputType=2), dtype=np.int32)
    net.add("ARG_MIN", x, -1, given=options("ArgMin", outputType=4), dtype=np.int64)
    net.add("CUMSUM", x, 1, given=options("Cumsum", exclusive=True, reverse=True))
    net.operator("TOPK_V2", [x, 2], [net.tensor("best", [], np.float32), net.tensor("places", [], np.int32)])
    check(net, tmp_path)


def test_shapes(tmp_path):
    net = Graph()
    x, image, small = net.input([2, 3, 4]), net.input([2, 4, 6, 4]), net.input([2, 1, 2])
    net.add("RESHAPE", x, [4, -1])
    net.add("RESHAPE", x, given=options("Reshape", newShape=[6, 4]))
    net.add("SQUEEZE", net.add("EXPAND_DIMS", small, -1), given=options("Squeeze", squeezeDims=[1]))
    net.add("TRANSPOSE", x, [2, 0, 1])
    net.add("TILE", small, [1, 2, 3])
    net.add("FILL", net.add("SHAPE", x, given=options("Shape", outType=2), dtype=np.int32), 0.5, dtype=np.float32)
    net.add("RANGE", 1, net.add("RANK", image, dtype=np.int32), 2)
    net.add("WHERE", net.add("LESS", x, 0.0, dtype=bool), dtype=np.int64)
    net.add("CONCATENATION", x, x, given=options("Concatenation", axis=-2))
    net.add("PACK", x, x, given=options("Pack", valuesCount=2, axis=-1))
    net.add("UNPACK", x, given=options("Unpack", num=3, axis=1), count=3)
    net.add("SPLIT", 2, x, given=options("Split", numSplits=2), count=2)
    net.add("SPLIT_V", x, [1, -1, 1], -1, given=options("SplitV", numSplits=3), count=3)
    net.add("SLICE", x, [1, 0, 1], [1, -1, 2])
    for masks in [{}, {"beginMask": 2, "endMask": 6}, {"shrinkAxisMask": 5}, {"newAxisMask": 2}, {"ellipsisMask": 1}]:
        net.add(
            "STRIDED_SLICE",
            x,
            [-1, 2, 0],
            [2, 0, 3],
            [1, -1, 1 if "shrinkAxisMask" in masks else 2],
            given=options("StridedSlice", **masks),
        )
    net.add("REVERSE_V2", x, [1])
    net.add("DYNAMIC_UPDATE_SLICE", x, small, [0, 1, 7])
    net.add("PAD", x, [[0, 0], [1, 2], [3, 0]])
    net.add("PADV2", x, [[1, 0], [0, 0], [0, 1]], [7.0])
    for mode in (0, 1):
        net.add("MIRROR_PAD", x, [[0, 0], [2, 1], [0, 3]], given=options("MirrorPad", mode=mode))
    net.add(
        "BATCH_TO_SPACE_ND", net.add("SPACE_TO_BATCH_ND", image, [2, 3], [[1, 1], [0, 3]]), [3, 2], [[0, 1], [2, 0]]
    )
    net.add("SPACE_TO_DEPTH", image, given=options("SpaceToDepth", blockSize=2))
    net.add("DEPTH_TO_SPACE", image, given=options("DepthToSpace", blockSize=2))
    net.add("GATHER", x, [[2, 0]], given=options("Gather", axis=1))
    net.add("GATHER", x, [[3, 0], [1, 1]], given=options("Gather", axis=2, batchDims=1))
    net.add("GATHER_ND", x, [[1, 2], [0, 1]])
    net.add("EMBEDDING_LOOKUP", [1, 1, 0], x)
    net.add("SCATTER_ND", [[2], [2]], x, [3, 3, 4])
    net.add("ONE_HOT", [2, -1, 0], 3, net.input([]), 0.0, given=options("OneHot", axis=0))
    net.add("REVERSE_SEQUENCE", x, [4, 2], given=options("ReverseSequence", seqDim=2))
    check(net, tmp_path)


def test_float_rows_of_a_quantised_table(tmp_path):
    net = Graph()
    table = net.constant(random_array([3, 4], np.int8, -127, 127), (0.01, 0))
    rows = net.add("EMBEDDING_LOOKUP", [2, 0, 2], table, dtype=np.float32)
    net.add("ADD", rows, net.input([3, 4]))
    check(net, tmp_path)


def test_layers(tmp_path):
    net = Graph()
    x, weights = net.input([1, 7, 6, 4]), net.weights
    for padding in (SAME, VALID):
        net.add("CONV_2D", x, weights(5, 3, 2, 4), weights(5), given=window("Conv2D", padding, activation=RELU6))
        net.add(
            "DEPTHWISE_CONV_2D",
            x,
            weights(1, 2, 3, 8),
            weights(8),
            given=window("DepthwiseConv2D", padding, (1, 1), depthMultiplier=2, dilationHFactor=2),
        )
        for name in ("AVERAGE", "MAX", "L2"):
            net.add(f"{name}_POOL_2D", x, given=window("Pool2D", padding, filterHeight=4, filterWidth=3))
        shape = [1, 14, 12, 3] if padding == SAME else [1, 16, 13, 3]
        net.add(
            "TRANSPOSE_CONV", shape, weights(3, 3, 3, 4), x, weights(3), given=window("TransposeConv", padding, (2, 2))
        )
    net.add("CONV_2D", x, weights(6, 1, 1, 2), weights(6), given=window("Conv2D"))
    net.add("CONV_3D", net.input([1, 3, 4, 5, 2]), weights(2, 3, 1, 2, 3), given=window("Conv3D", strideD=1))
    for flags in [{}, {"alignCorners": True}, {"halfPixelCenters": True}]:
        net.add("RESIZE_BILINEAR", x, [10, 4], given=options("ResizeBilinear", **flags))
        net.add("RESIZE_NEAREST_NEIGHBOR", x, [13, 3], given=options("ResizeNearestNeighbor", **flags))
    net.add(
        "LOCAL_RESPONSE_NORMALIZATION",
        x,
        given=options("LocalResponseNormalization", radius=1, bias=2, alpha=0.3, beta=0.7),
    )
    net.add(
        "FULLY_CONNECTED", x, weights(5, 24), weights(5), given=options("FullyConnected", fusedActivationFunction=RELU)
    )
    net.add("FULLY_CONNECTED", x, weights(5, 4), None, given=options("FullyConnected", keepNumDims=True))
    net.add("BATCH_MATMUL", x, x, given=options("BatchMatMul", adjX=True))
    net.add(
        "ADD",
        x,
        net.add("DEQUANTIZE", net.constant(random_array([4], np.float16)), dtype=np.float32),
        given=options("Add"),
    )
    check(net, tmp_path)


def test_quantised_operators(tmp_path):
    net = Graph()
    x, other = net.input([1, 6, 5, 4], np.int8, (0.02, -20)), net.input([1, 6, 5, 4], np.int8, (0.03, 9))
    scales, wide = np.array([0.001, 0.004, 0.002, 0.003]), (0.06, -5)

    def filters(shape, axis):
        bias = net.constant(random_array([4], np.int32, -9000, 9000), (scales * 0.02, 0))
        return net.constant(random_array(shape, np.int8, -127, 127), (scales, 0, axis)), bias

    net.add("CONV_2D", x, *filters([4, 3, 3, 4], 0), given=window("Conv2D", activation=RELU6), quantisation=wide)
    net.add(
        "DEPTHWISE_CONV_2D",
        x,
        *filters([1, 3, 3, 4], 3),
        given=window("DepthwiseConv2D", depthMultiplier=1),
        quantisation=wide,
    )
    net.add("FULLY_CONNECTED", x, *filters([4, 20], 0), given=options("FullyConnected"), quantisation=wide)
    for name in ("Add", "Sub", "Mul"):
        net.add(name.upper(), x, other, given=options(name), quantisation=wide)
    for name in ("AVERAGE", "MAX"):
        net.add(f"{name}_POOL_2D", x, given=window("Pool2D", filterHeight=3, filterWidth=2))
    net.add("MEAN", x, [1, 2], given=options("Reducer"), quantisation=(0.005, 3))
    net.add("SOFTMAX", x, given=options("Softmax", beta=1), quantisation=(1 / 256, -128))
    net.add("LOGISTIC", x, quantisation=(1 / 256, -128))
    net.add("HARD_SWISH", x, quantisation=wide)
    net.add("PAD", x, [[0, 0], [1, 1], [0, 2], [0, 0]])
    net.add("ARG_MAX", x, 3, given=options("ArgMax", outputType=2), dtype=np.int32)
    net.add("QUANTIZE", x, dtype=np.uint8, quantisation=(0.03, 100))
    net.add("DEQUANTIZE", other, dtype=np.float32)
    assert "0.02" in check(net, tmp_path).generated.header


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

    def handle(graph):
        made = graph.tensor("handle", [], object)
        graph.operator("VAR_HANDLE", [], [made], options("VarHandle", container="", sharedName="total"))
        return made

    start.operator("ASSIGN_VARIABLE", [handle(start), [1.0, 2.0, 3.0, 4.0]], [])
    net.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=start.index))
    variable, before = handle(net), net.tensor("before", [4], np.float32)
    net.operator("READ_VARIABLE", [variable], [before])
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


@pytest.mark.parametrize(("is_regular", "each", "threshold"), [(False, 1, 0.9), (False, 2, -1.0), (True, 1, 0.3)])
def test_detection(is_regular, each, threshold, tmp_path):
    net = Graph()
    settings = {
        "max_detections": 6, "max_classes_per_detection": each, "detections_per_class": 3,
        "use_regular_nms": is_regular,
        "nms_score_threshold": threshold, "nms_iou_threshold": 0.3, "num_classes": 3, "y_scale": 10.0, "x_scale": 8.0,
        "h_scale": 5.0, "w_scale": 4.0,
    }  # fmt: skip
    inputs = net.input([1, 30, 4]), net.input([1, 30, 4]), net.constant(random_array([30, 4], low=0.2, high=0.6))
    net.add("TFLite_Detection_PostProcess", *inputs, given=flexbuffers.Dumps(settings), count=4)
    path = net.save(tmp_path)
    actual, expected = build(path).run(seeded_inputs(path)), litert_session(path)(seeded_inputs(path))
    *lists, (count,) = expected.values()
    assert count > 1
    for values in lists:
        values[:, int(count) * each :] = 0  # LiteRT leaves these rows unset
    assert_within_steps(actual, expected, 0)


def test_custom_operator_from_a_rule_file(tmp_path):
    net = Graph()
    net.add("ScaledSum", net.input([3]), [1.0, 2.0, 3.0], given=flexbuffers.Dumps({"alpha": 2.0}))
    net.add("HASHTABLE_LOOKUP", net.input([3]))
    message = refusal(net.save(tmp_path))
    assert "tflite.custom.ScaledSum" in message and "tflite.HASHTABLE_LOOKUP" in message
    page = (ROOT / "docs/tflite.md").read_text()
    (tmp_path / "custom.lua").write_text(page.split("```lua")[1].split("```")[0])
    program = build(net.save(tmp_path), "--rules", tmp_path / "custom.lua", "--output", "ScaledSum_1")
    assert program.run({"input_0": np.ones(3, np.float32)})["ScaledSum_1"].tolist() == [3, 4, 5]


def test_damaged_files_end_in_a_message_or_in_code(tmp_path):
    path, chance = controlled().save(tmp_path), random.Random(1)
    whole = path.read_bytes()
    for _ in range(25):
        data = bytearray(whole[: chance.randrange(8, len(whole))] if chance.random() < 0.2 else whole)
        data[chance.randrange(len(data))] = chance.choice([0, 1, 0x7F, 0xFF, chance.randrange(256)])
        path.write_bytes(data)
        outcome = Generated(path, ["--target", "portable"])
        assert outcome.status == 0 or (outcome.status == 1 and "error:" in outcome.stderr), outcome.stderr


@pytest.mark.wide
@pytest.mark.parametrize("path", REAL_MODELS, ids=lambda path: path.stem)
def test_real_models(path, tmp_path):
    """A model with variables gets a stream of 200 frames."""
    copy = with_logits(path, tmp_path)
    program, session = build(copy, "--weights", "incbin"), litert_session(copy)
    slack = 5e-2 if "quant" in path.stem else 1e-4
    for frame in range(200 if "net_state" in program.generated.header else 3):
        inputs = seeded_inputs(path, frame)
        assert_within_steps(program.run(inputs), session(inputs), 3, slack)
