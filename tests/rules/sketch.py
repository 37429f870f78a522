"""A graph under construction, with the seeded choices that shape it."""

import dataclasses
import random
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper, numpy_helper

OPSET = 21
MISS_RATE = 0.12
LEAK_RATE = 0.03

Option = TypeVar("Option")


@dataclasses.dataclass(frozen=True)
class Value:
    sketch: "Sketch"
    name: str
    shape: tuple[int, ...]

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def count(self) -> int:
        return int(np.prod(self.shape))

    def __add__(self, other: "Operand") -> "Value":
        return self.sketch.node("Add", *self.sketch.shuffled([self, other]))

    def __mul__(self, other: "Operand") -> "Value":
        return self.sketch.node("Mul", *self.sketch.shuffled([self, other]))

    def __sub__(self, other: "Operand") -> "Value":
        return self.sketch.node("Sub", self, other)

    def __truediv__(self, other: "Operand") -> "Value":
        return self.sketch.node("Div", self, other)

    def then(self, op: str, *inputs: "Operand", **attributes: Any) -> "Value":
        return self.sketch.node(op, self, *inputs, **attributes)

    def reshape(self, *shape: int) -> "Value":
        return self.then("Reshape", list(shape))

    def transpose(self, *perm: int) -> "Value":
        return self.then("Transpose", perm=perm)

    def slice(self, axis: int, start: int, end: int, step: int = 1) -> "Value":
        return self.then("Slice", [start], [end], [axis], [step])


# A number is a float32 scalar, a list an int64 vector, and None an omitted input.
Operand = Value | float | list[int] | np.ndarray | None


class Sketch:
    def __init__(self, seed: int) -> None:
        self.choices = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.graph = onnx.GraphProto(name=f"random_{seed}")
        self.types: dict[str, onnx.TypeProto] = {}
        self.constants: dict[str, onnx.TensorProto] = {}
        self.inputs: dict[str, np.ndarray] = {}
        self.outputs: list[str] = []

    def pick(self, *options: Option) -> Option:
        return self.choices.choice(options)

    def between(self, low: int, high: int) -> int:
        return self.choices.randint(low, high)

    def chance(self, probability: float = 0.5) -> bool:
        return self.choices.random() < probability

    def shuffled(self, items: Sequence[Option]) -> list[Option]:
        return self.choices.sample(items, len(items))

    def nearly(self, usual: Option, *others: Option) -> Option:
        """What a rule looks for, or now and then something that it must not mistake for that."""
        return self.pick(*others) if self.chance(MISS_RATE) else usual

    def about(self, number: float) -> float:
        return self.nearly(number, number * 1.1, number + 0.5)

    def weights(self, *shape: int, low: float = -1, high: float = 1) -> np.ndarray:
        return np.asarray(self.numbers.uniform(low, high, shape), np.float32)

    def value(self, name: str, kind: onnx.TypeProto) -> Value:
        self.types[name] = kind
        return Value(self, name, tuple(dim.dim_value for dim in kind.tensor_type.shape.dim))

    def array_value(self, array: np.ndarray) -> Value:
        kind = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        return self.value(f"v{len(self.types)}", kind)

    def given(self, array: np.ndarray) -> Value:
        value = self.array_value(array)
        self.graph.input.append(helper.make_value_info(value.name, self.types[value.name]))
        self.inputs[value.name] = array
        return value

    def input(self, *shape: int) -> Value:
        return self.given(self.weights(*shape, low=-2, high=2))

    def constant(self, data: npt.ArrayLike) -> Value:
        dtype = np.int64 if isinstance(data, list) else None if isinstance(data, np.ndarray) else np.float32
        array = np.asarray(data, dtype)
        value = self.array_value(array)
        self.constants[value.name] = numpy_helper.from_array(array, value.name)
        return value

    def parameter(self, *shape: int, low: float = -1, high: float = 1) -> Value:
        """Weights, which now and then are an input."""
        return self.nearly(self.constant, self.given)(self.weights(*shape, low=low, high=high))

    def name_of(self, operand: Operand) -> str:
        if operand is None:
            return ""
        return (operand if isinstance(operand, Value) else self.constant(operand)).name

    def node(self, op: str, *inputs: Operand, **attributes: Any) -> Value:
        """Now and then the result is an output as well, which gives it a reader that no pattern holds."""
        names = [self.name_of(operand) for operand in inputs]
        node = helper.make_node(op, names, [f"v{len(self.types)}"], **attributes)
        types = {name: self.types[name] if name else onnx.TypeProto() for name in names}
        data = {name: self.constants[name] for name in names if name in self.constants}
        [(name, kind)] = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(op, OPSET), node, types, data
        ).items()
        self.graph.node.append(node)
        if self.chance(LEAK_RATE):
            self.outputs.append(name)
        return self.value(name, kind)

    def model(self, result: Value) -> onnx.ModelProto:
        for name in dict.fromkeys([result.name, *self.outputs]):
            self.graph.output.append(helper.make_value_info(name, self.types[name]))
        self.graph.initializer.extend(self.constants.values())
        return helper.make_model(self.graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)
