"""How aotc's own time grows with the number of nodes."""

import tempfile
import time
from pathlib import Path

import onnx

from tests.end_to_end.long_graphs import BLOCKS, long_graph
from tests.support import AOTC
from tests.support.compiler import succeed


def compile_seconds(model: onnx.ModelProto) -> float:
    with tempfile.TemporaryDirectory() as name:
        onnx.save(model, Path(name) / "model.onnx")
        start = time.perf_counter()
        succeed([AOTC, "model.onnx", "-o", "net.c"], Path(name))
        return time.perf_counter() - start


if __name__ == "__main__":
    for kind, block in BLOCKS.items():
        for count in (10_000, 100_000):
            print(f"{kind}, {count} nodes: {compile_seconds(long_graph(count, block)):.2f} s")
