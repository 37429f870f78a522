"""Views and the memory plan: what needs no copy gets none, and the workspace can be kept small."""

import re

import numpy as np

from tests.support import check, generate, graph, random_array, refusal


def kernels(generated):
    return re.findall(r'NET_STEP\(\d+, "([a-z_]+)_\d+"', generated.source)


def workspace(generated):
    return int(re.search(r"NET_WORKSPACE_SIZE (\d+)", generated.header)[1])


def test_producers_write_into_a_concat_and_readers_take_slices():
    text = """(float[9,24] x, float[24,20] u, float[24,12] v) => (y) {
        a = MatMul(x, u) b = MatMul(x, v) c = Concat<axis=1>(a, b) d = Slice(c, first, last, axis) y = Softmax(d)
    }"""
    program = check(graph(text, first=[3], last=[30], axis=[1]), "--no-rules")
    assert kernels(program) == ["product", "product", "softmax"]


def test_a_product_writes_in_the_order_that_a_reshape_needs():
    text = """(float[3,5,8] x, float[3,8,16] v) => (y) {
        a = MatMul(x, v) b = Transpose<perm=[1,0,2]>(a) c = Reshape(b, shape) y = MatMul(c, w)
    }"""
    program = check(graph(text, shape=[5, 48], w=random_array([48, 16])), "--no-rules")
    assert kernels(program) == ["product", "product"]


def test_an_output_that_is_an_input_or_is_repeated_is_copied():
    check(graph("(float[5,3] x) => (y, z, v) { y = Identity(x) z = Relu(x) v = Identity(z) }"))


def test_a_result_overwrites_a_side_that_dies():
    text = "(float[64,64] x) => (y) { a = Softmax(x) b = MatMul(x, w) c = Add(a, b) y = Softmax(c) }"
    program = check(graph(text, w=random_array([64, 64])))
    assert workspace(program.generated) < 1.1 * 64 * 64 * 4


def branches():
    """Four wide tensors that the file makes one after the other, and only then shrinks."""
    wide = " ".join(f"wide{i} = MatMul(x, w{i})" for i in range(4))
    small = " ".join(f"small{i} = ReduceMax(wide{i}, axis)" for i in range(4))
    text = f"(float[32,8] x) => (y) {{ {wide} {small} y = Concat<axis=1>(small0, small1, small2, small3) }}"
    return graph(text, axis=[1], **{f"w{i}": random_array([8, 256], seed=i) for i in range(4)})


def test_optimize_size_orders_nodes_for_least_memory():
    assert workspace(generate(branches(), "--no-rules")) > 4 * 32 * 256 * 4
    program = check(branches(), "--no-rules", "--optimize", "size")
    assert workspace(program.generated) < 1.1 * 32 * 256 * 4


def test_max_workspace_is_exact_and_shows_the_peak():
    needed = workspace(generate(branches(), "--no-rules"))
    generate(branches(), "--no-rules", "--max-workspace", needed)
    message = refusal(branches(), "--no-rules", "--max-workspace", needed - 1)
    assert f"needs {needed} bytes" in message
    assert all(f'32768  result float32[32,256] of node "wide{i}"' in message for i in range(4))
    assert "or a quantised model" in message


def test_max_workspace_does_not_advise_quantising_twice():
    text = """(float[64,64] x) => (y) { q = QuantizeLinear(x, s, z)  h = QLinearMatMul(q, s, z, w, s, z, s, z)
        g = QLinearMatMul(h, s, z, w, s, z, s, z)  y = DequantizeLinear(g, s, z) }"""
    model = graph(text, s=np.float32(0.1), z=np.int8(0), w=np.ones([64, 64], np.int8))
    assert refusal(model, "--max-workspace", "100").endswith("try --optimize size, or smaller inputs\n")
    assert refusal(model, "--max-workspace", "100", "--optimize", "size").endswith("try smaller inputs\n")
