"""ONNX's own node tests, which the installed onnx package makes, as cases for generated code.

Run as a program, it checks the cases whose names match its arguments, and prints what fails:

    python -m tests.operators.conformance 'test_resize_*'
"""

import copy
import fnmatch
import functools
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

from tests.support import NATIVE, Case, Tensors, Toolchain, failures

SUPPORTED_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16}
TYPE_ATTRIBUTES = {"to", "dtype", "output_dtype"}
RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}

# The inputs of each operator that decide the shape of its result.
SHAPE_INPUTS = {
    **dict.fromkeys(["BlackmanWindow", "ConstantOfShape", "HammingWindow", "HannWindow", "Loop"], (0,)),
    **dict.fromkeys(["AffineGrid", "CenterCropPad", "Expand", "OneHot", "Reshape", "Split", "SplitToSequence"], (1,)),
    **dict.fromkeys(["Squeeze", "Tile", "Unpack", "Unsqueeze", "Upsample"], (1,)),
    **dict.fromkeys([f"Reduce{kind}" for kind in ("L1", "L2", "LogSum", "LogSumExp", "SumSquare")], (1,)),
    **dict.fromkeys([f"Reduce{kind}" for kind in ("Max", "Mean", "Min", "Prod", "Sum")], (1,)),
    **dict.fromkeys(["Col2Im", "DFT"], (1, 2)),
    **dict.fromkeys(["Pad", "STFT"], (1, 3)),
    "MaxUnpool": (2,),
    "MelWeightMatrix": (0, 1),
    "Range": (0, 1, 2),
    "Resize": (1, 2, 3),
    "Slice": (1, 2, 3, 4),
}


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_nodes(attribute.g)
        yield node


def exclusion(model: onnx.ModelProto) -> str | None:
    """Why aotc does not set out to run a model, if it does not."""
    ends = [*model.graph.input, *model.graph.output]
    nodes = list(all_nodes(model.graph))
    operators = {node.op_type for node in nodes}
    attributes = [attribute for node in nodes for attribute in node.attribute]
    types = {value.type.tensor_type.elem_type for value in ends}
    types |= {attribute.i for attribute in attributes if attribute.name in TYPE_ATTRIBUTES and attribute.i}
    if not all(value.type.HasField("tensor_type") for value in ends):
        return "sequence or optional inputs and outputs"
    if not types <= SUPPORTED_TYPES:
        return "strings" if onnx.TensorProto.STRING in types else "8-bit floats and types under 8 bits"
    if "ImageDecoder" in operators:
        return "image decoding"
    if operators & RANDOM:
        return "random answers"
    trains = any(node.domain.endswith("training") or node.op_type == "Dropout" and node.input[2:] for node in nodes)
    return "training" if trains else None


def shape_sources(graph: onnx.GraphProto) -> set[str]:
    """The tensors whose values, not just their shapes, decide a shape."""
    sources: set[str] = set()
    for node in reversed(list(all_nodes(graph))):
        if node.op_type not in ("Shape", "Size") and sources.intersection(node.output):
            sources.update(node.input[:1] if node.op_type == "CastLike" else node.input)
            sources.update(value.name for attribute in node.attribute for value in attribute.g.output)
        sources.update(name for at, name in enumerate(node.input) if at in SHAPE_INPUTS.get(node.op_type, ()))
    return sources


def assert_conforms(test: TestCase, actual: Tensors, expected: Tensors) -> None:
    """The comparison of ONNX's own runner."""
    assert list(actual) == list(expected), f"the outputs are {list(actual)}"
    for name, wanted in expected.items():
        found = actual[name]
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), f"{name} is {found.dtype}{found.shape}"
        if wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(found, wanted, name)
        else:
            rtol = max(test.rtol, 2**-6) if wanted.dtype.name == "bfloat16" else test.rtol
            np.testing.assert_allclose(found.astype(float), wanted.astype(float), rtol, test.atol, err_msg=name)


@functools.cache
def node_tests() -> dict[str, TestCase]:
    with warnings.catch_warnings(action="ignore"):  # some answers are worked out by dividing by zero
        return {test.name: test for test in sorted(collect_testcases(None), key=lambda test: test.name)}


def as_tensors(names: list[str], values: Iterable[object]) -> Tensors:
    arrays = (onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x) for x in values)
    return dict(zip(names, arrays))


def load_model(name: str) -> onnx.ModelProto:
    return copy.deepcopy(node_tests()[name].model)


def load_case(name: str) -> Case:
    """A test, with the inputs that decide a shape made constant."""
    model = load_model(name)
    graph, test = model.graph, node_tests()[name]
    given, answers = test.data_sets[0]
    weights = {tensor.name for tensor in graph.initializer}
    inputs = as_tensors([value.name for value in graph.input if value.name not in weights], given)
    for source in sorted(shape_sources(graph) & set(inputs)):
        graph.initializer.append(onnx.numpy_helper.from_array(inputs.pop(source), source))
    expected = as_tensors([value.name for value in graph.output], answers)
    return Case(name, model, inputs, expected, functools.partial(assert_conforms, test))


@functools.cache
def exclusions() -> dict[str, str | None]:
    """Every test by name, like `test_abs`, with the reason that it is left out."""
    return {name: exclusion(test.model) for name, test in node_tests().items()}


def included() -> list[str]:
    return [name for name, reason in exclusions().items() if not reason]


def listed_failures() -> dict[str, str]:
    """The reason for each test whose stored answer aotc does not give."""
    lines = Path(__file__).with_name("failures.tsv").read_text().splitlines()
    return dict(line.split("\t") for line in lines if not line.startswith("#"))


def run(names: Iterable[str], toolchain: Toolchain = NATIVE) -> dict[str, str]:
    """The reason for each failure."""
    return failures(map(load_case, names), toolchain=toolchain, size=96)


def main(patterns: list[str]) -> None:
    names = [name for name in included() if any(fnmatch.fnmatch(name, pattern) for pattern in patterns or ["*"])]
    found = run(names)
    for name, reason in sorted(found.items()):
        print(name, " ".join(reason.split())[:400], sep="\t")
    print(f"{len(names) - len(found)} of {len(names)} pass")


if __name__ == "__main__":
    main(sys.argv[1:])
