"""Small models that between them use every kind of kernel."""

import math

import numpy as np
import onnx

from tests.support import graph, random_array


def weights(**shapes: list[int]) -> dict[str, np.ndarray]:
    """Random weights that keep the activations near 1, when each output sums all but the first axis."""
    return {
        name: random_array(shape, seed=name) * np.float32(math.sqrt(3 / math.prod(shape[1:])))
        for name, shape in shapes.items()
    }


def detector() -> onnx.ModelProto:
    """Dense, depthwise, pointwise and transposed convolutions, pools, a resize and a classifier head."""
    return graph(
        """(float[1,3,22,26] image) => (heat, classes) {
            a = Conv <pads=[1,1,1,1], strides=[2,2]> (image, stem)
            b = BatchNormalization(a, scale, shift, mean, variance)
            c = HardSwish(b)
            d = Conv <pads=[1,1,1,1], group=20> (c, depthwise)
            e = Relu(d)
            squeezed = GlobalAveragePool(e)
            excited = Conv(squeezed, excite)
            gate = Sigmoid(excited)
            f = Mul(e, gate)
            g = Conv(f, project, shift)
            h = Add(g, c)
            i = MaxPool <kernel_shape=[2,2], strides=[2,2]> (h)
            j = Conv <pads=[1,1,1,1]> (i, dense)
            k = Tanh(j)
            l = Resize <mode="linear"> (k, , twice)
            m = ConvTranspose <strides=[2,2]> (i, widen)
            heat = Concat <axis=1> (l, m)
            n = Flatten(k)
            logits = Gemm <transB=1> (n, head)
            classes = Softmax(logits)
        }""",
        variance=random_array([20], low=0.5, high=2),
        twice=[1.0, 1.0, 2.0, 2.0],
        **weights(stem=[20, 3, 3, 3], scale=[20], shift=[20], mean=[20], depthwise=[20, 1, 3, 3]),
        **weights(excite=[20, 20, 1, 1], project=[20, 20, 1, 1], dense=[8, 20, 3, 3], widen=[20, 3, 2, 2]),
        **weights(head=[5, 8 * 5 * 6]),
    )


def encoder() -> onnx.ModelProto:
    """A table look-up, attention, a norm and an LSTM, over a sentence whose length is called `length`."""
    return graph(
        """(int64[1,length] tokens) => (states, last) {
            x = Gather(table, tokens)
            q = MatMul(x, query)
            k = MatMul(x, key)
            kt = Transpose <perm=[0,2,1]> (k)
            scores = MatMul(q, kt)
            attention = Softmax(scores)
            mixed = MatMul(attention, x)
            sum = Add(mixed, x)
            normal = LayerNormalization(sum, gain, bias)
            states = Gelu(normal)
            steps = Transpose <perm=[1,0,2]> (states)
            every, last = LSTM <hidden_size=6> (steps, input_weights, recurrent_weights)
        }""",
        table=random_array([11, 20]),
        **weights(query=[20, 20], key=[20, 20], gain=[20], bias=[20]),
        **weights(input_weights=[1, 24, 20], recurrent_weights=[1, 24, 6]),
    )


def scanner() -> onnx.ModelProto:
    """A convolution, a pool and a product over a picture whose width is called `width`."""
    return graph(
        """(float[1,3,8,width] image) => (letters) {
            a = Conv <pads=[1,1,1,1]> (image, filters)
            b = Relu(a)
            c = MaxPool <kernel_shape=[8,2], strides=[8,2]> (b)
            d = Transpose <perm=[0,2,3,1]> (c)
            letters = MatMul(d, alphabet)
        }""",
        **weights(filters=[18, 3, 3, 3], alphabet=[18, 7]),
    )


def brancher() -> onnx.ModelProto:
    """Control flow, and outputs whose size depends on the data."""
    return graph(
        """(float[2,3] x, bool flag) => (y, places, best, ranks) {
            chosen = If(flag) <
                then_branch = yes () => (float[2,3] a) { a = Neg(x) },
                else_branch = no () => (float[2,3] b) { b = Exp(x) }>
            y = Loop(trips, , chosen) <body = step (int64 i, bool go, float[2,3] old) => (bool on, float[2,3] new) {
                on = Identity(go)
                new = Add(old, x)
            }>
            positive = Relu(x)
            places = NonZero(positive)
            best, ranks = TopK(x, two)
        }""",
        trips=3,
        two=[2],
    )


def with_fixed_sizes(model: onnx.ModelProto, size: int = 6) -> onnx.ModelProto:
    for value in model.graph.input:
        for dimension in value.type.tensor_type.shape.dim:
            dimension.dim_value = dimension.dim_value or size
    return model
