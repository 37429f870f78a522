"""ONNX Runtime, one node at a time, so that every value can be seen, and disturbed."""

import functools
from collections.abc import Callable

import numpy as np
import onnx
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from tests.support import Tensors
from tests.support.oracle import reference_session

from .problem import Problem, declaration, model_of, reads

# What ONNX Runtime raises for a node that is invalid, or that it has no kernel for.
REJECTIONS = (errors.Fail, errors.InvalidArgument, errors.InvalidGraph, errors.NotImplemented, errors.RuntimeException)

# Without VNNI, ONNX Runtime's products with signed bytes saturate. These get the same numbers as unsigned ones.
BYTE_PRODUCTS = {"ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul"}

Step = Callable[[Tensors], Tensors]


@functools.lru_cache(512)
def session(node_bytes: bytes, inputs: tuple[tuple[str, np.dtype], ...], opset: int) -> Step:
    node = onnx.NodeProto.FromString(node_bytes)
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
    graph = onnx.helper.make_graph([node], "step", [declaration(*each) for each in inputs], outputs)
    return reference_session(model_of(graph, opset))


def step_of(node: onnx.NodeProto, opset: int) -> Step:
    """Takes the values so far, and gives the node's. Nodes that differ only in names share a session."""
    taken, made = reads(node), [name for name in node.output if name]
    has_subgraph = any(attribute.HasField("g") for attribute in node.attribute)
    alias = {name: name if has_subgraph else f"a{index}" for index, name in enumerate(taken + made)}
    inputs, outputs = ([alias.get(name, "") for name in names] for names in (node.input, node.output))
    plain = onnx.NodeProto(op_type=node.op_type, domain=node.domain, input=inputs, output=outputs)
    plain.attribute.extend(node.attribute)
    key = plain.SerializeToString()

    def run(values: Tensors) -> Tensors:
        feed = {alias[name]: values[name] for name in taken}
        types = tuple((name, array.dtype) for name, array in feed.items())
        return dict(zip(made, session(key, types, opset)(feed).values()))

    def run_unsigned(values: Tensors) -> Tensors:
        signed = {name: values[name].view(np.uint8) ^ np.uint8(128) for name in taken if values[name].dtype == np.int8}
        [(name, result)] = run(values | signed).items()
        is_signed = result.dtype == np.uint8 and node.input[7] in signed
        return {name: (result ^ np.uint8(128)).view(np.int8) if is_signed else result}

    return run_unsigned if node.op_type in BYTE_PRODUCTS else run


class Reference:
    def __init__(self, problem: Problem) -> None:
        graph, opset = problem.model.graph, problem.model.opset_import[0].version
        self.problem = problem
        self.constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self.steps = [(node, step_of(node, opset)) for node in graph.node]

    def values(self, run: Callable[[onnx.NodeProto, Step, Tensors], Tensors] | None = None) -> list[Tensors]:
        """Every value of every call. `run` may stand between each node and its step."""
        calls: list[Tensors] = []
        for inputs in self.problem.calls:
            values = self.constants | inputs
            if calls:
                values |= {old: calls[-1][new] for new, old in self.problem.states.items()}
            for node, step in self.steps:
                values |= run(node, step, values) if run else step(values)
            calls.append(values)
        return calls
