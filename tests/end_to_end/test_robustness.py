"""Damaged files and huge graphs, under caps on memory and processor time."""

import functools

import onnx
import pytest

from tests.end_to_end import samples
from tests.end_to_end.damage import damaged
from tests.end_to_end.long_graphs import BLOCKS, long_graph
from tests.support import AOTC, PORTABLE, ROOT
from tests.support.compiler import execute

BATCH = 50


@functools.cache
def originals():
    models = [samples.detector(), samples.encoder(), samples.scanner(), samples.brancher()]
    return [*map(samples.with_fixed_sizes, models), onnx.load(ROOT / "examples" / "digits" / "digits.onnx")]


def fault_with(data, folder):
    """None if the file ends in a message or in valid code."""
    (folder / "model.onnx").write_bytes(data)
    command = [AOTC, "model.onnx", "-o", "net.c", "--target", "portable", "--weights", "external"]
    done = execute(command, folder, cpu_seconds=10, memory_bytes=4 << 30)
    if done.returncode == 0:
        checked = execute([*PORTABLE.command, "-fsyntax-only", "net.c"], folder)
        return checked.stderr[:500] if checked.returncode else None
    if done.returncode == 1 and b"error: " in done.stderr and b"internal" not in done.stderr:
        return None
    return f"status {done.returncode}: {done.stderr[:500]!r}"


@pytest.mark.parametrize("first", [0, *(pytest.param(at, marks=pytest.mark.wide) for at in range(BATCH, 1000, BATCH))])
def test_damaged_files_end_in_a_message_or_in_valid_code(first, tmp_path):
    faults = []
    for seed in range(first, first + BATCH):
        data = damaged(originals()[seed % len(originals())], seed)
        if fault := fault_with(data, tmp_path):
            faults.append(f"{(tmp_path / 'model.onnx').rename(tmp_path / f'{seed}.onnx')}: {fault}")
    assert not faults, "\n".join(faults)


@pytest.mark.wide
@pytest.mark.parametrize("kind", BLOCKS)
def test_a_graph_of_100_000_nodes_compiles(kind, tmp_path):
    """`python -m bench.scaling` shows how long that takes."""
    onnx.save(long_graph(100_000, BLOCKS[kind]), tmp_path / "model.onnx")
    done = execute([AOTC, "model.onnx", "-o", "net.c"], tmp_path, cpu_seconds=120, memory_bytes=4 << 30)
    assert done.returncode == 0, done.stderr
    assert b"100000 nodes in" in done.stderr
