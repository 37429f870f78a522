"""Graphs of any number of nodes."""

import onnx

from tests.support import graph, random_array


def long_graph(node_count, block):
    """Repeats a block of (operator, inputs...), where an input counts back through the results or names a weight."""
    helper, nodes = onnx.helper, []
    for index in range(node_count):
        operator, *operands = block[index % len(block)]
        inputs = [operand if isinstance(operand, str) else f"v{max(index + 1 - operand, 0)}" for operand in operands]
        nodes.append(helper.make_node(operator, inputs, [f"v{index + 1}"]))
    model = graph("(float[8,8] v0) => (y) { }", w=random_array([8, 8]), b=random_array([8]))
    model.graph.node.extend(nodes)
    model.graph.output[0].name = f"v{node_count}"
    return model


BLOCKS = {
    "elementwise": [("Tanh", 1), ("Add", 1, 2)],
    "residual": [("MatMul", 1, "w"), ("Add", 1, "b"), ("Relu", 1), ("Transpose", 1), ("Add", 1, 5)],
}
