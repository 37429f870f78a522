"""Calling one entry point. A call is checked and prepared here once for each set of shapes; _call.c repeats it."""

import ctypes
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _call
from .interface import Interface, Shape, Tensor, describe_tensors, unknown_name
from .library import Library, Workspace

MOST_PREPARED = 256


class Call(NamedTuple):
    """_call.c reads the first seven fields by their positions. A slot is the address of a pointer in a struct."""

    function: int
    workspace: int
    inputs_address: int
    outputs_address: int
    inputs: tuple[tuple[str, np.dtype[Any], Shape, int], ...]  # name, type, shape, slot
    outputs: tuple[tuple[Shape, np.dtype[Any], int], ...]  # shape, type, slot
    allocate: Any
    structs: tuple[Any, Any]


def slot(struct: Any, tensor: Tensor) -> int:
    return ctypes.addressof(struct) + int(getattr(type(struct), tensor.field).offset)


class Session:
    """One entry point of a compiled model. Any number of threads may call it."""

    def __init__(self, library: Library, prefix: str) -> None:
        header = library.header
        self._library, self._prefix = library, prefix
        self._structs = header.struct(f"{prefix}_inputs"), header.struct(f"{prefix}_outputs")
        info = library.function(f"{prefix}_info", ctypes.POINTER(header.struct("net_model_info")))().contents
        sizes = (info.sizes[i] for i in range(info.size_count))
        self._interface = Interface(
            describe_tensors(info.inputs, info.input_count, header.comments(f"{prefix}_inputs")),
            describe_tensors(info.outputs, info.output_count, header.comments(f"{prefix}_outputs")),
            {size.name.decode(): range(size.min, size.max + 1, size.step) for size in sizes},
            [name for name, kind in self._structs[0]._fields_ if kind in (ctypes.c_int64, ctypes.c_uint64)],
        )
        self._places = {tensor.name: index for index, tensor in enumerate(self._interface.outputs)}
        self._bounded = [index for index, tensor in enumerate(self._interface.outputs) if None in tensor.shape]
        self.target: str = info.target.decode()

    def get_inputs(self) -> list[Tensor]:
        return list(self._interface.inputs)

    def get_outputs(self) -> list[Tensor]:
        return list(self._interface.outputs)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: None = None
    ) -> list[np.ndarray]:
        """The named outputs, or all of them, as new arrays. The interpreter's lock is released meanwhile."""
        try:
            places = [self._places[name] for name in output_names] if output_names else None
        except KeyError as error:
            raise unknown_name("output", error.args[0], self._places) from None
        library = self._library
        workspace = library.take()
        try:
            call = workspace.latest.get(self._prefix)
            outputs = _call.run(call, input_feed) if call else None
            if outputs is None:
                call, arrays = self._check(workspace, input_feed)
                outputs = _call.run(call, arrays)
            if not isinstance(outputs, list):
                raise library.failure(outputs or 0)
            if self._bounded:
                self._trim(outputs, call)
        finally:
            library.give(workspace)
        return [outputs[place] for place in places] if places else outputs

    def _check(self, workspace: Workspace, feed: Mapping[str, Any]) -> tuple[Call, dict[str, np.ndarray]]:
        arrays, numbers = self._interface.read(feed)
        numbers |= {
            name: length for name, length in self._library.lengths().items() if name not in self._interface.numbers
        }
        shapes = [array.shape for array in arrays.values()]
        key = (self._prefix, *shapes, *numbers.items())
        if key not in workspace.calls:
            if len(workspace.calls) >= MOST_PREPARED:
                workspace.calls.clear()
            workspace.calls[key] = self._prepare(workspace, shapes, self._interface.sizes_of(shapes, numbers))
        # Equal shapes mean an equal call only if no number comes from elsewhere.
        workspace.latest[self._prefix] = None if numbers else workspace.calls[key]
        return workspace.calls[key], arrays

    def _prepare(self, workspace: Workspace, shapes: list[Shape], sizes: Mapping[str, int]) -> Call:
        library, interface = self._library, self._interface
        inputs, outputs = (struct() for struct in self._structs)
        for name in sizes.keys() & interface.numbers:
            setattr(inputs, name, sizes[name])
        for name, address in library.addresses().items():
            if hasattr(inputs, name):
                setattr(inputs, name, address)
        output_shapes = self._output_shapes(inputs, outputs)
        return Call(
            ctypes.cast(library.code[f"{self._prefix}_run"], ctypes.c_void_p).value or 0,
            workspace.memory.ctypes.data,
            ctypes.addressof(inputs),
            ctypes.addressof(outputs),
            tuple((t.name, t.dtype, shape, slot(inputs, t)) for t, shape in zip(interface.inputs, shapes)),
            tuple((shape, t.dtype, slot(outputs, t)) for t, shape in zip(interface.outputs, output_shapes)),
            np.empty,
            (inputs, outputs),
        )

    def _output_shapes(self, inputs: Any, outputs: Any) -> list[Shape]:
        """A dimension that depends on the data is at its bound."""
        find_shapes = getattr(self._library.code, f"{self._prefix}_shapes", None)
        if not find_shapes:
            return [tensor.largest_shape for tensor in self._interface.outputs]
        if status := find_shapes(ctypes.byref(inputs), ctypes.byref(outputs)):
            raise self._library.failure(status)
        return self._reported_shapes(outputs)

    def _reported_shapes(self, outputs: Any) -> list[Shape]:
        arrays = (getattr(outputs, name) for name, kind in outputs._fields_ if issubclass(kind, ctypes.Array))
        return [tuple(next(arrays)) if tensor.shape else () for tensor in self._interface.outputs]

    def _trim(self, outputs: list[np.ndarray], call: Any) -> None:
        """Cuts the outputs whose size depends on the data. The copy frees the room that their bounds took."""
        shapes = self._reported_shapes(call.structs[1])
        for index in self._bounded:
            outputs[index] = outputs[index].reshape(-1)[: math.prod(shapes[index])].reshape(shapes[index]).copy()
