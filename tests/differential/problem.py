"""A model with the calls to try it on, and with what aotc must be told about its inputs and outputs."""

import dataclasses
import re
from collections.abc import Iterable, Sequence

import numpy as np
import onnx

from tests.support import Tensors
from tests.support.batch import add_prefix
from tests.support.graphs import OTHER_DOMAINS

SYMBOL = re.compile(r"[a-z]\w*")


@dataclasses.dataclass(frozen=True)
class Problem:
    model: onnx.ModelProto
    calls: list[Tensors]  # of a state, only the first call's value counts
    ranges: dict[str, str]  # by symbol, as --dim takes them
    states: dict[str, str]  # from an output to the input that it becomes
    channels_last: list[str]  # inputs and outputs that the caller holds that way
    halves: list[str]  # inputs that the caller holds as float16

    @property
    def outputs(self) -> list[str]:
        """Those that the caller sees."""
        return [output.name for output in self.model.graph.output if output.name not in self.states]

    @property
    def flags(self) -> list[str]:
        pairs = [("--dim", f"{symbol}={span}") for symbol, span in self.ranges.items()]
        pairs += [("--state", f"{new}={old}") for new, old in self.states.items()]
        pairs += [("--layout", f"{name}=nchw:nhwc") for name in self.channels_last]
        pairs += [("--type", f"{name}=float16") for name in self.halves]
        return [word for pair in pairs for word in pair]

    def as_held(self, tensors: Tensors) -> Tensors:
        """Inputs or outputs of the model, in the caller's layouts and types."""
        turned = {name: np.moveaxis(tensors[name], 1, -1) for name in self.channels_last if name in tensors}
        held = tensors | turned
        return held | {name: held[name].astype(np.float16) for name in self.halves if name in held}


def declaration(name: str, dtype: np.dtype, dims: Sequence[int | str | None] | None = None) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(dtype), dims)


def model_of(graph: onnx.GraphProto, opset: int) -> onnx.ModelProto:
    imports = [onnx.helper.make_opsetid(*pair) for pair in {"": opset, **OTHER_DOMAINS}.items()]
    return onnx.helper.make_model(graph, opset_imports=imports, ir_version=10)


def reads(node: onnx.NodeProto) -> list[str]:
    """The values that a node takes, with those that its subgraphs take from outside."""
    names = list(node.input)
    for body in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {value.name for value in body.input} | {name for inner in body.node for name in inner.output}
        names += [name for inner in body.node for name in reads(inner) if name not in own]
    return [name for name in dict.fromkeys(names) if name]


def live_part(graph: onnx.GraphProto, outputs: Iterable[onnx.ValueInfoProto]) -> onnx.GraphProto:
    """What these outputs need. A value that is declared as an input is no longer computed."""
    outputs = list(outputs)
    given, live, nodes = {value.name for value in graph.input}, {value.name for value in outputs}, []
    for node in reversed(graph.node):
        if live.intersection(node.output) - given:
            live.update(reads(node))
            nodes.append(node)
    inputs = [value for value in graph.input if value.name in live]
    constants = [tensor for tensor in graph.initializer if tensor.name in live]
    return onnx.helper.make_graph(nodes[::-1], graph.name, inputs, outputs, constants)


def pruned(problem: Problem) -> Problem:
    """Without whatever the caller's outputs do not need, in this call or a later one."""
    whole, states = problem.model.graph, dict[str, str]()
    while True:
        graph = live_part(whole, (each for each in whole.output if each.name in [*problem.outputs, *states]))
        inputs = {value.name for value in graph.input}
        needed = {new: old for new, old in problem.states.items() if old in inputs}
        if needed == states:
            break
        states = needed
    dims = " ".join(dim.dim_param for value in graph.input for dim in value.type.tensor_type.shape.dim)
    return Problem(
        model_of(graph, problem.model.opset_import[0].version),
        [{name: array for name, array in call.items() if name in inputs} for call in problem.calls],
        {symbol: span for symbol, span in problem.ranges.items() if symbol in SYMBOL.findall(dims)},
        states,
        [name for name in problem.channels_last if name in inputs or name in problem.outputs],
        [name for name in problem.halves if name in inputs],
    )


def merged(problems: Sequence[Problem]) -> Problem:
    """Side by side in one model, so that one run of the C compiler serves them all."""
    if len(problems) == 1:
        return problems[0]
    whole = Problem(onnx.ModelProto(), [{} for _ in problems[0].calls], {}, {}, [], [])
    whole.model.CopyFrom(model_of(onnx.GraphProto(), problems[0].model.opset_import[0].version))
    for index, problem in enumerate(problems):
        prefix, graph = f"g{index}_", onnx.GraphProto()
        graph.CopyFrom(problem.model.graph)
        add_prefix(graph, prefix)
        for dim in (dim for value in graph.input for dim in value.type.tensor_type.shape.dim if dim.dim_param):
            dim.dim_param = SYMBOL.sub(prefix + r"\g<0>", dim.dim_param)
        whole.model.graph.MergeFrom(graph)
        for call, own in zip(whole.calls, problem.calls):
            call.update({prefix + name: array for name, array in own.items()})
        whole.ranges.update({prefix + symbol: span for symbol, span in problem.ranges.items()})
        whole.states.update({prefix + new: prefix + old for new, old in problem.states.items()})
        whole.channels_last.extend(prefix + name for name in problem.channels_last)
        whole.halves.extend(prefix + name for name in problem.halves)
    return whole
