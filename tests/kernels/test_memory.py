"""Views and the memory plan: what needs no copy gets none, and the workspace can be kept small."""

import re

import numpy as np

from tests.support import check, generate, graph, random_array, refusal


def test_producers_write_into_a_concat_and_readers_take_slices():
    text = """(float[9,24] x, float[24,20] u, float[24,12] v) => (y) {
        a = MatMul(x, u) b = MatMul(x, v) c = Concat<axis=1>(a, b) d = Slice(c, first, last, axis) y = Softmax(d)
    }"""
    program = check(graph(text, first=[3], last=[30], axis=[1]), "--no-rules")
    assert program.generated.kernels == ["product", "product", "softmax"]


def test_a_product_writes_in_the_order_that_a_reshape_needs():
    text = """(float[3,5,8] x, float[3,8,16] v) => (y) {
        a = MatMul(x, v) b = Transpose<perm=[1,0,2]>(a) c = Reshape(b, shape) y = MatMul(c, w)
    }"""
    program = check(graph(text, shape=[5, 48], w=random_array([48, 16])), "--no-rules")
    assert program.generated.kernels == ["product", "product"]


def test_an_instance_norm_keeps_the_channels_last():
    text = """(float[2,20,8,12] x) => (y) {
        a = Conv(x, w) b = InstanceNormalization(a, gain, gain) c = Relu(b) y = MaxPool<kernel_shape=[2,2]>(c)
    }"""
    program = check(graph(text, w=random_array([20, 20, 1, 1]), gain=random_array([20])))
    assert program.generated.kernels == ["product", "norm", "pool", "copy"]


def test_an_output_that_is_an_input_or_is_repeated_is_copied():
    check(graph("(float[5,3] x) => (y, z, v) { y = Identity(x) z = Relu(x) v = Identity(z) }"))


def test_a_result_overwrites_a_side_that_dies():
    text = "(float[64,64] x) => (y) { a = Softmax(x) b = MatMul(x, w) c = Add(a, b) y = Softmax(c) }"
    program = check(graph(text, w=random_array([64, 64])))
    assert program.generated.workspace_bytes < 1.1 * 64 * 64 * 4


def branches():
    """Four wide tensors that the file makes one after the other, and only then shrinks."""
    wide = " ".join(f"wide{i} = MatMul(x, w{i})" for i in range(4))
    small = " ".join(f"small{i} = ReduceMax(wide{i}, axis)" for i in range(4))
    text = f"(float[32,8] x) => (y) {{ {wide} {small} y = Concat<axis=1>(small0, small1, small2, small3) }}"
    return graph(text, axis=[1], **{f"w{i}": random_array([8, 256], seed=i) for i in range(4)})


def test_optimize_size_orders_nodes_for_least_memory():
    assert generate(branches(), "--no-rules").workspace_bytes > 4 * 32 * 256 * 4
    program = check(branches(), "--no-rules", "--optimize", "size")
    assert program.generated.workspace_bytes < 1.1 * 32 * 256 * 4


def test_max_workspace_is_met_or_the_least_is_shown():
    quickest = generate(branches(), "--no-rules").workspace_bytes
    assert generate(branches(), "--no-rules", "--max-workspace", quickest).workspace_bytes == quickest
    message = refusal(branches(), "--no-rules", "--max-workspace", 1000)
    assert 'result float32[32,256] of node "wide' in message and "or a quantised model" in message
    least = int(re.search(r"needs (\d+) bytes at the least", message)[1])
    assert check(branches(), "--no-rules", "--max-workspace", least).generated.workspace_bytes <= least < quickest / 3
    refusal(branches(), "--no-rules", "--max-workspace", least - 1)


def test_max_workspace_takes_no_more_bands_than_it_must():
    layers = " ".join(f"t{i + 1} = Conv<pads=[1,1,1,1]>(t{i}, w)" for i in range(4))
    model = graph(f"(float[1,8,40,16] t0) => (t4) {{ {layers} }}", w=random_array([8, 8, 3, 3]) / 4)
    quickest = generate(model).workspace_bytes
    near, far = (generate(model, "--max-workspace", int(quickest * share)) for share in (0.9, 0.4))
    assert far.workspace_bytes <= 0.4 * quickest < near.workspace_bytes <= 0.9 * quickest
    assert f"the quickest schedule needs {quickest} bytes" in far.stderr and "% slower" in far.stderr
    check(model, "--max-workspace", int(quickest * 0.4))


def test_max_workspace_does_not_advise_quantising_twice():
    text = """(float[64,64] x) => (y) { q = QuantizeLinear(x, s, z)  h = QLinearMatMul(q, s, z, w, s, z, s, z)
        g = QLinearMatMul(h, s, z, w, s, z, s, z)  y = DequantizeLinear(g, s, z) }"""
    model = graph(text, s=np.float32(0.1), z=np.int8(0), w=np.ones([64, 64], np.int8))
    assert refusal(model, "--max-workspace", "100").endswith("try smaller inputs\n")
