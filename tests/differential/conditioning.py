"""Whether a problem's answers are settled: whether all code that rounds reasonably must give them.

The reference is run again with an error added to each result that can have one, somewhat larger than rounding would
make it. A problem whose outputs then move is never tried, and all others are held to the usual tolerance. Each pattern
of errors is used with both signs, so a value close to a step, such as a tie in a quantisation, crosses it in one run.
Exact zeros stay as they are: compiled code must keep them too."""

import numpy as np
import onnx

from tests.support import Tensors, assert_close
from tests.support.oracle import FLOAT_SLACK

from .problem import Problem
from .reference import REJECTIONS, Reference, Step

# These only move or choose numbers.
EXACT = {
    "Abs", "Cast", "Ceil", "Clip", "Concat", "DepthToSpace", "Expand", "Flatten", "Floor", "Gather", "GatherElements",
    "GlobalMaxPool", "Identity", "Max", "MaxPool", "Min", "Neg", "Pad", "ReduceMax", "ReduceMin", "Relu", "Reshape",
    "Round", "Sign", "Slice", "SpaceToDepth", "Split", "Squeeze", "Tile", "TopK", "Transpose", "Trilu", "Unsqueeze",
    "Where",
}  # fmt: skip
# These err by a share of each element. All others, sums and approximations, err by a share of the largest.
ROUNDED_ONCE = {"Add", "DequantizeLinear", "Div", "Mul", "Reciprocal", "Sqrt", "Sub"}
# These divide before they take a step.
QUANTISERS = {"QuantizeLinear", "DynamicQuantizeLinear"}

ELEMENT_ERROR, TENSOR_ERROR = 4e-7, 4e-6
COARSE_ERRORS = 1500  # times those, where arithmetic has fewer bits
PATTERNS = 2
HEADROOM = 2  # the disturbed outputs may use this part of the tolerance

NOISE = np.random.default_rng(0).uniform(-1, 1, 1 << 20).astype(np.float32)


class Disturbance:
    def __init__(self, pattern: int, factor: int) -> None:
        self.place, self.factor = pattern * 7919, factor

    def added(self, array: np.ndarray, is_relative: bool) -> np.ndarray:
        if array.dtype.kind != "f":
            return array
        self.place = (self.place + 104729) % (NOISE.size // 2)
        noise = np.resize(NOISE[self.place : self.place + array.size], array.shape)
        if is_relative:
            return np.asarray(array * (1 + self.factor * ELEMENT_ERROR * noise), array.dtype)
        largest = np.abs(array).max(initial=0, where=np.isfinite(array))
        return np.asarray(array + self.factor * TENSOR_ERROR * largest * noise * (array != 0), array.dtype)

    def __call__(self, node: onnx.NodeProto, step: Step, values: Tensors) -> Tensors:
        op = node.op_type
        if op in QUANTISERS:
            values = values | {node.input[0]: self.added(values[node.input[0]], True)}
        results = step(values)
        if op in EXACT and abs(self.factor) == 1:  # with fewer bits, even these round what they take
            return results
        return {name: self.added(array, op in ROUNDED_ONCE | EXACT) for name, array in results.items()}


def assert_unmoved(disturbed: np.ndarray, plain: np.ndarray, slack: float) -> None:
    if plain.dtype.kind == "f" and disturbed.shape == plain.shape:
        disturbed = np.where(np.isfinite(plain), plain + HEADROOM * (disturbed - plain), disturbed)
    assert_close(disturbed, plain, slack=slack)


def is_settled(problem: Problem, slack: float = FLOAT_SLACK) -> bool:
    reference, size = Reference(problem), 1 if slack == FLOAT_SLACK else COARSE_ERRORS
    try:
        plain = reference.values()
        for disturbance in (Disturbance(pattern, sign * size) for pattern in range(PATTERNS) for sign in (1, -1)):
            with np.errstate(all="ignore"):
                for disturbed, values in zip(reference.values(disturbance), plain):
                    for name in problem.outputs:
                        assert_unmoved(disturbed[name], values[name], slack)
    except (AssertionError, *REJECTIONS):
        return False
    return True
