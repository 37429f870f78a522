"""The reference's answers, and what counts as agreeing with them."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnxruntime

from .compiler import Model

Tensors = dict[str, np.ndarray]

FLOAT_SLACK = 1e-4
COARSE_SLACK = 5e-2  # for whole float16 and int8 models


def as_array(value: Any) -> np.ndarray:
    """An output of ONNX Runtime as aotc gives it: ZipMap's dictionaries become the matrix of scores."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return np.array([list(row.values()) for row in value], np.float32)
    return np.asarray(value)


def reference_session(model: Model) -> Callable[[Tensors], Tensors]:
    """ONNX Runtime with its optimiser off, since the optimiser changes some answers, and with exact int8 sums."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
    return functools.partial(run_session, session)


def run_session(session: onnxruntime.InferenceSession, inputs: Tensors) -> Tensors:
    values = session.run(None, {name: np.asarray(value) for name, value in inputs.items()})
    return {output.name: as_array(value) for output, value in zip(session.get_outputs(), values)}


def reference(model: Model, inputs: Tensors) -> Tensors:
    return reference_session(model)(inputs)


def assert_close(actual: np.ndarray, expected: np.ndarray, name: str = "output", slack: float = FLOAT_SLACK) -> None:
    """Same type and shape; integers equal; floats within 1e-3 |expected| + slack * max |expected| + 1e-6, with NaN
    and the infinities in the same places."""
    assert actual.dtype == expected.dtype, f"{name} is {actual.dtype}, not {expected.dtype}"
    assert actual.shape == expected.shape, f"{name} has shape {actual.shape}, not {expected.shape}"
    if expected.dtype.kind in "biu":
        right = actual == expected
    else:
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        right = np.isclose(actual, expected, rtol=1e-3, atol=slack * largest + 1e-6, equal_nan=True)
    if not right.all():
        wrong = np.argwhere(~right)
        examples = ", ".join(f"{at.tolist()}: {actual[*at]:.7g} for {expected[*at]:.7g}" for at in wrong[:4])
        raise AssertionError(f"{name} {expected.shape}: {len(wrong)} of {expected.size} elements differ; {examples}")


def assert_agree(actual: Tensors, expected: Tensors, slack: float = FLOAT_SLACK) -> None:
    assert list(actual) == list(expected), f"the outputs are {list(actual)}, not {list(expected)}"
    for name in expected:
        assert_close(actual[name], expected[name], name, slack)
