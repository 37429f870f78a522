"""aotc's code and its peers, each loaded and ready to be called again and again from C.

The peers' wheels carry their C libraries. Set-up goes through ctypes, so the benchmark needs none of their headers.
An engine that cannot take a model raises an exception."""

import abc
import ctypes
import dataclasses
import functools
import time
from collections.abc import Callable
from ctypes import byref, c_char_p, c_double, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from tests.support import Listed, Tensors
from tests.support.binding import parse_info

from .prepare import aligned, litert_answer, litert_with, package_folder


@dataclasses.dataclass
class Task:
    """What every engine is given."""

    model: Listed
    folder: Path
    inputs: Tensors
    expected: Tensors
    threads: int
    timer: ctypes.CDLL


def load_timer(cache: Path) -> ctypes.CDLL:
    timer = ctypes.CDLL(str(cache / "timer.so"))
    timer.timer_repeat.restype = timer.timer_peak_flops.restype = timer.timer_read_bandwidth.restype = c_double
    return timer


def address(array: np.ndarray) -> c_void_p:
    return c_void_p(array.ctypes.data)


def pointers(values: list[Any], kind: Any = c_void_p) -> ctypes.Array:
    return (kind * len(values))(*values)


class Engine(abc.ABC):
    """`function(*arguments)` runs the model once."""

    task: Task
    function: Any
    arguments: list[Any]

    @abc.abstractmethod
    def answer(self) -> Tensors:
        """Runs the model once, checking its status."""

    def time(self, count: int) -> float:
        """Seconds for each of `count` runs."""
        words = (c_void_p * 8)(*(ctypes.cast(argument, c_void_p) for argument in self.arguments))
        return self.task.timer.timer_repeat(self.function, words, c_int64(count))


class Step(ctypes.Structure):
    _fields_ = [("kernel", c_char_p), ("source", c_char_p)] + [
        (name, c_double) for name in ("calls", "seconds", "flops", "bytes")
    ]


@dataclasses.dataclass
class Kernel:
    """One step of the schedule, over one run of the model."""

    index: int
    name: str
    source: str
    seconds: float
    flops: float
    bytes: float


class Aotc(Engine):
    def __init__(self, task: Task, folder: Path) -> None:
        assert (folder / "net.so").exists(), "not built"
        self.task, self.library = task, ctypes.CDLL(str(folder / "net.so"))
        self.library.steps_get.restype, self.library.steps_overhead.restype = ctypes.POINTER(Step), c_double
        self.info = parse_info((folder / "info.txt").read_text())
        self.footprint = self.info.workspace_size + sum(path.stat().st_size for path in folder.glob("net.bin"))
        inputs = [task.inputs[tensor.name] for tensor in self.info.inputs]
        self.sizes = np.array([inputs[size.input].shape[size.axis] for size in self.info.sizes], np.int64)
        self.outputs = [aligned(np.zeros(tensor.shape, tensor.dtype)) for tensor in self.info.outputs]
        self.shapes = np.array([(tensor.shape + (1,) * 10)[:10] for tensor in self.info.outputs], np.int64)
        self.workspace = np.frombuffer(bytearray(self.info.workspace_size), np.uint8)
        self.state = aligned(np.zeros(self.info.state_size, np.uint8))
        self.library.model_start_threads(task.threads)
        self.function = self.library.model_run
        self.arguments = [
            address(self.workspace),
            pointers([*map(address, inputs), address(self.state)]),
            address(self.sizes),
            pointers([*map(address, self.outputs)]),
            address(self.shapes),
        ]

    def answer(self) -> Tensors:
        status = self.function(*self.arguments)
        assert status == 0, f"status {status}"
        return {
            tensor.name: buffer.reshape(-1)[: shape.prod()].reshape(shape[: buffer.ndim])
            for tensor, buffer, shape in zip(self.info.outputs, self.outputs, self.shapes)
        }

    def bandwidth(self) -> float:
        return max(self.task.timer.timer_read_bandwidth(c_int64(self.footprint)) for _ in range(3))

    def kernels(self, count: int) -> list[Kernel]:
        """The mean of `count` runs, less the clock's own cost."""
        recording = ctypes.c_int.in_dll(self.library, "steps_recording")
        overhead = min(self.library.steps_overhead() for _ in range(3))
        self.library.steps_clear()
        recording.value = 1
        self.time(count)
        recording.value = 0
        kernels, index = [], 0
        while pointer := self.library.steps_get(index):
            if (step := pointer.contents).calls:
                seconds = max(step.seconds - step.calls * overhead, step.calls * 1e-9)
                name, source = step.kernel.decode(), step.source.decode(errors="replace")
                kernels.append(Kernel(index, name, source, seconds / count, step.flops / count, step.bytes / count))
            index += 1
        return kernels


class OnnxRuntime(Engine):
    """With every optimisation on, which is its default, and outputs allocated once."""

    # Places in the OrtApi table, which only ever grows at its end.
    SLOTS = {
        "GetErrorMessage": 2,
        "CreateEnv": 3,
        "DisableTelemetryEvents": 6,
        "CreateSession": 7,
        "Run": 9,
        "CreateSessionOptions": 10,
        "SetIntraOpNumThreads": 24,
        "CreateTensorWithDataAsOrtValue": 49,
        "CreateCpuMemoryInfo": 69,
        "AddSessionConfigEntry": 130,
    }
    API_VERSION, LOG_FATAL_ONLY = 16, 4

    def __init__(self, task: Task) -> None:
        self.task = task
        library = ctypes.CDLL(str(next((package_folder("onnxruntime") / "capi").glob("libonnxruntime.*"))))
        library.OrtGetApiBase.restype = ctypes.POINTER(ctypes.CFUNCTYPE(c_void_p, ctypes.c_uint32))
        self.table = ctypes.cast(library.OrtGetApiBase()[0](self.API_VERSION), ctypes.POINTER(c_void_p))
        environment, options = self.create("CreateEnv", self.LOG_FATAL_ONLY, b""), self.create("CreateSessionOptions")
        self.call("DisableTelemetryEvents", environment)
        self.call("SetIntraOpNumThreads", options, task.threads)
        if task.model.group == "int8":  # by default its sums saturate on CPUs without VNNI
            self.call("AddSessionConfigEntry", options, b"session.x64quantprecision", b"1")
        session = self.create("CreateSession", environment, bytes(task.folder / "fixed.onnx"), options)
        self.outputs = {name: aligned(np.zeros_like(array)) for name, array in task.expected.items()}
        input_names, output_names = (
            pointers([name.encode() for name in side], c_char_p) for side in (task.inputs, self.outputs)
        )
        inputs, outputs = (pointers([*map(self.wrap, side.values())]) for side in (task.inputs, self.outputs))
        self.function = self.slot("Run")
        self.arguments = [session, None, input_names, inputs, c_void_p(len(inputs))]
        self.arguments += [output_names, c_void_p(len(outputs)), outputs]

    def slot(self, name: str) -> Any:
        return ctypes.CFUNCTYPE(c_void_p)(self.table[self.SLOTS[name]])

    def call(self, name: str, *arguments: Any) -> None:
        status = self.slot(name)(*arguments)
        assert not status, ctypes.string_at(self.slot("GetErrorMessage")(c_void_p(status))).decode()

    def create(self, name: str, *arguments: Any) -> c_void_p:
        self.call(name, *arguments, byref(result := c_void_p()))
        return result

    def wrap(self, array: np.ndarray) -> c_void_p:
        data = [self.create("CreateCpuMemoryInfo", 0, 0), address(array), c_size_t(array.nbytes)]
        shape = [pointers(list(array.shape), c_int64), c_size_t(array.ndim)]
        dtype = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        return self.create("CreateTensorWithDataAsOrtValue", *data, *shape, dtype)

    def answer(self) -> Tensors:
        self.call("Run", *self.arguments)
        return self.outputs


class OpenVino(Engine):
    """Tuned for latency, and held to float32."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.library = ctypes.CDLL(str(next((package_folder("openvino") / "libs").glob("libopenvino_c.*"))))
        self.library.ov_get_last_err_msg.restype = c_char_p
        settings = [b"PERFORMANCE_HINT", b"LATENCY", b"INFERENCE_PRECISION_HINT", b"f32"]
        settings += [b"INFERENCE_NUM_THREADS", str(task.threads).encode()]
        source = [self.get("ov_core_create"), bytes(task.folder / "fixed.onnx"), b"CPU"]
        model = c_void_p()
        self.call("ov_core_compile_model_from_file", *source, c_size_t(len(settings)), byref(model), *settings)
        self.request = self.get("ov_compiled_model_create_infer_request", model)
        for name, array in task.inputs.items():
            self.view(self.get("ov_infer_request_get_tensor", self.request, name.encode()), array)[...] = array
        self.function, self.arguments = self.library.ov_infer_request_infer, [self.request]

    def call(self, name: str, *arguments: Any) -> None:
        status = self.library[name](*arguments)
        assert status == 0, self.last_error() or name

    def last_error(self) -> str:
        """Without the lines that only trace OpenVINO's own source."""
        lines = (self.library.ov_get_last_err_msg() or b"").decode().splitlines()
        findings = [line.removeprefix("-- ") for line in lines if line.startswith("-- ")]
        return " ".join(findings[-1:] or [line for line in lines if "src/" not in line])

    def get(self, name: str, *arguments: Any) -> c_void_p:
        self.call(name, *arguments, byref(result := c_void_p()))
        return result

    def view(self, tensor: c_void_p, like: np.ndarray) -> np.ndarray:
        assert self.get("ov_tensor_get_byte_size", tensor).value == like.nbytes, "a tensor has another size"
        memory = (ctypes.c_char * like.nbytes).from_address(self.get("ov_tensor_data", tensor).value or 0)
        return np.frombuffer(memoryview(memory), like.dtype).reshape(like.shape)

    def answer(self) -> Tensors:
        self.call("ov_infer_request_infer", self.request)
        return {
            name: self.view(self.get("ov_infer_request_get_output_tensor_by_index", self.request, c_size_t(at)), like)
            for at, (name, like) in enumerate(self.task.expected.items())
        }


class PythonEngine(Engine):
    """A peer whose wheel has no C interface that is safe to use without headers. `function` takes no arguments."""

    def time(self, count: int) -> float:
        function, start = self.function, time.perf_counter()
        for _ in range(count):
            function()
        return (time.perf_counter() - start) / count


class LiteRt(PythonEngine):
    def __init__(self, task: Task) -> None:
        self.task, self.model = task, litert_with(task.model, task.inputs, task.threads)

    def answer(self) -> Tensors:
        answer = litert_answer(self.model)
        self.function = functools.partial(self.model._interpreter.Invoke, 0)  # without the checks of invoke()
        return answer


class Ncnn(PythonEngine):
    """For the zoo only."""

    def __init__(self, task: Task) -> None:
        import ncnn

        self.task, self.net = task, ncnn.Net()
        self.net.opt.num_threads = task.threads
        for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage", "vulkan_compute"):
            setattr(self.net.opt, f"use_{option}", False)
        self.allocators = ncnn.UnlockedPoolAllocator(), ncnn.PoolAllocator()
        self.net.opt.blob_allocator, self.net.opt.workspace_allocator = self.allocators
        assert self.net.load_param(str(task.folder / "fixed.ncnn.param")) == 0, "not converted"
        assert self.net.load_model(str(task.folder / "fixed.ncnn.bin")) == 0, "not converted"
        self.image = ncnn.Mat(next(iter(task.inputs.values()))[0]).clone()
        self.function = self.run

    def run(self) -> Any:
        with self.net.create_extractor() as extractor:
            extractor.input("in0", self.image)
            return extractor.extract("out0")[1]

    def answer(self) -> Tensors:
        return {name: np.array(self.run()).reshape(like.shape) for name, like in self.task.expected.items()}


class Lleaves(PythonEngine):
    """For a forest that has LightGBM's own file beside it. It compiles the trees with LLVM, once."""

    def __init__(self, task: Task) -> None:
        import lleaves

        source = task.model.path.with_suffix(".lightgbm")
        self.task, forest = task, lleaves.Model(str(source))
        forest.compile(cache=str(task.folder / f"lleaves-{source.stat().st_mtime_ns}.o"))
        rows = next(iter(task.inputs.values())).astype(np.float64)
        self.function = functools.partial(forest.predict, rows, n_jobs=task.threads)

    def answer(self) -> Tensors:
        return {
            name: self.function().astype(like.dtype).reshape(like.shape) for name, like in self.task.expected.items()
        }


PEERS: dict[str, Callable[[Task], Engine]] = {
    "onnxruntime": OnnxRuntime,
    "openvino": OpenVino,
    "ncnn": Ncnn,
    "ai-edge-litert": LiteRt,
    "lleaves": Lleaves,
}
