"""The operators that ONNX Runtime's optimiser leaves in saved models."""

import re

import numpy as np

from tests.support import Case, check_all, graph, random_array

INPUTS = {
    "m": [3, 8], "x": [2, 3, 8], "skip": [2, 3, 8], "k": [2, 5, 8], "v": [2, 5, 8], "k4": [2, 2, 5, 4],
    "v4": [2, 2, 5, 4], "past": [2, 2, 2, 5, 4], "bias4": [1, 2, 3, 3], "swapped": [8, 2, 3],
}  # fmt: skip
INTEGERS = {
    "ids": [[1, 7, 3], [0, 0, 5]], "segments": [[0, 1, 1], [0, 0, 1]], "mask": [[1, 1, 0], [1, 0, 0]], "ends": [2, 3],
    "spans": [3, 2, 1, 0], "mask3": [np.tri(3), np.tri(3).T],
}  # fmt: skip
WEIGHTS = {"w": [8, 8], "gamma": [8], "beta": [8], "qkv": [8, 24], "qkv_bias": [24]}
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
