"""A graph under construction, with the seeded choices that shape it. Each node is run as it is added, for every call,
so that what comes next can suit the shapes and the numbers."""

import contextlib
import copy
import dataclasses
import functools
import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt
import onnx

from tests.support import Tensors

from .problem import Problem, declaration, model_of, pruned
from .reference import REJECTIONS, step_of
from .setups import Setup

CALLS = 3
MISS_RATE = 0.12
LEAK_RATE = 0.03
LARGEST_TENSOR = 400_000

Option = TypeVar("Option")


class Unfit(Exception):
    """What was being added does not suit this graph, and is taken back."""


def require(condition: object) -> None:
    if not condition:
        raise Unfit


class Extent(int):
    """A dimension that differs between the calls. As a number, it is the least of them."""

    sizes: tuple[int, ...]
    source: tuple["Value", int] | None  # a tensor that has it, and the axis

    def __new__(cls, sizes: Sequence[int], source: tuple["Value", int] | None = None) -> "Extent":
        extent = super().__new__(cls, min(sizes))
        extent.sizes, extent.source = tuple(sizes), source
        return extent


def sizes_of(extent: int) -> tuple[int, ...]:
    return extent.sizes if isinstance(extent, Extent) else (extent,) * CALLS


def is_fixed(*extents: int) -> bool:
    return not any(isinstance(extent, Extent) for extent in extents)


@dataclasses.dataclass(frozen=True, eq=False)
class Value:
    sketch: "Sketch"
    name: str
    samples: list[np.ndarray]  # for each call

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        axes = enumerate(zip(*(sample.shape for sample in self.samples)))
        return tuple(sizes[0] if len(set(sizes)) == 1 else Extent(sizes, (self, axis)) for axis, sizes in axes)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def count(self) -> int:
        return max(sample.size for sample in self.samples)

    @property
    def dtype(self) -> np.dtype:
        return self.samples[0].dtype

    @property
    def elements(self) -> np.ndarray:
        """Those of all calls."""
        return np.concatenate([sample.ravel() for sample in self.samples])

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

    def cast(self, dtype: npt.DTypeLike) -> "Value":
        return self.then("Cast", to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reshape(self, *shape: int) -> "Value":
        return self.then("Reshape", list(shape))

    def transpose(self, *perm: int) -> "Value":
        return self.then("Transpose", perm=perm)

    def slice(self, axis: int, start: int, end: int, step: int = 1) -> "Value":
        return self.then("Slice", [start], [end], [axis], [step])


# A number is a float32 scalar, a list an int64 vector, and None an omitted input.
Operand = Value | float | list[int] | np.ndarray | np.generic | None


@dataclasses.dataclass
class Parts:
    """All that an attempt can add to a graph."""

    nodes: list[onnx.NodeProto] = dataclasses.field(default_factory=list)
    inputs: list[onnx.ValueInfoProto] = dataclasses.field(default_factory=list)
    constants: list[Value] = dataclasses.field(default_factory=list)
    outputs: list[Value] = dataclasses.field(default_factory=list)
    symbols: dict[str, tuple[int, ...]] = dataclasses.field(default_factory=dict)  # the size in each call
    ranges: dict[str, str] = dataclasses.field(default_factory=dict)
    states: dict[str, str] = dataclasses.field(default_factory=dict)


class Choices:
    def __init__(self, seed: int) -> None:
        self.choices = random.Random(seed)
        self.numbers = np.random.default_rng(seed)

    def pick(self, *options: Option) -> Option:
        return self.choices.choice(options)

    def between(self, low: int, high: int) -> int:
        require(low <= high)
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
        """They are broadcast along the extents that vary."""
        fixed = [extent if is_fixed(extent) else 1 for extent in shape]
        require(np.prod(fixed) <= LARGEST_TENSOR)
        return np.asarray(self.numbers.uniform(low, high, fixed), np.float32)


class Sketch(Choices):
    def __init__(self, seed: int, setup: Setup) -> None:
        super().__init__(seed)
        self.setup, self.parts = setup, Parts()
        self.calls: list[Tensors] = [{} for _ in range(CALLS)]  # every value, by name
        self.depth = 0  # of subgraphs

    def value(self, samples: list[np.ndarray]) -> Value:
        value = Value(self, f"v{len(self.calls[0])}", samples)
        for call, sample in zip(self.calls, samples):
            call[value.name] = sample
        return value

    def symbol(self, sizes: Sequence[int], span: str) -> Extent:
        """A size that is chosen at run time."""
        name = f"n{len(self.parts.symbols)}"
        self.parts.symbols[name], self.parts.ranges[name] = tuple(sizes), span
        return Extent(sizes)

    def dimension(self, sizes: tuple[int, ...]) -> int | str:
        """How an input declares these sizes: as a number, a symbol, or a sum of a symbol and one of those."""
        if len(set(sizes)) == 1:
            return sizes[0]
        symbols = self.parts.symbols
        terms = {"": (0,) * CALLS} | {f" + {name}": its for name, its in symbols.items()}
        for (term, added), (name, its) in itertools.product(terms.items(), symbols.items()):
            rest = set(np.subtract(sizes, its) - added)
            if len(rest) == 1 and min(rest) >= 0:
                return name + term + f" + {min(rest)}" * bool(min(rest))
        raise Unfit

    def given(self, data: np.ndarray | list[np.ndarray]) -> Value:
        """An input, with these data in every call, or with its own in each."""
        value = self.value(data if isinstance(data, list) else [data] * CALLS)
        dims = [self.dimension(sizes_of(extent)) for extent in value.shape]
        self.parts.inputs.append(declaration(value.name, value.dtype, dims))
        return value

    def drawn(self, shape: Sequence[int], draw: Callable[[list[int]], npt.ArrayLike]) -> Value:
        shapes = [[sizes_of(extent)[call] for extent in shape] for call in range(CALLS)]
        require(max(map(np.prod, shapes)) <= LARGEST_TENSOR)
        return self.given([np.asarray(draw(each)) for each in shapes])

    def input(self, *shape: int) -> Value:
        return self.drawn(shape, lambda each: self.weights(*each, low=-2, high=2))

    def integers(self, shape: Sequence[int], dtype: npt.DTypeLike, low: int, high: int) -> Value:
        return self.drawn(shape, lambda each: self.numbers.integers(low, high + 1, each).astype(dtype))

    def state(self, *shape: int) -> Value:
        """An input that starts as zeros. Its later samples only stand in for what `keep` will feed back."""
        require(self.setup.has_states and not self.depth)
        value = self.input(*shape)
        value.samples[0][...] = 0
        return value

    def keep(self, new: Value, old: Value) -> None:
        self.parts.outputs.append(new)
        self.parts.states[new.name] = old.name

    def output(self, value: Value) -> None:
        if not self.depth:
            self.parts.outputs.append(value)

    def constant(self, data: npt.ArrayLike) -> Value:
        is_typed = isinstance(data, np.ndarray | np.generic)
        array = np.asarray(data, None if is_typed else np.int64 if isinstance(data, list) else np.float32)
        self.parts.constants.append(self.value([array] * CALLS))
        return self.parts.constants[-1]

    def parameter(self, *shape: int, low: float = -1, high: float = 1) -> Value:
        """Weights, which now and then are an input."""
        weights = self.weights(*shape, low=low, high=high)
        return self.given(weights) if self.chance(MISS_RATE) else self.constant(weights)

    def extents(self, extents: list[int]) -> Value:
        """A vector of them. Those that vary are read off a tensor, as exporters write it."""
        if is_fixed(*extents):
            return self.constant(extents)
        if len(extents) > 1:
            return self.node("Concat", *([extent] for extent in extents), axis=0)
        source = getattr(extents[0], "source", None)
        if not source:
            raise Unfit
        return source[0].then("Shape", start=source[1], end=source[1] + 1)

    def name_of(self, operand: Operand) -> str:
        if operand is None:
            return ""
        if isinstance(operand, Value):
            return operand.name
        return (self.extents(operand) if isinstance(operand, list) else self.constant(operand)).name

    def results(self, count: int, op: str, *inputs: Operand, **attributes: Any) -> list[Value]:
        """Adds a node. Now and then a result is an output as well, which gives it a reader that no pattern holds."""
        domain, _, op = op.rpartition(".")
        names = [self.name_of(operand) for operand in inputs]
        while names and not names[-1]:
            names.pop()
        made = [f"v{len(self.calls[0]) + index}" for index in range(count)]
        node = onnx.helper.make_node(op, names, made, domain=domain or None, **attributes)
        step = step_of(node, self.setup.opset)
        try:
            answers = [step(call) for call in self.calls]
        except REJECTIONS as error:
            raise Unfit(str(error)) from None
        values = [self.value([answer[name] for answer in answers]) for name in made]
        require(all(value.count <= LARGEST_TENSOR for value in values))
        self.parts.nodes.append(node)
        if self.chance(LEAK_RATE):
            self.output(self.pick(*values))
        return values

    def node(self, op: str, *inputs: Operand, **attributes: Any) -> Value:
        return self.results(1, op, *inputs, **attributes)[0]

    def producer(self, name: str) -> onnx.NodeProto | None:
        return next((node for node in reversed(self.parts.nodes) if name in node.output), None)

    def subgraph(self, like: list[Value], body: Callable[..., list[Value]]) -> onnx.GraphProto:
        """`body` takes the subgraph's inputs, which have the samples of `like`, and gives its outputs."""
        inputs, first = [self.value(value.samples) for value in like], len(self.parts.nodes)
        self.depth += 1
        try:
            outputs = [value.then("Identity") for value in body(*inputs)]
        finally:
            self.depth -= 1
        nodes, self.parts.nodes[first:] = self.parts.nodes[first:], []
        ports = ([declaration(v.name, v.dtype, [None] * v.rank) for v in side] for side in (inputs, outputs))
        return onnx.helper.make_graph(nodes, f"body_{outputs[0].name}", *ports)  # type: ignore[arg-type]

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """Takes back what the block has added, if it turns out to be unfit."""
        before = Parts(*map(copy.copy, vars(self.parts).values()))
        try:
            yield
        except Unfit:
            self.parts = before

    def problem(self) -> Problem:
        parts = self.parts
        outputs = [declaration(value.name, value.dtype) for value in dict.fromkeys(parts.outputs)]
        constants = [onnx.numpy_helper.from_array(value.samples[0], value.name) for value in parts.constants]
        graph = onnx.helper.make_graph(parts.nodes, "random", parts.inputs, outputs, constants)
        return pruned(Problem(model_of(graph, self.setup.opset), self.calls, parts.ranges, parts.states, [], []))
