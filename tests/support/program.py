"""A generated model, built into a program that runs under the guards of harness.c."""

import io
import math
import re
import struct
from pathlib import Path

import numpy as np

from .binding import binding, parse_info, struct_fields
from .compiler import Generated, Model, Word, generate, succeed
from .graphs import random_inputs
from .oracle import Tensors, assert_agree, reference
from .toolchains import NATIVE, Toolchain

HARNESS = Path(__file__).with_name("harness.c")

ERROR_SIZE, ERROR_INDEX, ERROR_VALUE = 3, 5, 7


class StatusError(AssertionError):
    """net_run returned something other than NET_OK."""

    def __init__(self, status: int) -> None:
        super().__init__(f"net_run returned status {status}")
        self.status = status


def numbers(*values: int) -> bytes:
    return struct.pack(f"{len(values)}q", *values)


class Program:
    """`threads` is the size of the pool that runs get: at first the most that the model serves. 0 means no pool.
    `state` holds the bytes of net_state, which each run takes up from the last."""

    def __init__(self, generated: Generated, toolchain: Toolchain = NATIVE) -> None:
        self.generated, self.folder = generated, generated.folder
        (self.folder / "binding.c").write_text(binding(generated.header, generated.name))
        roomy = any(flag.startswith("-fsanitize") or "EMULATE" in flag for flag in toolchain.flags)
        harness = toolchain.cached("harness.o", "#define STACK_BYTES (8 << 20)\n" * roomy + HARNESS.read_text())
        model = toolchain.compile(self.folder / f"{generated.name}.c")
        executable = self.folder / f"run-{toolchain.name}"
        objects = [model, harness]
        succeed([*toolchain.command, "-O0", "binding.c", *objects, *toolchain.libraries, "-o", executable], self.folder)
        self.command: list[Word] = [*toolchain.emulator, executable]
        most_threads = re.search(r"_MAX_THREADS (\d+)", generated.header)
        self.threads = int(most_threads[1]) if most_threads else 0
        self.info = parse_info(succeed([*self.command, "describe"]).decode())

        self.reset()

    def reset(self) -> None:
        self.state = bytes(self.info.state_size)

    @property
    def source(self) -> str:
        return self.generated.source

    def run(self, inputs: Tensors, **sizes: int) -> Tensors:
        """The outputs by name. Run-time sizes that are not given are read off the inputs' shapes."""
        answer = io.BytesIO(succeed(self.command, self.folder, self._encode_call(inputs, sizes)))

        def read(count: int, dtype: np.dtype) -> np.ndarray:
            return np.frombuffer(answer.read(count * dtype.itemsize), dtype)

        status, self.state = int(read(1, np.dtype(np.int64))[0]), answer.read(self.info.state_size)
        if status:
            raise StatusError(status)
        outputs = {}
        for tensor in self.info.outputs:
            shape = read(len(tensor.shape), np.dtype(np.int64)).tolist()
            outputs[tensor.name] = read(math.prod(shape), tensor.dtype).reshape(shape)
        return outputs

    def status(self, inputs: Tensors, **sizes: int) -> int:
        """What net_run returns."""
        try:
            self.run(inputs, **sizes)
        except StatusError as error:
            return error.status
        return 0

    def _encode_call(self, inputs: Tensors, given_sizes: dict[str, int]) -> bytes:
        arrays = [np.asarray(inputs[tensor.name]) for tensor in self.info.inputs]
        has_ranges = f"int {self.generated.name}_shapes(" in self.generated.header  # a state may hold the only one
        for tensor, array in zip(self.info.inputs, arrays):
            assert array.dtype == tensor.dtype, f"input {tensor.name} is {tensor.dtype}, not {array.dtype}"
            assert has_ranges or array.shape == tensor.shape, f"{tensor.name} is {tensor.shape}, not {array.shape}"
        assert set(given_sizes) <= {size.name for size in self.info.sizes}, f"the sizes are {self.info.sizes}"
        sizes = [
            given_sizes[size.name] if size.name in given_sizes else arrays[size.input].shape[size.axis]
            for size in self.info.sizes
        ]
        buffers = [array.tobytes() for array in arrays] + [self.state] * bool(self.state)
        state_at = len(arrays) if self.state else -1
        if ("weights", "pointer") in struct_fields(self.generated.header, f"{self.generated.name}_inputs"):
            weights = (self.folder / f"{self.generated.name}.bin").read_bytes()
            buffers.append(weights + bytes(-len(weights) % 64))  # ends at a page, so this aligns its start
        parts = [numbers(self.threads, self.info.workspace_size, len(sizes), *sizes, len(buffers))]
        parts += [part for at, data in enumerate(buffers) for part in (numbers(len(data), at == state_at), data)]
        parts += [numbers(len(self.info.outputs))]
        parts += [numbers(tensor.dtype.itemsize, len(tensor.shape), *tensor.shape) for tensor in self.info.outputs]
        return b"".join(parts)


def build(model: Model, *flags: Word, toolchain: Toolchain = NATIVE) -> Program:
    """Compiles a model for the toolchain's target and builds it. A warning from the C compiler is a failure."""
    return Program(generate(model, "--target", toolchain.target, *flags), toolchain)


def check(model: Model, *flags: Word, inputs: Tensors | None = None, toolchain: Toolchain = NATIVE) -> Program:
    """Asserts that the generated code agrees with the reference, on random inputs where none are given."""
    inputs = random_inputs(model, given=inputs)
    expected = reference(model, inputs)
    program = build(model, *flags, toolchain=toolchain)
    assert_agree(program.run(inputs), expected)
    return program
