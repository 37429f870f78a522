"""The operators that ONNX Runtime's optimiser leaves in saved models."""

import re

import numpy as np

from tests.support import Case, assert_agree, build, check, check_all, graph, random_array, random_inputs, reference
from tests.support.oracle import COARSE_SLACK

INPUTS = {
    "m": [3, 8], "x": [2, 3, 8], "skip": [2, 3, 8], "k": [2, 5, 8], "v": [2, 5, 8], "k4": [2, 2, 5, 4],
    "v4": [2, 2, 5, 4], "past": [2, 2, 2, 5, 4], "bias4": [1, 2, 3, 3], "swapped": [8, 2, 3],
    "queries": [1, 3, 32], "shared": [1, 3, 16], "packed": [1, 3, 64], "cache": [1, 1, 5, 16], "token": [2, 1, 32],
    "one": [2, 1, 16], "caches": [2, 1, 5, 16],
}  # fmt: skip
INTEGERS = {
    "ids": [[1, 7, 3], [0, 0, 5]], "segments": [[0, 1, 1], [0, 0, 1]], "mask": [[1, 1, 0], [1, 0, 0]], "ends": [2, 3],
    "spans": [3, 2, 1, 0], "mask3": [np.tri(3), np.tri(3).T], "two": [2], "three": [3], "seven": [7],
    "eight": [8], "fives": [5, 5], "six": [6],
}  # fmt: skip
WEIGHTS = {"w": [8, 8], "gamma": [8], "beta": [8], "qkv": [8, 24], "qkv_bias": [24], "cos": [9, 8], "sin": [9, 8]}
TEXTS = [
    'y = FusedGemm<transB = 1, alpha = 0.5, activation = "LeakyRelu", activation_alpha = 0.2>(m, w, beta)',
    "y = FusedMatMul<transB = 1, alpha = 0.5>(x, k)",
    "y = FusedMatMul<transA = 1, transBatchA = 1, transBatchB = 1>(swapped, swapped)",
    "y = Gelu(x)",
    "y = BiasGelu(x, beta)",
    "y = FastGelu(x, beta)",
    "y = QuickGelu(x)",
    "y = SkipLayerNormalization(x, skip, gamma, beta)",
    'y, "", "", sum = SkipLayerNormalization<epsilon = 0.1>(x, skip, gamma, "", beta)',
    "y = SkipSimplifiedLayerNormalization(x, skip, gamma, beta)",
    "y, lengths, sum = EmbedLayerNormalization(ids, segments, w, w, w, gamma, beta, mask)",
    'y, lengths = EmbedLayerNormalization(ids, "", w, w, "", gamma, beta, mask, segments)',
    *(f"y = Attention<num_heads = 2>(x, qkv, qkv_bias, {mask})" for mask in ("mask", "ends", "spans", "mask3")),
    'y = Attention<num_heads = 2, qkv_hidden_sizes = [6, 6, 12], scale = 0.3>(x, qkv, qkv_bias, "", "", bias4)',
    'y, present = Attention<num_heads = 2, unidirectional = 1>(x, qkv, qkv_bias, "", past)',
    "y = MultiHeadAttention<num_heads = 2>(x, k, v, qkv_bias)",
    "y = MultiHeadAttention<num_heads = 2>(x, k4, v4)",
    'y = MultiHeadAttention<num_heads = 2, unidirectional = 1>(x, x, skip, "", mask, bias4)',
    'y, keys, values = MultiHeadAttention<num_heads = 2>(x, x, skip, qkv_bias, "", "", k4, v4)',
    *(
        f"y, keys, values = GroupQueryAttention<num_heads = 2, kv_num_heads = 1{rest}"
        for rest in (
            '>(queries, shared, shared, "", "", two, three)',
            ', do_rotary = 1, softcap = 0.5>(packed, "", "", cache, cache, seven, eight, cos, sin)',
            ", local_window_size = 2, scale = 0.7>(queries, shared, shared, cache, cache, seven, eight)",
            ", do_rotary = 1, rotary_interleaved = 1>(token, one, one, caches, caches, fives, six, cos, sin)",
        )
    ),
]


def case(text):
    results, call = text.split(" = ", 1)
    names = set(re.findall(r"\w+", call[call.index("(") :]))
    integers = {name: np.array(value, np.int32) for name, value in INTEGERS.items() if name in names}
    inputs = [f"float{shape} {name}" for name, shape in INPUTS.items() if name in names]
    inputs += [f"int32{list(value.shape)} {name}" for name, value in integers.items()]
    weights = {name: random_array(shape, seed=name) for name, shape in WEIGHTS.items() if name in names}
    outputs = ", ".join(re.findall(r"\w+", results))
    return Case(
        text, graph(f"({', '.join(inputs)}) => ({outputs}) {{ {results} = com.microsoft.{call} }}", **weights), integers
    )


def test_operators():
    check_all(map(case, TEXTS))


def test_a_padded_sequence_gives_grouped_attention_a_status():
    padded = case('y = GroupQueryAttention<num_heads = 2, kv_num_heads = 1>(packed, "", "", cache, cache, six, eight)')
    assert build(padded.model).status(random_inputs(padded.model, given=padded.inputs)) != 0


def test_rotary_embedding():
    text = """(float[2,3,16] x, float[2,2,3,8] heads) => (y, z) {
        y = com.microsoft.RotaryEmbedding(x, first, cos, sin)
        z = com.microsoft.RotaryEmbedding<interleaved = 1>(heads, positions, cos, sin)
    }"""
    tables = {name: random_array([9, 4], seed=name) for name in ("cos", "sin")}
    check(graph(text, first=[4], positions=[[0, 5, 2], [8, 1, 1]], **tables))


def test_dynamically_quantised_layers():
    text = """(float[4,2,8] x) => (y, h, c, attended) {
        y, h, c = com.microsoft.DynamicQuantizeLSTM<hidden_size = 3, direction = "bidirectional">(
            x, w, r, b, "", "", "", "", scales, zeros, scale, zero)
        codes, x_scale, x_zero = DynamicQuantizeLinear(x)
        attended = com.microsoft.QAttention<num_heads = 2>(codes, qkv, bias, x_scale, step, "", x_zero, middle)
    }"""
    shapes = {"w": [2, 8, 12], "r": [2, 3, 12], "qkv": [8, 24]}
    model = graph(
        text,
        **{name: random_array(shape, np.uint8, 0, 255) for name, shape in shapes.items()},
        b=random_array([2, 24]),
        bias=random_array([24]),
        scales=random_array([2, 12], low=0.002, high=0.006),
        zeros=np.full([2, 12], 128, np.uint8),
        scale=[0.004, 0.008],
        zero=np.array([120, 135], np.uint8),
        step=0.005,
        middle=np.uint8(125),
    )
    inputs = random_inputs(model)
    assert_agree(build(model).run(inputs), reference(model, inputs), COARSE_SLACK)
