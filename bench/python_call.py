"""What Session.run costs beyond net_run, on models so small that the difference shows. Times are the thread's own
processor time, and the least of many rounds, so other work on the machine disturbs them little."""

import ctypes
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import aotc
import numpy as np
import onnx
import onnxruntime
from aotc.toolchain import build_library

from tests.support import graph, random_array

CALLS, ROUNDS = 2000, 50

REPEAT = """
void repeat(int (*run)(void *, void *, void *), void *workspace, void *in, void *out, int count) {
    while (count--) run(workspace, in, out);
}
"""


def layers(count: int) -> onnx.ModelProto:
    """One small layer for each of `count` inputs and outputs."""
    inputs, outputs = (", ".join(f"float[1,16] {letter}{i}" for i in range(count)) for letter in "xy")
    body = " ".join(f"p{i} = MatMul(x{i}, w) y{i} = Tanh(p{i})" for i in range(count))
    return graph(f"({inputs}) => ({outputs}) {{ {body} }}", w=random_array([16, 16]))


def least_microseconds(make_calls: Callable[[], object]) -> float:
    def one_round() -> int:
        start = time.thread_time_ns()
        make_calls()
        return time.thread_time_ns() - start

    return min(one_round() for _ in range(ROUNDS)) / CALLS / 1000


def from_python(session: Any, feed: dict[str, np.ndarray]) -> float:
    def make_calls() -> None:
        for _ in range(CALLS):
            session.run(None, feed)

    return least_microseconds(make_calls)


def from_c(model: aotc.Model, feed: dict[str, np.ndarray]) -> float:
    """Repeats the model's latest call, whose structs still point at the feed and at the outputs that are kept here."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "repeat.c"
        source.write_text(REPEAT)
        source.with_suffix(".h").touch()
        repeat = ctypes.CDLL(str(build_library(source))).repeat
    outputs = model.run(None, feed)
    workspace = model._library.take()
    addresses = [ctypes.c_void_p(address) for address in workspace.latest["net"][:4]]
    microseconds = least_microseconds(lambda: repeat(*addresses, CALLS))
    model._library.give(workspace)
    del outputs
    return microseconds


def main() -> None:
    print("| Inputs and outputs | From C | From Python | Difference | ONNX Runtime |\n|---|---|---|---|---|")
    for count in (1, 4):
        proto = layers(count)
        feed = {f"x{i}": random_array([1, 16], seed=i) for i in range(count)}
        model = aotc.compile(proto)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        peer = from_python(onnxruntime.InferenceSession(proto.SerializeToString(), options), feed)
        c, python = from_c(model, feed), from_python(model, feed)
        print(f"| {count} of each | {c:.2f} us | {python:.2f} us | {python - c:.2f} us | {peer:.2f} us |")


if __name__ == "__main__":
    main()
