"""Each operator on each element type that ONNX allows it, against the same operator on float32 or int64.

The numbers are small and whole, so that every type holds the operands and, but for rounding, the result."""

import contextlib
import functools

import numpy as np
import onnx
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidGraph
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from tests.operators.test_library import single
from tests.support import assert_close, check_all, random_array, reference

TYPES = "bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 bfloat16 double"
UNARY = """Abs Neg Sign Relu Sqrt Exp Tanh Sigmoid Erf Sin Round Elu Selu Celu Softsign Softplus HardSigmoid HardSwish
    Gelu Mish LeakyRelu ThresholdedRelu Shrink IsNaN BitwiseNot Identity Transpose Flatten Trilu NonZero ArgMax ArgMin
    ReduceSum ReduceMax ReduceMin ReduceMean ReduceL1 ReduceL2 ReduceLogSumExp Softmax LogSoftmax Hardmax Det
    GlobalAveragePool GlobalMaxPool LpNormalization"""
BINARY = """Add Mul Div Pow Max Min Sum Mean PRelu Equal Less GreaterOrEqual BitwiseAnd BitwiseXor MatMul Conv
    ConvTranspose"""
BODIES = [
    *(f"{name}(x)" for name in UNARY.split()),
    *(f"{name}(x, z)" for name in BINARY.split()),
    "Mod<fmod=1>(x, z)",
    "Concat<axis=2>(x, z)",
    "Tile(x, counts)",
    "Pad(x, pads)",
    'Pad<mode="reflect">(x, pads)',
    "Gather<axis=2>(x, picks)",
    "GatherElements<axis=2>(x, picks)",
    "CumSum(x, axis)",
    "ReduceProd(x, axes)",
    "DepthToSpace<blocksize=2>(x)",
    "MaxPool<kernel_shape=[2,2]>(x)",
    "AveragePool<kernel_shape=[2,2]>(x)",
    "LayerNormalization(x, z)",
    'Resize(x, "", scales)',
    'Einsum<equation="abij,abkj->ik">(x, z)',
]
CONSTANTS = {"counts": [1, 1, 2, 1], "pads": [0, 0, 1, 0, 0, 0, 0, 1], "picks": [[[[1, 0]]]], "axis": 2, "axes": [3]}
CONSTANTS["scales"] = [1, 1, 2, 1.5]


def typed_case(body, name, expected=None):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, name.upper()))
    given = {key: random_array([4, 4, 2, 2], np.int8, 1 - (name == "bool"), 3, key).astype(dtype) for key in "xz"}
    inputs = f"{name}[4,4,2,2] x, {name}[4,4,2,2] z"
    case = single(inputs, "y", body, given, expected, **{key: CONSTANTS[key] for key in CONSTANTS if key in body})
    return case, dtype


def expected_result(body, name):
    """The reference's answer for the operands of this type, as float32 or else as int64."""
    given = typed_case(body, name)[0].inputs
    for stand_in in ["int64", "float"] if "int" in name else ["float"]:
        case, dtype = typed_case(body, stand_in)
        with contextlib.suppress(NoKernel, InvalidGraph):
            y = reference(case.model, {key: value.astype(dtype) for key, value in given.items()})["y"]
            return y if body.startswith(("Arg", "NonZero")) or y.dtype == bool else y.astype(given["x"].dtype)
    raise AssertionError(f"no reference for {body}")


def compare(actual, expected, name):
    assert_close(actual["y"], expected["y"], slack={"float16": 2e-3, "bfloat16": 1e-2}.get(name, 1e-5))


@pytest.mark.wide
@pytest.mark.parametrize("name", TYPES.split())
def test_every_allowed_type(name):
    cases = []
    for body in BODIES:
        schema = onnx.defs.get_schema(body.replace("<", "(").partition("(")[0], 21)
        if f"tensor({name})" in schema.inputs[0].types:
            case = typed_case(body, name, {"y": expected_result(body, name)})[0]
            case.compare = functools.partial(compare, name=name)
            cases.append(case)
    assert len(cases) >= 10
    check_all(cases, size=100)
