"""Damaged files and huge graphs, under caps on memory and processor time."""

import functools
import os

import onnx
import pytest

from tests.end_to_end import samples
from tests.end_to_end.damage import damaged
from tests.support import AOTC, PORTABLE, ROOT, graph, random_array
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


def long_graph(node_count, block):
    """Repeats a block of (operator, inputs...), where an input counts back through the results or names a weight."""
    helper, nodes = onnx.helper, []
    for index in range(node_count):
        operator, *operands = block[index % len(block)]
        inputs = [operand if isinstance(operand, str) else f"v{max(index + 1 - operand, 0)}" for operand in operands]
        nodes.append(helper.make_node(operator, inputs, [f"v{index + 1}"]))
    model = graph("(float[8,8] v0) => (y) { }", w=random_array([8, 8]), b=random_array([8]))
    model.graph.node.extend(nodes)
    model.graph.output[0].name = f"v{node_count}"
    return model


BLOCKS = {
    "elementwise": [("Tanh", 1), ("Add", 1, 2)],
    "residual": [("MatMul", 1, "w"), ("Add", 1, "b"), ("Relu", 1), ("Transpose", 1), ("Add", 1, 5)],
}


@pytest.mark.wide
@pytest.mark.parametrize("kind", BLOCKS)
def test_time_grows_in_step_with_the_nodes(kind, tmp_path):
    """Ten times the nodes would take a quadratic pass a hundred times as long."""

    def cpu_seconds(node_count):
        onnx.save(long_graph(node_count, BLOCKS[kind]), tmp_path / "model.onnx")
        before = os.times().children_user
        done = execute([AOTC, "model.onnx", "-o", "net.c"], tmp_path, cpu_seconds=120, memory_bytes=4 << 30)
        assert done.returncode == 0, done.stderr
        return os.times().children_user - before

    assert cpu_seconds(100_000) < 30 * cpu_seconds(10_000)
