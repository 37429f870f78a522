"""Feeding a stream in random blocks, and comparing it with the offline model."""

import dataclasses
import random
import re
from collections.abc import Callable

import numpy as np
import onnx

from tests.support import Model, Program, Tensors, assert_close, random_inputs, reference, seed_for


@dataclasses.dataclass
class Timing:
    """The header's NET_STREAM_ macros."""

    max_block: int
    step: int
    delay: int
    lead: int
    receptive_field: int

    @staticmethod
    def of(header: str) -> "Timing":
        macros = dict(re.findall(r"#define NET_STREAM_(\w+) (\d+)", header))
        return Timing(*(int(macros[field.name.upper()]) for field in dataclasses.fields(Timing)))


def random_blocks(timing: Timing, length: int, seed: object = 0) -> list[int]:
    """At least so much time. The shortest and the longest block come often."""
    choose, most, blocks = random.Random(seed_for(seed)), timing.max_block // timing.step, list[int]()
    while sum(blocks) < length:
        blocks.append(timing.step * choose.choice([1, most, choose.randint(1, min(most, 9)), choose.randint(1, most)]))
    return blocks


def time_axes(model: Model) -> dict[str, int]:
    loaded = model if isinstance(model, onnx.ModelProto) else onnx.load(model)
    names = {value.name: [dim.dim_param for dim in value.type.tensor_type.shape.dim] for value in loaded.graph.input}
    return {name: dims.index("n") for name, dims in names.items() if "n" in dims}


def part(array: np.ndarray, axis: int, start: int, end: int) -> np.ndarray:
    return array.take(range(start, end), axis)


def feed(program: Program, inputs: Tensors, axes: dict[str, int], blocks: list[int]) -> list[Tensors]:
    """The outputs of each call."""
    ends = np.cumsum(blocks).tolist()
    return [
        program.run({name: part(x, axes[name], end - block, end) if name in axes else x for name, x in inputs.items()})
        for block, end in zip(blocks, ends)
    ]


def check_stream(
    model: Model,
    program: Program,
    length: int,
    offline: Callable[[Model, Tensors], Tensors] = reference,
    seed: object = 0,
) -> Timing:
    """The offline model gets more input than the stream, so that what it does at its end plays no part."""
    timing, axes = Timing.of(program.generated.header), time_axes(model)
    blocks = random_blocks(timing, length + timing.delay, seed)
    total = sum(blocks)
    inputs = random_inputs(model, n=total + timing.step * (2 + 32 // timing.step))
    zeros = {name: [(timing.lead * (i == axis), 0) for i in range(inputs[name].ndim)] for name, axis in axes.items()}
    expected = offline(model, {name: np.pad(x, zeros[name]) if name in axes else x for name, x in inputs.items()})
    calls = feed(program, inputs, axes, blocks)
    for name, whole in expected.items():
        (axis,) = np.flatnonzero(np.array(whole.shape) != calls[0][name].shape)
        joined = np.concatenate([call[name] for call in calls], axis)
        count = joined.shape[axis]
        assert timing.delay * count % total == 0, "the delay is no whole number of the output's elements"
        delay = timing.delay * count // total
        assert not part(joined, axis, 0, delay).any(), f"{name} does not start with zeros"
        assert_close(part(joined, axis, delay, count), part(whole, axis, 0, count - delay), name)
    return timing
