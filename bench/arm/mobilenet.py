"""MobileNetV2 at 224x224 as TFLite files with seeded weights, in float32 and in int8."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from tests.tflite.litert import Graph, Quantisation, Tensor, options

STAGES = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))
RELU6 = 3
ACTIVATED, LINEAR = (6 / 255, -128), (8 / 127, 0)


class Network:
    def __init__(self, is_int8: bool) -> None:
        self.graph, self.is_int8, self.numbers = Graph(), is_int8, np.random.default_rng(0)

    def steps(self, quantisation: Quantisation) -> Quantisation:
        return quantisation if self.is_int8 else None

    def constants(self, x: Tensor, shape: list[int], axis: int) -> list[Tensor]:
        """Weights that keep about the size of their input, and biases."""
        weights = self.numbers.normal(0, math.sqrt(shape[axis] / math.prod(shape)), shape)
        biases = self.numbers.uniform(-0.5, 1, shape[axis])
        if not x.quantisation:
            return [self.graph.constant(array.astype(np.float32)) for array in (weights, biases)]
        scales = np.abs(weights).max(tuple(set(range(len(shape))) - {axis}), keepdims=True) / 127
        sum_scales = scales.ravel() * x.quantisation[0]
        return [
            self.graph.constant(np.rint(weights / scales).astype(np.int8), (scales.ravel(), 0, axis)),
            self.graph.constant(np.rint(biases / sum_scales).astype(np.int32), (sum_scales, 0, 0)),
        ]

    def layer(self, x: Tensor, shape: list[int], stride: int = 1, is_activated: bool = True) -> Any:
        fields = {"strideW": stride, "strideH": stride, "fusedActivationFunction": RELU6 * is_activated}
        name, given, axis = "CONV_2D", options("Conv2D", **fields), 0
        if shape[0] == 1:
            name, given, axis = "DEPTHWISE_CONV_2D", options("DepthwiseConv2D", depthMultiplier=1, **fields), 3
        steps = self.steps(ACTIVATED if is_activated else LINEAR)
        return self.graph.add(name, x, *self.constants(x, shape, axis), given=given, quantisation=steps)

    def block(self, x: Tensor, inputs: int, expansion: int, outputs: int, stride: int) -> Any:
        inner = inputs * expansion
        y = self.layer(x, [inner, 1, 1, inputs]) if expansion > 1 else x
        y = self.layer(self.layer(y, [1, 3, 3, inner], stride), [outputs, 1, 1, inner], is_activated=False)
        return self.graph.add("ADD", x, y, given=options("Add")) if stride == 1 and inputs == outputs else y

    def whole(self) -> Graph:
        x = self.graph.input([1, 224, 224, 3], np.int8 if self.is_int8 else np.float32, self.steps((1 / 128, 0)))
        x, inputs = self.layer(x, [32, 3, 3, 3], 2), 32
        for expansion, outputs, count, stride in STAGES:
            for number in range(count):
                x, inputs = self.block(x, inputs, expansion, outputs, 1 if number else stride), outputs
        x = self.graph.add("MEAN", self.layer(x, [1280, 1, 1, inputs]), [1, 2], given=options("Reducer", keepDims=True))
        self.layer(x, [1000, 1, 1, 1280], is_activated=False)
        return self.graph


def written(folder: Path) -> Path:
    """A folder of models that holds the two."""
    if not (folder / "models.tsv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        rows = "file\tgroup\tinputs\n"
        for dtype in ("float32", "int8"):
            Network(dtype == "int8").whole().save(folder).rename(folder / f"mobilenet_v2_{dtype}.tflite")
            rows += f"mobilenet_v2_{dtype}.tflite\ttflite\tinput_0:{dtype}[1,224,224,3]\n"
        (folder / "models.tsv").write_text(rows)
    return folder
