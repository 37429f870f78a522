"""Weights that are stored small: --weight-type, and models that come with 4-bit or 8-bit blocks."""

import numpy as np
import onnx
import pytest

from tests.support import (
    EVERY_TARGET,
    NATIVE,
    Case,
    build,
    check,
    check_all,
    graph,
    random_array,
    random_inputs,
    reference,
    refusal,
)

LAYERS = """(int64[7] tokens, float[1,20,9,9] image) => (y, z, states) {
    rows = Gather(table, tokens) hidden = MatMul(rows, first) active = Tanh(hidden) y = MatMul(active, second)
    z = Conv<group=2, pads=[1,1,1,1]>(image, filters, bias)
    steps = Unsqueeze(rows, one) states = LSTM<hidden_size=32>(steps, w, r)
}"""
SHAPES = {
    "table": [40, 64],
    "first": [64, 75],
    "second": [75, 48],
    "filters": [42, 10, 3, 3],
    "bias": [42],
    "w": [1, 128, 64],
    "r": [1, 128, 32],
}
# The most error, as a share of the largest answer, and the most bytes, as a share of float32's.
BOUNDS = {"f16": (0.002, 0.52), "bf16": (0.02, 0.52), "int8": (0.03, 0.35), "int4": (0.2, 0.33)}


@pytest.mark.parametrize("weight_type", BOUNDS)
@pytest.mark.parametrize(
    "toolchain", [NATIVE, *(pytest.param(each, marks=pytest.mark.wide) for each in EVERY_TARGET)], ids=str
)
def test_narrow_weights_are_smaller_and_close(weight_type, toolchain):
    weights = {name: random_array(shape, low=-0.3, high=0.3) for name, shape in SHAPES.items()}
    model = graph(LAYERS, one=[1], **weights)
    inputs = random_inputs(model, given={"tokens": random_array([7], np.int64, 0, 39)})
    program = build(model, "--weight-type", weight_type, toolchain=toolchain)
    error, size = BOUNDS[weight_type]
    assert program.generated.weight_bytes < size * 1.1 * sum(array.nbytes for array in weights.values())
    actual = program.run(inputs)
    for name, expected in reference(model, inputs).items():
        assert np.abs(actual[name] - expected).max() < error * np.abs(expected).max(), name


def test_weights_too_large_for_float16_stay_as_they_are():
    model = graph("(float[3,40] x) => (y) { y = MatMul(x, w) }", w=random_array([40, 40], low=-1e6, high=1e6))
    check_all([Case("large", model)], "--weight-type", "f16")


def block_product(rows, depth, columns, bits, zero_points):
    blocks = -(-depth // 32)
    weights = {
        "b": random_array([columns, blocks, 4 * bits], np.uint8, 0, 255),
        "s": random_array([columns * blocks], low=0.01, high=0.1),
    }
    if zero_points:
        weights["z"] = random_array([columns * -(-blocks * bits // 8)], np.uint8, 0, 255)
    call = f"com.microsoft.MatMulNBits<K={depth}, N={columns}, bits={bits}, block_size=32>(x, {', '.join(weights)})"
    text = f"(float[1,{rows},{depth}] x) => (y) {{ t = {call} y = Relu(t) }}"
    return Case(text, graph(text, **weights))


@pytest.mark.parametrize("toolchain", EVERY_TARGET, ids=str)
def test_products_with_blocks(toolchain):
    shapes = [(1, 96, 70, 4, True), (13, 64, 24, 4, False), (5, 32, 33, 8, True), (3, 40, 16, 4, True)]
    check_all([block_product(*shape) for shape in shapes], toolchain=toolchain)


def test_blocks_stay_small():
    program = build(block_product(1, 256, 64, 4, True).model)
    assert program.generated.weight_bytes <= 256 * 64 * 6 // 8


def four_bit_model(text):
    codes = onnx.helper.make_tensor("codes", onnx.TensorProto.INT4, [64, 41], random_array([64 * 41], np.int8, -8, 7))
    model = graph(f"(float[3,64] x) => (y) {{ {text} }}", s=random_array([2, 41], low=0.01, high=0.1))
    model.graph.initializer.append(codes)
    return model


def test_four_bit_dequantize_stays_small():
    model = four_bit_model("w = DequantizeLinear<axis=0, block_size=32>(codes, s) y = MatMul(x, w)")
    assert check(model).generated.weight_bytes < 64 * 41
    check(model, "--no-rules")


def test_other_uses_of_four_bits_are_refused():
    assert "int4, which only DequantizeLinear" in refusal(four_bit_model("y = QuantizeLinear(x, s, codes)"))
