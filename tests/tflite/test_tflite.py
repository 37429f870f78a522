"""TensorFlow Lite's operators, against LiteRT."""

import os
from pathlib import Path

import numpy as np
import pytest
from flatbuffers import flexbuffers

from tests.support import ROOT, build, random_array, refusal
from tests.tflite.litert import (
    Graph,
    assert_within_steps,
    check,
    litert_session,
    open_model,
    options,
    seeded_inputs,
    with_logits,
)

REAL_MODELS = [
    path
    for folder in os.environ.get("MODELS", "").split(":")
    if folder
    for path in sorted(Path(folder).glob("*.tflite"))
]
SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4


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


def test_rarer_arithmetic(tmp_path):
    net = Graph()
    x, y = net.input([3, 8]), net.input([3, 8])
    integers = net.add("CAST", net.add("MUL", x, 90.0), dtype=np.int32)
    net.add("ATAN2", x, y)
    net.add("ATAN2", net.add("ROUND", net.add("ABS", x)), net.add("FLOOR", net.add("ADD", y, 0.5)))
    net.add("RIGHT_SHIFT", integers, [0, 1, 2, 3, 4, 5, 31, 40])
    net.add("BITCAST", x, dtype=np.int32)
    net.add("BUCKETIZE", x, given=options("Bucketize", boundaries=[-0.5, 0.0, 0.3]), dtype=np.int32)
    net.add("FAKE_QUANT", x, given=options("FakeQuant", min=-0.7, max=0.9, numBits=4))
    check(net, tmp_path)


def test_random_numbers(tmp_path):
    net = Graph()
    for name in ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"]:
        net.add(name, net.constant([4000]), dtype=np.float32)
    net.add("MULTINOMIAL", net.input([1, 2]), 4000, dtype=np.int64)
    uniform, normal, drawn = build(net.save(tmp_path)).run({"input_4": np.log([[1, 3]], dtype=np.float32)}).values()
    found = [uniform.mean(), uniform.var(), normal.mean(), normal.var(), drawn.mean()]
    assert found == pytest.approx([1 / 2, 1 / 12, 0, 1, 3 / 4], abs=0.06)


def test_indexing(tmp_path):
    net = Graph()
    x, cube = net.input([6, 4]), net.input([2, 4, 5])
    ids = net.add("CAST", net.add("MUL", net.input([6]), 3.9), dtype=np.int32)
    for name in ["SUM", "MAX", "MIN", "PROD"]:
        net.add(f"UNSORTED_SEGMENT_{name}", x, ids, 5)
    net.add("SEGMENT_SUM", x, [0, 0, 1, 2, 2, 2])
    places = [net.tensor("values", [], np.int32), net.tensor("places", [], np.int32)]
    net.operator("UNIQUE", [ids], places, options("Unique", idxOutType=2))
    net.add("SPARSE_TO_DENSE", [[0, 1], [2, 3]], [3, 4], net.input([2]), 1.5, given=options("SparseToDense"))
    net.add("MATRIX_DIAG", x)
    net.add("MATRIX_SET_DIAG", cube, net.input([2, 4]))
    net.add("DILATE", x, [2, 3], 0.5)
    net.add("BROADCAST_ARGS", net.add("SHAPE", x, given=options("Shape", outType=2), dtype=np.int32), [5, 1, 1])
    check(net, tmp_path, calls=2)


def test_slices_at_computed_places(tmp_path):
    net = Graph()
    x = net.input([8, 5])
    best = net.add("ARG_MAX", net.input([3]), 0, given=options("ArgMax", outputType=2), dtype=np.int32)
    place = net.add("ADD", best, 1, given=options("Add"))

    def pair(first, second):
        made = net.tensor("pair", [2], np.int32)
        net.operator("PACK", [first, second], [made], options("Pack", valuesCount=2))
        return made

    net.add("SLICE", x, pair(place, 1), [2, 3])
    net.add("SLICE", x, pair(place, place), [-1, 1])
    net.add("SLICE", x, [1, 0], pair(place, net.add("SUB", net.add("MUL", place, 2), 3)))
    net.add("STRIDED_SLICE", x, pair(place, 0), pair(7, place), [2, 1], given=options("StridedSlice"))
    net.add("STRIDED_SLICE", x, pair(1, place), [4, 0], [1, 1], given=options("StridedSlice", shrinkAxisMask=2))
    check(net, tmp_path, calls=4)


def test_complex_numbers(tmp_path):
    net = Graph()
    frames = net.add("RFFT2D", net.input([5, 1, 50]), [1, 64], dtype=np.complex64)
    net.add("COMPLEX_ABS", net.add("SQUEEZE", frames, given=options("Squeeze", squeezeDims=[1])), dtype=np.float32)
    net.add("CAST", net.add("RESHAPE", frames, [5, 33]), dtype=np.float32)
    planes = net.add("RFFT2D", net.input([2, 6, 20]), [8, 16], dtype=np.complex64)
    net.add("REAL", planes, dtype=np.float32)
    net.add("IMAG", planes, dtype=np.float32)
    check(net, tmp_path)
    net.add("COMPLEX_ABS", net.add("MUL", planes, planes), dtype=np.float32)
    assert "(tflite.MUL): complex numbers are not supported here" in refusal(net.save(tmp_path))


def test_transposed_convolutions_of_volumes_and_of_mediapipe(tmp_path):
    net = Graph()
    given = options("Conv3D", padding=SAME, strideD=2, strideH=1, strideW=3)
    volume = net.input([1, 3, 4, 2, 5])
    net.add("CONV_3D_TRANSPOSE", [1, 6, 4, 6, 2], net.weights(3, 2, 4, 2, 5), volume, net.weights(2), given=given)
    for taps, padding, size in [(2, 1, 8), (4, 1, 8), (3, 2, 9)]:
        inputs = [net.input([1, 4, 4, 3]), net.weights(2, taps, taps, 3), net.weights(2)]
        result = net.tensor("larger", [1, size, size, 2], np.float32)
        net.operator("Convolution2DTransposeBias", inputs, [result], np.array([padding, 2, 2], np.int32).tobytes())
    check(net, tmp_path, is_plain=False)


@pytest.mark.parametrize("kind", [(np.float32, None), (np.int8, (0.1, 0))], ids=["float32", "int8"])
def test_nearest_neighbours_on_a_boundary(kind, tmp_path):
    net = Graph()
    x = net.input([1, 14, 26, 2], *kind)
    for size in [[8, 22], [10, 14], [42, 44], [1, 26 * 41]]:
        for mode in [{}, {"alignCorners": True}, {"halfPixelCenters": True}]:
            net.add("RESIZE_NEAREST_NEIGHBOR", x, size, given=options("ResizeNearestNeighbor", **mode))
    check(net, tmp_path)


def test_suppression(tmp_path):
    net = Graph()
    inputs = [net.input([40, 4]), net.input([40]), 30, 0.2, 0.1]
    for name, kinds, sigma in [("V4", [np.int32] * 2, []), ("V5", [np.int32, np.float32, np.int32], [0.0])]:
        net.operator(f"NON_MAX_SUPPRESSION_{name}", inputs + sigma, [net.tensor("kept", [], kind) for kind in kinds])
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
    net.add("SKIP_GRAM", net.input([3]))
    message = refusal(net.save(tmp_path))
    assert "tflite.custom.ScaledSum" in message and "tflite.SKIP_GRAM" in message
    page = (ROOT / "docs/tflite.md").read_text()
    (tmp_path / "custom.lua").write_text(page.split("```lua")[1].split("```")[0])
    program = build(net.save(tmp_path), "--rules", tmp_path / "custom.lua", "--output", "ScaledSum_1")
    assert program.run({"input_0": np.ones(3, np.float32)})["ScaledSum_1"].tolist() == [3, 4, 5]


def test_custom_options_after_the_flatbuffer(tmp_path):
    net = Graph()
    words, place = np.array([1, 2, 2], np.int32).tobytes(), 4096
    inputs = [net.input([1, 4, 4, 3]), net.weights(2, 2, 2, 3), net.weights(2)]
    net.operator("Convolution2DTransposeBias", inputs, [net.tensor("larger", [1, 8, 8, 2], np.float32)], words)
    given = seeded_inputs(net.save(tmp_path))
    expected = litert_session(net.save(tmp_path))(given)
    moved = {"customOptions": None, "largeCustomOptionsOffset": place, "largeCustomOptionsSize": len(words)}
    vars(net.source.operators[0]).update(moved)
    path = net.save(tmp_path)
    assert "damaged" in refusal(path)
    path.write_bytes(path.read_bytes().ljust(place, b"\0") + words)
    assert_within_steps(build(path).run(given), expected, 0)


def test_a_model_for_an_accelerator_is_named_as_one(tmp_path):
    net = Graph()
    net.add("ethos-u", net.constant([1, 2]), net.tensor("scratch", [64], np.uint8), net.input([3]), given=b"\1\4\1")
    assert "as it was before Vela converted it" in refusal(net.save(tmp_path))


def test_shapes_from_the_data(tmp_path):
    net = Graph()
    x, shape = net.input([6]), net.input([2], np.int32)
    net.add("RESHAPE", x, shape)
    count = net.add("ABS", net.add("REDUCE_MAX", shape, [0], given=options("Reducer")))
    net.add("RANGE", 1, count, 1)
    net.add("FILL", net.add("ABS", shape), net.add("SUM", x, [0], given=options("Reducer")), dtype=np.float32)
    path = net.save(tmp_path)
    inputs = {"input_0": random_array([6]), "input_1": np.int32([-1, 3])}
    assert_within_steps(build(path, "--max-size", "6").run(inputs), litert_session(path, True)(inputs), 0)


def probabilities(real):
    return np.clip(np.rint(256 * real) - 128, -128, 127)


# Where one step in a logit is many in the output, that is held to the model's own logits, and those to LiteRT's.
ENDINGS = {
    "dtln_int8_lstm": lambda logits: probabilities(1 / (1 + np.exp(-logits))),
    "mcunet_vww": lambda logits: logits,
    "mlperf_resnet_int8": lambda logits: probabilities(np.exp(logits) / np.exp(logits).sum()),
}


@pytest.mark.wide
@pytest.mark.parametrize("path", REAL_MODELS, ids=lambda path: path.stem)
def test_real_models(path, tmp_path):
    """A model with variables gets a stream of 200 frames; with an integer LSTM, whose rounding drifts, of 8."""
    copy = with_logits(path, tmp_path)
    program, session = build(copy, "--weights", "incbin"), litert_session(copy)
    slack = 5e-2 if "quant" in path.stem else 1e-4
    frames = 8 if "int8_lstm" in path.stem else 200 if "net_state" in program.generated.header else 3
    for frame in range(frames):
        inputs = seeded_inputs(path, frame)
        actual, expected = program.run(inputs), session(inputs)
        if path.stem in ENDINGS:
            (name, _), (_, logits) = actual.items()
            scale, zero = open_model(copy).get_output_details()[1]["quantization"]
            wanted = ENDINGS[path.stem]((logits.astype(np.float32) - zero) * np.float32(scale))
            assert_within_steps({name: actual.pop(name)}, {name: wanted.astype(expected.pop(name).dtype)}, 1)
        assert_within_steps(actual, expected, 3, slack)
