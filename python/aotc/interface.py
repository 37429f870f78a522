"""An entry point's tensors and run-time sizes, and the checks that name what is wrong with a call."""

import ctypes
import dataclasses
import difflib
import functools
import importlib
import re
from collections.abc import Collection, Mapping
from types import CodeType
from typing import Any

import numpy as np

from .errors import InputError

Shape = tuple[int, ...]
ONNX_TYPE_NAMES = {"float32": "float", "float64": "double"}
STRING = np.dtype([("text", np.uintp), ("length", np.uintp)])  # net_string


@dataclasses.dataclass(frozen=True)
class Tensor:
    """An input or an output. `name`, `type` and `shape` are as ONNX Runtime gives them: a dimension is a number, a
    formula of run-time sizes, or None if it depends on the data."""

    name: str
    dtype: np.dtype[Any]
    shape: list[int | str | None]
    largest_shape: Shape
    field: str  # in the C struct
    scale: float = 0  # 0 unless it is quantised
    zero_point: int = 0

    @property
    def type(self) -> str:
        return f"tensor({ONNX_TYPE_NAMES.get(self.element, self.element)})"

    @property
    def element(self) -> str:
        return "string" if self.dtype == STRING else self.dtype.name

    def __str__(self) -> str:
        return f"{self.element}[{', '.join(str('?' if dim is None else dim) for dim in self.shape)}]"


def parse_type(comment: str) -> tuple[np.dtype[Any], list[int | str | None]]:
    """The end of a field's comment in the header: `"x": float32[batch, 3, min(a, b), at most 9]`."""
    name, _, text = comment.rpartition('": ')[2].removesuffix("]").partition("[")
    dims: list[str] = []
    for part in text.split(", ") if text else []:
        is_inside_call = dims and dims[-1].count("(") > dims[-1].count(")")
        dims.append(f"{dims.pop()}, {part}" if is_inside_call else part)
    dtype = (
        STRING
        if name == "string"
        else np.dtype(importlib.import_module("ml_dtypes").bfloat16 if name == "bfloat16" else name)
    )
    return dtype, [int(dim) if dim.isdigit() else None if dim.startswith("at most ") else dim for dim in dims]


def describe_tensors(infos: Any, count: int, comments: Mapping[str, str]) -> list[Tensor]:
    """From net_info's list, and the comments of the struct whose first fields are the same tensors."""
    tensors = []
    for index, (field, comment) in enumerate(list(comments.items())[:count]):
        info = infos[index]
        largest = tuple(ctypes.cast(info.shape, ctypes.POINTER(ctypes.c_int64))[: info.rank]) if info.rank else ()
        name = info.name.decode(errors="replace")
        tensors.append(Tensor(name, *parse_type(comment), largest, field, info.scale, info.zero_point))
    return tensors


@functools.cache
def compiled_formula(formula: str) -> CodeType:
    python = re.sub(r"\b[A-Za-z_]\w*\b(?!\()", r"sizes['\g<0>']", formula).replace("/", "//")
    return compile(python, formula, "eval")


def shape_at(shape: list[int | str | None], sizes: Mapping[str, int]) -> Shape:
    """Of a tensor that does not depend on the data. aotc wrote the formulas, from C names and numbers alone."""
    names = {"__builtins__": {"min": min, "max": max, "broadcast": lambda a, b: b if a == 1 else a}, "sizes": sizes}
    return tuple(dim if isinstance(dim, int) else eval(compiled_formula(str(dim)), names) for dim in shape)


def unknown_name(kind: str, name: object, known: Collection[str]) -> InputError:
    near = difflib.get_close_matches(str(name), known, 1)
    hint = f'did you mean "{near[0]}"?' if near else f"the {kind}s: " + (", ".join(f'"{k}"' for k in known) or "none")
    return InputError(f'the model has no {kind} "{name}"\n  {hint}')


def as_strings(value: Any) -> np.ndarray:
    """The pointers are followed in memory by the text that they point to, which so lives as long as they do."""
    given = np.asarray(value, object)
    texts = [text if isinstance(text, bytes) else str.encode(text) for text in given.flat]
    lengths, start = np.array([len(text) for text in texts], np.uintp), len(texts) * STRING.itemsize
    memory = np.frombuffer(bytearray(start) + b"".join(texts), np.uint8)
    strings = memory[:start].view(STRING)
    strings["text"], strings["length"] = memory.ctypes.data + start + lengths.cumsum() - lengths, lengths
    return strings.reshape(given.shape)


def as_array(tensor: Tensor, value: Any) -> np.ndarray:
    """Arrays, and what shares its memory as one, keep their type. Python's numbers and lists take the tensor's."""
    try:
        array = as_strings(value) if tensor.dtype == STRING else np.asarray(value)
        if not hasattr(value, "dtype") and array.dtype.kind in ("biu" if tensor.dtype.kind in "biu" else "biuf"):
            array = np.asarray(value, tensor.dtype)
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        raise InputError(f'input "{tensor.name}" cannot be read as {tensor}: {error}') from None
    if array.dtype.newbyteorder("=") != tensor.dtype:
        raise InputError(f'input "{tensor.name}" is {array.dtype.name}, and the model takes {tensor}')
    return array


def dense(tensor: Tensor, array: np.ndarray) -> np.ndarray:
    """Copies only an array that is not already as C reads it."""
    return np.require(array, tensor.dtype, ["C_CONTIGUOUS", "ALIGNED"]).view(tensor.dtype)


def frame_bytes(tensor: Tensor, frame: np.ndarray, sizes: dict[str, int]) -> np.ndarray:
    """A picture for --image, as the bytes from its first pixel to its last. Its rows may lie apart, as a crop's do."""
    if frame.ndim not in (2, 3) or not frame.size:
        raise InputError(
            f'input "{tensor.name}" has shape {list(frame.shape)}, and a frame is [height, width, channels]'
        )
    if not frame[0].flags.c_contiguous or frame.strides[0] < frame[0].size:
        frame = frame.copy()
    height, width = frame.shape[:2]
    stride = frame.strides[0]
    sizes.update({f"{tensor.field}_height": height, f"{tensor.field}_width": width, f"{tensor.field}_stride": stride})
    return np.lib.stride_tricks.as_strided(frame, ((height - 1) * stride + frame[0].size,), (1,))


@dataclasses.dataclass(frozen=True)
class Interface:
    inputs: list[Tensor]
    outputs: list[Tensor]
    ranges: dict[str, range]  # of the sizes that the caller chooses
    numbers: list[str]  # the whole numbers among the fields of net_inputs, those sizes included

    def is_frame(self, tensor: Tensor) -> bool:
        return f"{tensor.field}_stride" in self.ranges and len(tensor.shape) == 1 and tensor.shape[0] not in self.ranges

    def check_names(self, feed: Mapping[str, Any]) -> None:
        if not isinstance(feed, Mapping):
            raise InputError(f"the inputs are a {type(feed).__name__}, and must be a dict of arrays by name")
        names = [tensor.name for tensor in self.inputs]
        for name in feed:
            if name not in names and name not in self.numbers:
                raise unknown_name("input", name, names)
        for tensor in self.inputs:
            if tensor.name not in feed:
                raise InputError(f'input "{tensor.name}", {tensor}, is missing')

    def read(self, feed: Mapping[str, Any]) -> tuple[dict[str, np.ndarray], dict[str, int]]:
        """A call's arrays, and the numbers that it gives apart from their shapes."""
        self.check_names(feed)
        arrays: dict[str, np.ndarray] = {}
        numbers: dict[str, int] = {}
        for tensor in self.inputs:
            array = as_array(tensor, feed[tensor.name])
            arrays[tensor.name] = frame_bytes(tensor, array, numbers) if self.is_frame(tensor) else dense(tensor, array)
        for name in feed.keys() - arrays.keys():
            if not isinstance(feed[name], int | np.integer):
                raise InputError(f'"{name}" is a {type(feed[name]).__name__}, and must be a whole number')
            numbers[name] = int(feed[name])
        return arrays, numbers

    def sizes_of(self, shapes: list[Shape], known: Mapping[str, int]) -> dict[str, int]:
        """The known numbers, with each size that the inputs' shapes give. Every dimension is checked."""
        sizes, givers = dict(known), {}
        for tensor, shape in zip(self.inputs, shapes):
            if len(shape) != len(tensor.shape):
                raise InputError(f'input "{tensor.name}" has shape {list(shape)}, and the model takes {tensor}')
            for dim, size in zip(tensor.shape, shape):
                if isinstance(dim, str) and dim in self.ranges and dim not in sizes:
                    sizes[dim], givers[dim] = size, f'input "{tensor.name}" has shape {list(shape)}, so '
        for name, allowed in self.ranges.items():
            if name not in sizes:
                raise InputError(f'no input\'s shape gives the size {name}\n  add it to the inputs: "{name}": NUMBER')
            if sizes[name] not in allowed:
                steps = f" in steps of {allowed.step}" if allowed.step > 1 else ""
                raise InputError(
                    f"{givers.get(name, '')}{name} is {sizes[name]}; the model was compiled for "
                    f"{allowed[0]} to {allowed[-1]}{steps}"
                )
        for tensor, shape in zip(self.inputs, shapes):
            self.check_shape(tensor, shape, shape_at(tensor.shape, sizes))
        return sizes

    def check_shape(self, tensor: Tensor, shape: Shape, wanted: Shape) -> None:
        if shape == wanted:
            return
        if self.is_frame(tensor):
            raise InputError(f'the frame "{tensor.name}" has another size or format than the model was compiled for')
        here = "" if list(wanted) == tensor.shape else f", which in this call is {list(wanted)}"
        raise InputError(f'input "{tensor.name}" has shape {list(shape)}, and the model takes {tensor}{here}')
