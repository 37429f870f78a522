"""Writes small TensorFlow Lite models, and runs models in LiteRT, which is the reference for that format."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import numpy.typing as npt
from ai_edge_litert import interpreter
from ai_edge_litert import schema_py_generated as schema

from tests.support import Program, Tensors, assert_close, build, random_array

Quantisation = tuple[Any, int] | tuple[Any, int, int] | None  # the scale or scales, the zero point, and their axis


@dataclasses.dataclass(frozen=True)
class Tensor:
    index: int
    dtype: np.dtype
    quantisation: Quantisation


def options(kind: str, **fields: Any) -> Any:
    """`options("Conv2D", strideW=2)` is the schema's Conv2DOptions."""
    made = getattr(schema, f"{kind}OptionsT")()
    assert set(fields) <= set(vars(made)), f"{kind} has {list(vars(made))}"
    vars(made).update(fields)
    return made


class Graph:
    """A subgraph. Unless `outputs` is set, they are the results that no operator reads."""

    def __init__(self, model: schema.ModelT | None = None) -> None:
        self.model = model or schema.ModelT()
        if not model:
            self.model.version, self.model.operatorCodes, self.model.subgraphs = 3, [], []
            self.model.buffers = [schema.BufferT()]
        self.index, self.source = len(self.model.subgraphs), schema.SubGraphT()
        self.source.tensors, self.source.inputs, self.source.outputs, self.source.operators = [], [], [], []
        self.model.subgraphs.append(self.source)

    def subgraph(self) -> "Graph":
        return Graph(self.model)

    def tensor(
        self, name: str, shape: Sequence[int], dtype: npt.DTypeLike, quantisation: Quantisation = None
    ) -> Tensor:
        made = schema.TensorT()
        made.name, made.shape = f"{name}_{len(self.source.tensors)}", list(shape)
        made.type = getattr(schema.TensorType, "RESOURCE" if dtype is object else np.dtype(dtype).name.upper())
        if quantisation:
            made.quantization = schema.QuantizationParametersT()
            made.quantization.scale = np.atleast_1d(quantisation[0]).tolist()
            made.quantization.zeroPoint = [quantisation[1]] * len(made.quantization.scale)
            made.quantization.quantizedDimension = (*quantisation, 0)[2]
        self.source.tensors.append(made)
        return Tensor(len(self.source.tensors) - 1, np.dtype(dtype), quantisation)

    def input(
        self, shape: Sequence[int], dtype: npt.DTypeLike = np.float32, quantisation: Quantisation = None
    ) -> Tensor:
        made = self.tensor("input", shape, dtype, quantisation)
        self.source.inputs.append(made.index)
        return made

    def variable(self, shape: Sequence[int]) -> Tensor:
        made = self.tensor("variable", shape, np.float32)
        self.source.tensors[-1].isVariable = True
        return made

    def constant(self, value: npt.ArrayLike, quantisation: Quantisation = None) -> Tensor:
        """Python's integers are int32, and its floats float32."""
        array = np.asarray(value)
        if not isinstance(value, np.ndarray | np.generic) and array.dtype != bool:
            array = array.astype(np.float32 if array.dtype.kind == "f" else np.int32)
        made = self.tensor("constant", array.shape, array.dtype, quantisation)
        self.source.tensors[-1].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(array.tobytes(), np.uint8)
        return made

    def weights(self, *shape: int) -> Tensor:
        return self.constant(random_array(shape, seed=len(self.source.tensors)))

    def operator(self, name: str, inputs: Sequence[Any], results: Sequence[Tensor], given: Any = None) -> None:
        """An input may be a tensor, None, or the value of a constant. A custom operator's options are bytes."""
        code, made = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        if isinstance(given, bytes | bytearray):
            code.customCode, made.customOptions = name, list(given)
        elif hasattr(schema.BuiltinOptions2, type(given).__name__.removesuffix("T")):
            made.builtinOptions2 = given
            made.builtinOptions2Type = getattr(schema.BuiltinOptions2, type(given).__name__.removesuffix("T"))
        elif given:
            made.builtinOptions = given
            made.builtinOptionsType = getattr(schema.BuiltinOptions, type(given).__name__.removesuffix("T"))
        made.opcodeIndex = len(self.model.operatorCodes)
        made.inputs = [-1 if x is None else (x if isinstance(x, Tensor) else self.constant(x)).index for x in inputs]
        made.outputs = [result.index for result in results]
        self.model.operatorCodes.append(code)
        self.source.operators.append(made)
        self.source.outputs = [index for index in self.source.outputs if index not in made.inputs] + made.outputs

    def add(
        self,
        name: str,
        *inputs: Any,
        given: Any = None,
        dtype: Any = None,
        quantisation: Quantisation = None,
        count: int = 1,
    ) -> Any:
        """Adds an operator. Its results have the type of its first input that is a Tensor, unless another is given."""
        first = next(x for x in inputs if isinstance(x, Tensor))
        kind = (dtype, quantisation) if dtype else (first.dtype, quantisation or first.quantisation)
        results = [self.tensor(name, [], *kind) for _ in range(count)]
        self.operator(name, inputs, results, given)
        return results[0] if count == 1 else results

    def returns(self, *outputs: Tensor) -> None:
        self.source.outputs = [output.index for output in outputs]

    def save(self, folder: Path) -> Path:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        (folder / "model.tflite").write_bytes(builder.Output())
        return folder / "model.tflite"


def with_logits(path: Path, folder: Path) -> Path:
    """A copy that also returns its last dense layer's result: noise saturates a classifier's probabilities."""
    net = Graph()
    net.model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    main, codes = net.model.subgraphs[0], net.model.operatorCodes
    dense = [
        operator.outputs[0]
        for operator in main.operators
        if codes[operator.opcodeIndex].deprecatedBuiltinCode == schema.BuiltinOperator.FULLY_CONNECTED
    ]
    main.outputs = list(dict.fromkeys([*main.outputs, *dense[-1:]]))
    return net.save(folder)


def open_model(path: Path, is_plain: bool = False) -> interpreter.Interpreter:
    """By default LiteRT runs XNNPACK where it can. Its plain kernels round integers differently."""
    choices = interpreter.OpResolverType
    kernels = choices.BUILTIN_WITHOUT_DEFAULT_DELEGATES if is_plain else choices.AUTO
    opened = interpreter.Interpreter(str(path), num_threads=1, experimental_op_resolver_type=kernels)
    opened.allocate_tensors()
    return opened


def name_of(detail: dict[str, Any]) -> str:
    return detail["name"] or f"tensor_{detail['index']}"


def litert_session(path: Path, is_plain: bool = False) -> Callable[[Tensors], Tensors]:
    """Its variables last from one call to the next."""
    opened = open_model(path, is_plain)

    def run(inputs: Tensors) -> Tensors:
        for detail in opened.get_input_details():
            opened.set_tensor(detail["index"], inputs[name_of(detail)])
        opened.invoke()
        return {
            name_of(detail): np.asarray(opened.get_tensor(detail["index"])) for detail in opened.get_output_details()
        }

    return run


def seeded_inputs(path: Path, seed: int = 0) -> Tensors:
    """Bytes take any value, and other numbers lie from -1 to 1."""
    inputs = {}
    for detail in interpreter.Interpreter(str(path)).get_input_details():
        is_byte = detail["dtype"] in (np.int8, np.uint8)
        limits = (np.iinfo(detail["dtype"]).min, np.iinfo(detail["dtype"]).max) if is_byte else (-1, 1)
        inputs[name_of(detail)] = random_array(
            detail["shape"], detail["dtype"], *limits, seed=f"{seed} {detail['name']}"
        )
    return inputs


def assert_within_steps(actual: Tensors, expected: Tensors, steps: int, slack: float = 1e-4) -> None:
    """Bytes may differ by `steps`. Names all the outputs that are wrong."""
    assert list(actual) == list(expected)
    faults = []
    for name, wanted in expected.items():
        got = actual[name]
        if wanted.dtype in (np.int8, np.uint8) and (got.dtype, got.shape) == (wanted.dtype, wanted.shape):
            got = np.where(np.abs(got.astype(int) - wanted) <= steps, wanted, got)
        try:
            assert_close(got, wanted, name, slack)
        except AssertionError as error:
            faults.append(str(error))
    assert not faults, "\n".join(faults)


def check(
    net: Graph, folder: Path, calls: int = 1, steps: int = 1, slack: float = 1e-4, is_plain: bool = True
) -> Program:
    """Asserts that the generated code agrees with LiteRT, over a stream of calls."""
    path = net.save(folder)
    session, program = litert_session(path, is_plain), build(path)
    for call in range(calls):
        inputs = seeded_inputs(path, call)
        assert_within_steps(program.run(inputs), session(inputs), steps, slack)
    return program
