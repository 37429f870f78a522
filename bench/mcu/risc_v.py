"""Counts a model's instructions on 64-bit RISC-V under qemu-user, in plain C or with vectors of 128 bits."""

from pathlib import Path

from tests.support import ROOT, Tensors, build
from tests.support.compiler import succeed
from tests.support.toolchains import RVV

COUNTER = ROOT / "bench" / "arm"
CORES = {"rv64": RVV.but("-march=rv64gc", target="portable"), "rvv": RVV}


def count(model: Path, core: str, inputs: Tensors, *flags: str) -> tuple[Tensors, int]:
    """The outputs, and the instructions of all the steps."""
    program = build(model, *flags, toolchain=CORES[core].but("-include", str(COUNTER / "steps.h")))
    succeed(["cc", "-O2", "-shared", "-fPIC", COUNTER / "count.c", "-o", "count.so"], program.folder)
    program.command[:-1] = ["env", "COUNT_OUT=counts", *program.command[:-1], "-plugin", "./count.so"]
    outputs = program.run(inputs)
    blocks = [line.split() for line in (program.folder / "counts").read_text().splitlines() if line]
    return outputs, sum(int(runs) * len(instructions) for runs, *instructions in blocks)
