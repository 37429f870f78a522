"""aotc compare: the answers and the time of a model, beside ONNX Runtime's."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .command import values_of
from .errors import Error
from .interface import Tensor, parse_type, shape_at, unknown_name
from .model import Compilation, Folder, Model

try:
    import onnx
    import onnxruntime
except ImportError as missing:
    sys.exit(f"aotc: error: compare needs {missing.name}\n  get it with: pip install onnx onnxruntime")

Arrays = dict[str, np.ndarray]

FLAGS_THAT_CHANGE_PORTS = ("--type", "--layout", "--image", "--stream", "--rows", "--last")
ROUNDING_OPERATORS = ("Quant", "QLinear", "Integer", "NBits", "QGemm", "QAttention")
ROUNDS = 10


def parse(words: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        "aotc compare",
        usage="%(prog)s MODEL.onnx [flags]",
        description="Check a model's answers against ONNX Runtime, and time both.",
        epilog="It also takes the flags of a compilation, which aotc --help lists.",
        allow_abbrev=False,
    )
    parser.add_argument("--input", action="append", default=[], metavar="NAME=FILE.npy", help="one input's data")
    parser.add_argument("--seconds", type=float, default=2, metavar="S", help="how long to measure; 2 by default")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="changes the inputs that have no data")
    parser.add_argument("--tolerance", type=float, metavar="SHARE", help="of an output's largest magnitude")
    settings, rest = parser.parse_known_args(words)
    flags = [flag for flag in FLAGS_THAT_CHANGE_PORTS if values_of(rest, flag)]
    flags += [f"--const {value}" for value in values_of(rest, "--const") if value.endswith("..")]
    if flags:
        parser.error(f"with {flags[0]}, the two would take different data; aotc verify checks such a model")
    models = [word for before, word in zip(["", *rest], rest) if not word.startswith("-") and is_model(before, word)]
    if not models:
        parser.error("no model was named")
    settings.model = models[0]
    return settings, rest


def is_model(before: str, word: str) -> bool:
    return not before or "=" in before or word.endswith(".onnx")


def load_array(path: str) -> np.ndarray:
    try:
        return np.asarray(np.load(path))
    except (OSError, ValueError, EOFError) as error:
        raise Error(f"cannot read {path} as a NumPy array: {error}") from None


def make_inputs(tensors: list[Tensor], given: Mapping[str, np.ndarray], seed: int) -> Arrays:
    """Inputs without data are at the sizes that the data gives, or the largest."""
    for name in given.keys() - {tensor.name for tensor in tensors}:
        raise unknown_name("input", name, [tensor.name for tensor in tensors])
    places = [(tensor.shape, tensor.largest_shape) for tensor in tensors]
    places += [(tensor.shape, given[tensor.name].shape) for tensor in tensors if tensor.name in given]
    sizes = {dim: size for dims, shape in places for dim, size in zip(dims, shape) if isinstance(dim, str)}
    generator = np.random.default_rng(seed)
    inputs = {}
    for tensor in tensors:
        if tensor.element == "string":
            raise Error(f'input "{tensor.name}" holds strings, which compare cannot give it\n  use aotc.compile')
        shape = [sizes[dim] if isinstance(dim, str) else dim or 0 for dim in tensor.shape]
        if tensor.name in given:
            values = given[tensor.name]
        elif tensor.dtype.kind in "iu" and tensor.dtype.itemsize == 1:
            values = generator.integers(0, 256, shape)
        else:
            values = generator.integers(0, 2, shape) if tensor.dtype.kind in "biu" else generator.uniform(-1, 1, shape)
        inputs[tensor.name] = np.asarray(values).astype(tensor.dtype)
    return inputs


def constant(text: str, port: Any) -> np.ndarray:
    """As --const reads it, for an input of ONNX Runtime's."""
    dtype = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.DataType.Value(port.type[7:-1].upper()))
    if text.endswith(".npy"):
        return load_array(text).astype(dtype)
    values = np.array(text.replace("true", "1").replace("false", "0").split(","))
    values = values.astype(np.int64 if dtype.kind in "biu" else np.float64).astype(dtype)
    shape = [dim if isinstance(dim, int) else 1 for dim in port.shape]
    if values.size == 1:
        return np.full(shape, values[0])
    open_axes = [axis for axis, dim in enumerate(port.shape) if not isinstance(dim, int)]
    return values.reshape([-1 if open_axes[-1:] == [axis] else dim for axis, dim in enumerate(shape)] or [-1])


def peer_inputs(peer: Any, model: Model, inputs: Arrays, words: Sequence[str]) -> Arrays:
    """Adds what aotc has compiled in: the constants, and the state at the start of a stream."""
    constants = dict(setting.rsplit("=", 1) for setting in values_of(words, "--const"))
    feed = dict(inputs)
    sizes = model._session()._interface.sizes_of([array.shape for array in inputs.values()], model._library.lengths())
    for comment in model._library.header.comments("net_state").values():
        if comment.startswith('"'):
            dtype, shape = parse_type(comment)
            feed[comment[1:].rpartition('": ')[0]] = np.zeros(shape_at(shape, sizes), dtype)
    for port in peer.get_inputs():
        if port.name in constants:
            feed[port.name] = constant(constants[port.name], port)
    return feed


def open_peer(path: str, threads: int, is_optimised: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    if not is_optimised:
        options.add_session_config_entry("session.x64quantprecision", "1")  # sums of int8 products that cannot saturate
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def default_tolerance(path: str, words: Sequence[str]) -> float:
    """As aotc verify's: wider for a model that rounds to 8 or 16 bits, where one step's difference spreads."""
    graph = onnx.load(path, load_external_data=False).graph
    stored = values_of(words, "--weight-type")
    rounds = (
        any(part in node.op_type for node in graph.node for part in ROUNDING_OPERATORS)
        or any(value.data_type in (onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16) for value in graph.initializer)
        or any(value != "f32" for value in stored + values_of(words, "--arithmetic") + values_of(words, "--quantize"))
    )
    return 0.25 if "int4" in stored else 5e-2 if rounds else 1e-4


def judge(actual: np.ndarray, expected: Any, share: float) -> tuple[bool, str]:
    if isinstance(expected, list) and expected and isinstance(expected[0], dict):  # a classifier's ZipMap
        expected = np.array([list(row.values()) for row in expected])
    if not isinstance(expected, np.ndarray):
        return True, "not compared, since ONNX Runtime's is not a tensor"
    if expected.dtype.kind in "OU":
        return True, "not compared, since ONNX Runtime's holds strings"
    if actual.shape != expected.shape:
        return False, f"WRONG: ONNX Runtime's shape is {list(expected.shape)}"
    ours, theirs = actual.astype(np.float64), expected.astype(np.float64)
    largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
    is_inexact = expected.dtype.kind == "f" or (expected.dtype.kind != "b" and expected.itemsize == 1 and share > 1e-2)
    right = np.isclose(ours, theirs, 1e-3, share * largest + 1e-6, equal_nan=True) if is_inexact else actual == expected
    if right.all():
        finite = np.isfinite(theirs)
        error = np.abs(ours[finite] - theirs[finite]).max(initial=0)
        return True, f"agrees, to {error:.2g} in values up to {largest:.3g}"
    place = tuple(map(int, np.argwhere(~right)[0])) if right.ndim else ()
    count = f"{np.count_nonzero(~right)} of {right.size} are off"
    return False, f"WRONG: element {list(place)} is {ours[place]:.7g}, not {theirs[place]:.7g} ({count})"


def median_times(calls: Sequence[Callable[[], object]], seconds: float) -> list[float]:
    """The engines take turns, so that a machine whose speed drifts treats them alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, samples in zip(calls, times):
            now = time.perf_counter()
            end = now + seconds / ROUNDS / len(calls)
            while True:
                start = now
                call()
                now = time.perf_counter()
                samples.append(now - start)
                if now >= end:
                    break
    return [statistics.median(samples) for samples in times]


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.2f} us" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def report_times(model: Model, inputs: Arrays, peer: Any, feed: Arrays, seconds: float) -> None:
    def run_from_the_start() -> None:
        model.reset()
        model.run(None, inputs)

    ours = run_from_the_start if model._library.lengths() else lambda: model.run(None, inputs)
    own, other = median_times([ours, lambda: peer.run(None, feed)], seconds)
    print(f"  {'aotc, ' + model.target:<24}{duration(own):>12}")
    print(f"  {'ONNX Runtime ' + onnxruntime.__version__:<24}{duration(other):>12}")
    print(f"aotc is {other / own:.2f} times as fast" if own <= other else f"aotc takes {own / other:.2f} times as long")


def compare(words: Sequence[str]) -> int:
    """Returns the exit status."""
    settings, rest = parse(words)
    given = {name: load_array(path) for name, _, path in (setting.rpartition("=") for setting in settings.input)}
    sized = [shape.rpartition("=")[0] for shape in values_of(rest, "--shape")]
    shapes = [
        f"--shape={name}={','.join(map(str, a.shape))}" for name, a in given.items() if name not in sized and a.ndim
    ]
    model = Model(Compilation([*rest, *([] if values_of(rest, "--dim") else shapes)], Folder()))
    for note in model.notes:
        print(f"aotc: note: {note}", file=sys.stderr)
    inputs = make_inputs(model.get_inputs(), given, settings.seed)
    threads = max(model._library.thread_count, 1)
    try:
        reference, peer = (open_peer(settings.model, threads, is_optimised) for is_optimised in (False, True))
        feed = peer_inputs(peer, model, inputs, rest)
        expected = reference.run([tensor.name for tensor in model.get_outputs()], feed)
    except Error:
        raise
    except Exception as error:  # ONNX Runtime's have no common base
        raise Error(f"ONNX Runtime cannot run {settings.model}: {error}\n  aotc verify needs no other engine") from None
    share = default_tolerance(settings.model, rest) if settings.tolerance is None else settings.tolerance
    print("inputs")
    for name, array in inputs.items():
        print(f'  "{name}" {array.dtype.name}{list(array.shape)}: {"your data" if name in given else "random"}')
    print("outputs")
    verdicts = []
    for tensor, actual, wanted in zip(model.get_outputs(), model.run(None, inputs), expected):
        verdicts.append(judge(actual, wanted, share))
        print(f'  "{tensor.name}" {actual.dtype.name}{list(actual.shape)}: {verdicts[-1][1]}')
    if not all(is_right for is_right, _ in verdicts):
        print(
            "The answers differ. Noise can amplify rounding, so try --input; aotc verify names the kernel that departs."
        )
        return 1
    print(f"median time of a call from Python, on {threads} thread{'s' * (threads > 1)}", flush=True)
    report_times(model, inputs, peer, feed, settings.seconds)
    return 0
