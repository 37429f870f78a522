"""Many small cases side by side in one model, so that one run of the C compiler serves them all."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable

import onnx

from .compiler import Word
from .graphs import random_inputs
from .oracle import Tensors, assert_agree, reference
from .program import build
from .toolchains import NATIVE, Toolchain


@dataclasses.dataclass
class Case:
    """Inputs that are not given are random; without expected outputs, the reference supplies them."""

    name: str
    model: onnx.ModelProto
    inputs: Tensors = dataclasses.field(default_factory=dict)
    expected: Tensors = dataclasses.field(default_factory=dict)
    compare: Callable[[Tensors, Tensors], None] = assert_agree  # takes actual, then expected


def add_prefix(graph: onnx.GraphProto, prefix: str) -> None:
    sparse = [tensor.values for tensor in graph.sparse_initializer]
    for named in (*graph.input, *graph.output, *graph.value_info, *graph.initializer, *sparse, *graph.node):
        named.name = named.name and prefix + named.name
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [name and prefix + name for name in names]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                add_prefix(attribute.g, prefix)


def merge(cases: list[Case]) -> tuple[onnx.ModelProto, Tensors]:
    merged = onnx.ModelProto()
    inputs: Tensors = {}
    merged.CopyFrom(cases[0].model)
    merged.ClearField("graph")
    for index, case in enumerate(cases):
        part = onnx.GraphProto()
        part.CopyFrom(case.model.graph)
        add_prefix(part, f"c{index}_")
        merged.graph.MergeFrom(part)
        inputs |= {f"c{index}_{name}": value for name, value in case.inputs.items()}
    return merged, inputs


def run_batch(cases: list[Case], flags: tuple[Word, ...], toolchain: Toolchain) -> dict[str, str]:
    """A batch that fails as a whole is halved until the cases at fault stand alone."""
    model, inputs = merge(cases)
    try:
        outputs = build(model, *flags, toolchain=toolchain).run(inputs)
    except AssertionError as error:
        if len(cases) == 1:
            return {cases[0].name: str(error)}
        half = len(cases) // 2
        found = run_batch(cases[:half], flags, toolchain) | run_batch(cases[half:], flags, toolchain)
        return found or {cases[0].name: f"fails only beside the {len(cases) - 1} cases after it: {error}"}
    found = {}
    for index, case in enumerate(cases):
        prefix = f"c{index}_"
        own = {name.removeprefix(prefix): value for name, value in outputs.items() if name.startswith(prefix)}
        try:
            case.compare(own, case.expected)
        except AssertionError as error:
            found[case.name] = f"wrong answer: {error}"
    return found


def failures(cases: Iterable[Case], *flags: Word, toolchain: Toolchain = NATIVE, size: int = 24) -> dict[str, str]:
    """The reason for each case that fails, by name. Cases with the same opsets share models, `size` to each."""
    groups = defaultdict(list)
    for case in cases:
        case.inputs = random_inputs(case.model, given=case.inputs)
        case.expected = case.expected or reference(case.model, case.inputs)
        groups[tuple(part.SerializeToString() for part in (*case.model.opset_import, *case.model.functions))].append(
            case
        )
    found: dict[str, str] = {}
    for group in groups.values():
        for start in range(0, len(group), size):
            found |= run_batch(group[start : start + size], flags, toolchain)
    return found


def check_all(cases: Iterable[Case], *flags: Word, toolchain: Toolchain = NATIVE, size: int = 24) -> None:
    found = failures(cases, *flags, toolchain=toolchain, size=size)
    assert not found, f"{len(found)} cases fail:\n" + "\n".join(f"{name}: {reason}" for name, reason in found.items())
