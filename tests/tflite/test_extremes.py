"""Operators at the ends of their types, at signed zeros and at infinities, against LiteRT's plain kernels."""

import itertools

import numpy as np
import pytest

from tests.support import build
from tests.tflite.litert import Graph, litert_session, options

# The types that LiteRT has kernels for, but int16 NOT_EQUAL and int8 DIV, which it gets wrong. A q in front stands for
# a quantised type.
BYTES, QUANTISED = "qint8 quint8", "qint8 quint8 qint16"
UNARY = {
    "CEIL COS FLOOR ROUND SIN SQUARE": "float32",
    "ABS": "float32 int16 int32 qint8 qint16",
    "ELU": "float32 qint8",
    "EXP LOG RSQRT SQRT": "float32 qint8 qint16",
    "GELU LEAKY_RELU LOGISTIC RELU RELU6 TANH": f"float32 {QUANTISED}",
    "HARD_SWISH RELU_0_TO_1 RELU_N1_TO_1": f"float32 {BYTES}",
    "NEG": "float32 int8 int16 int32 int64 qint8 qint16",
    "SIGN": "float32 int32",
    "ZEROS_LIKE": "float32 int32 int64",
}
BINARY = {
    "ADD GREATER GREATER_EQUAL LESS LESS_EQUAL": f"float32 int16 int32 int64 {QUANTISED}",
    "EQUAL": "int16",
    "EQUAL NOT_EQUAL": f"float32 bool int32 int64 {QUANTISED}",
    "ADD_N POW": "float32 int32",
    "ATAN2": "float32",
    "BITWISE_XOR RIGHT_SHIFT": f"int8 uint8 int16 uint16 int32 uint32 {QUANTISED}",
    "DIV": "float32 int32 quint8",
    "FLOOR_DIV": "float32 int8 int16 int32 qint16",
    "FLOOR_MOD": "float32 int8 int16 int32 int64 qint16",
    "MAXIMUM MINIMUM": f"float32 int8 uint8 int16 int32 int64 {QUANTISED}",
    "MUL": f"float32 int16 int32 uint32 int64 {QUANTISED}",
    "PRELU": f"float32 {BYTES}",
    "SQUARED_DIFFERENCE": "float32 int32 qint8",
    "SUB": f"float32 int32 int64 {QUANTISED}",
}
OF_ROWS = {
    "MEAN SUM": f"float32 int32 int64 {QUANTISED}",
    "REDUCE_MAX REDUCE_MIN TOPK_V2": f"float32 int8 uint8 int16 int32 int64 {QUANTISED}",
    "REDUCE_PROD": "float32 int32 int64 qint8 qint16",
    "ARG_MAX ARG_MIN": f"float32 bool int8 uint8 int32 {BYTES}",
    "CUMSUM": "float32 int32 int64",
    "L2_NORMALIZATION LOG_SOFTMAX": f"float32 {BYTES}",
    "SOFTMAX": f"float32 {QUANTISED}",
    "WHERE": f"float32 bool int8 uint8 int32 uint32 int64 {BYTES}",
}
CASTS = f"float32 bool int8 uint8 int16 uint16 int32 uint32 int64 {QUANTISED}".split()

COMPARISONS = ["EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL"]
DIVISIONS = ["DIV", "FLOOR_DIV", "FLOOR_MOD"]
REDUCTIONS = ["MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM"]
OPTIONS = {
    "ADD": options("Add", potScaleInt16=False), "SUB": options("Sub", potScaleInt16=False), "MUL": options("Mul"),
    "DIV": options("Div"), "GELU": options("Gelu"), "LEAKY_RELU": options("LeakyRelu", alpha=0.25),
    "SOFTMAX": options("Softmax", beta=1), "CUMSUM": options("Cumsum"), "L2_NORMALIZATION": options("L2Norm"),
    "ARG_MAX": options("ArgMax", outputType=4), "ARG_MIN": options("ArgMin", outputType=4),
    **dict.fromkeys(REDUCTIONS, options("Reducer")),
}  # fmt: skip


def extremes(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        magnitudes = [0, 1e-30, 0.1, 0.5, 1, 2.5, 3, 90, 1e8, 3e9, 1e30, np.finfo(dtype).max, np.inf]
        return np.array([sign * x for x in magnitudes for sign in (1, -1)], dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    numbers = {low, low + 1, -100, -3, -1, 0, 1, 2, 3, 7, 90, high // 2 + 1, high - 1, high}
    return np.array(sorted(x for x in numbers if x >= low), dtype)


def quantisations(name, kind):
    """That of the inputs, and that of the result, which LiteRT prescribes for some operators."""
    if kind[0] != "q":
        return None, None
    low, middle = {"qint8": (-128, 0), "quint8": (0, 128), "qint16": (0, 0)}[kind]
    step, shift = (2**-15, 0) if kind == "qint16" else (2**-7, 5)
    unit = step if kind == "qint16" else step / 2
    given = (8 * step, middle + shift)
    prescribed = {
        "LOGISTIC": (unit, low), "SOFTMAX": (unit, low), "TANH": (step, middle), "L2_NORMALIZATION": (step, middle),
        "LOG_SOFTMAX": (1 / 16, low + 255), "REDUCE_MAX": given, "REDUCE_MIN": given,
    }  # fmt: skip
    return given, prescribed.get(name, (12 * step, middle - shift))


def operands(table, name, dtype, zero):
    """Every extreme, or every pair of them, but for those that LiteRT refuses or leaves undefined."""
    values = extremes(dtype)
    if name in ("LOG", "RSQRT", "SQRT") and dtype.kind != "f":
        values = values[values > zero + values.max() // 32]  # its table of int16 results is coarse
    if name == "GELU":
        values = values[np.isfinite(values)]
    if table is UNARY:
        return [values]
    a, b = (grid.ravel() for grid in np.meshgrid(values, values))
    is_kept = np.ones(a.shape, bool)
    if name in DIVISIONS:
        is_kept = (b != zero) & ~((a == values.min()) & (b == -1) & (dtype.kind == "i"))
    if name == "POW" and dtype.kind != "f":
        is_kept = (b >= 0) & (np.log2(np.maximum(np.abs(a.astype(float)), 1)) * b < 31)
    a, b = a[is_kept], b[is_kept]
    return [np.stack([a, b], 1)] if table is OF_ROWS else [a, b]


def fed(net, inputs, array, quantisation=None):
    tensor = net.input(array.shape, array.dtype, quantisation)
    inputs[net.source.tensors[-1].name] = array
    return tensor


def add_case(net, inputs, table, name, kind):
    """Adds the operator to the net and its data to the inputs."""
    dtype = np.dtype(kind.removeprefix("q"))
    given, wanted = quantisations(name, kind)
    tensors = []
    for array in operands(table, name, dtype, given[1] if given else 0):
        tensors.append(fed(net, inputs, array, given))
    results = [(dtype, wanted)]
    if name in COMPARISONS:
        results = [(bool, None)]
    if name in ("ARG_MAX", "ARG_MIN", "WHERE"):
        results = [(np.int64, None)]
    if name == "TOPK_V2":
        results.append((np.int32, None))
    made = [net.tensor(f"{name}_{kind}", [], *result) for result in results]
    axis = [1] * (name in [*REDUCTIONS, "ARG_MAX", "ARG_MIN", "CUMSUM", "TOPK_V2"])
    net.operator(name, tensors + axis, made, OPTIONS.get(name))


def differences(name, got, wanted):
    """Each float is judged by itself, and a zero by its sign. Quantised arithmetic may be a little off."""
    if wanted.dtype.kind == "f":
        operator = name.partition("_float")[0]
        if operator in (
            "ADD",
            "ADD_N",
            "DIV",
            "MUL",
            "SUB",
        ):  # unlike its default kernels, these stop short of infinity
            got = np.clip(got, np.finfo(got.dtype).min, np.finfo(got.dtype).max)
        has_sign = (got == 0) & (wanted == 0) & (operator not in ("GELU", "ROUND"))
        return ~np.isclose(got, wanted, 1e-4, 1e-6, True) | has_sign & (np.signbit(got) != np.signbit(wanted))
    steps = 0 if "_q" not in name else 1 if wanted.itemsize == 1 else 16
    return np.abs(got.astype(object) - wanted.astype(object)) > steps


def compare(net, inputs, folder):
    path = net.save(folder)
    expected, actual = litert_session(path, is_plain=True)(inputs), build(path).run(inputs)
    sources = {net.source.tensors[op.outputs[0]].name: op.inputs for op in net.source.operators}
    faults = []
    for name, wanted in expected.items():
        got = actual[name]
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            faults.append(f"{name} is {got.dtype}{got.shape}, not {wanted.dtype}{wanted.shape}")
            continue
        given = [inputs.get(net.source.tensors[index].name, []) for index in sources.get(name, [])]
        for at in np.argwhere(differences(name, got, wanted))[:3]:
            arguments = [x[at[0]].tolist() for x in given if len(x) == len(got)]
            faults.append(f"{name} of {arguments} is {got[*at]}, not {wanted[*at]}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("table", [UNARY, BINARY, OF_ROWS], ids=["unary", "binary", "rows"])
def test_arithmetic(table, tmp_path):
    net, inputs = Graph(), {}
    for names, kinds in table.items():
        for name, kind in itertools.product(names.split(), kinds.split()):
            add_case(net, inputs, table, name, kind)
    compare(net, inputs, tmp_path)


def test_casts_take_the_stored_numbers(tmp_path):
    net, inputs = Graph(), {}
    for source in CASTS:
        values = extremes(np.dtype(source.removeprefix("q")))
        values = np.append(values, np.float32("nan")) if source == "float32" else values
        x = fed(net, inputs, values, quantisations("CAST", source)[0])
        for target in CASTS:
            result = net.tensor(f"{source}-{target}", [], target.removeprefix("q"), quantisations("CAST", target)[1])
            net.operator("CAST", [x], [result])
    compare(net, inputs, tmp_path)


def test_moves_take_the_stored_numbers(tmp_path):
    net, inputs = Graph(), {}
    x = fed(net, inputs, np.array([[-128, 0, 127], [5, -1, 1]], np.int8), (0.5, 3))
    for name, *more in [("RESHAPE", [6]), ("TRANSPOSE", [1, 0]), ("TILE", [1, 2]), ("SLICE", [0, 1], [2, 2])]:
        net.add(name, x, *more, quantisation=(0.25, -7))
    compare(net, inputs, tmp_path)


def test_requantising(tmp_path):
    net, inputs = Graph(), {}
    pairs = {
        "float32": QUANTISED, "qint8": QUANTISED, "quint8": QUANTISED, "qint16": "qint8 qint16 qint32",
        "qint32": "qint8 qint16",
    }  # fmt: skip
    for source, targets in pairs.items():
        dtype = np.dtype(source.removeprefix("q"))
        values = extremes(dtype)
        x = fed(net, inputs, values[np.abs(values) < 1e6] if source == "float32" else values, (0.01, 0))
        for target in targets.split():
            result = net.tensor(f"{source}_{target}", [], target[1:], (0.03, 0 if target == "qint16" else 4))
            net.operator("QUANTIZE", [x], [result])
    compare(net, inputs, tmp_path)


def test_strided_slices_past_either_end(tmp_path):
    net, inputs = Graph(), {}
    x, places = fed(net, inputs, np.float32([1, 2, 3])), [-(2**31), -9, -4, -3, -1, 0, 2, 3, 2**31 - 1]
    for start, step in itertools.product(places, [-2, -1, 1, 2]):
        parts = [net.add("STRIDED_SLICE", x, [start], [end], [step], given=options("StridedSlice")) for end in places]
        parts.append(net.add("STRIDED_SLICE", x, [start], [0], [step], given=options("StridedSlice", endMask=1)))
        net.add("CONCATENATION", x, *parts, given=options("Concatenation"))
    for start in (-9, -3, 5):
        computed = fed(net, inputs, np.int32([start]))
        part = net.add("STRIDED_SLICE", x, computed, [-20], [-1], given=options("StridedSlice"))
        net.add("CONCATENATION", x, part, given=options("Concatenation"))
    compare(net, inputs, tmp_path)
