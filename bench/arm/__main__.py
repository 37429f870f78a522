"""Counts aotc's instructions on emulated Arm cores beside LiteRT's or ONNX Runtime's, and estimates the cycles."""

import argparse
import dataclasses
import fnmatch
import os
import re
import shlex
import statistics
import sys
from pathlib import Path

import numpy as np

from tests.support import NEON, ROOT, Listed, Program, Tensors, assert_agree, generate, listed_models
from tests.support.binding import parse_info
from tests.support.compiler import succeed

from .. import prepare
from ..measure import check_answer, coarsened
from . import mobilenet
from .cycles import Cost, costs

HERE = Path(__file__).parent


@dataclasses.dataclass(frozen=True)
class Core:
    """What qemu emulates for it and llvm-mca models, and what the peers read in /proc/cpuinfo."""

    name: str
    cpu: str
    model: str
    part: int
    features: str


@dataclasses.dataclass(frozen=True)
class Task:
    model: Listed
    folder: Path
    inputs: Tensors
    expected: Tensors


WITH_DOT = "fp asimd atomics fphp asimdhp cpuid asimdrdm asimddp"
CORES = {
    "a76": Core("cortex-a76", "cortex-a76", "neoverse-n1", 0xD0B, WITH_DOT),
    "n2": Core("neoverse-n2", "max,sve=off,sme=off", "neoverse-n2", 0xD49, f"{WITH_DOT} i8mm"),
    "a55": Core("cortex-a55", "cortex-a76", "cortex-a55", 0xD05, WITH_DOT),
    "a53": Core("cortex-a53", "cortex-a53", "cortex-a53", 0xD03, "fp asimd cpuid"),
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench.arm", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", default=["tflite"], help="models or groups to take; * is a wildcard (default: tflite)")
    add("--models", default=os.environ.get("MODELS", ""), help="folders of models, separated by : (default: $MODELS)")
    add("--core", choices=CORES, action="append", help="may be repeated (default: all)")
    add("--flags", type=shlex.split, default=[], help="more flags for aotc, as --flags='...'")
    add("--kernels", action="store_true", help="list each of aotc's steps")
    add("--cache", type=lambda path: Path(path).absolute(), default=ROOT / "build" / "arm", metavar="FOLDER")
    return parser.parse_args()


def emulator(cache: Path, core: Core, counts: Path) -> tuple[str, ...]:
    counts.unlink(missing_ok=True)
    return ("env", f"COUNT_OUT={counts}", "qemu-aarch64", "-cpu", core.cpu, "-plugin", str(cache / "count.so"))


def peer_cost(cache: Path, task: Task, core: Core) -> Cost:
    counts, inputs, outputs = (task.folder / name for name in (f"{core.name}.peer", "inputs.npz", "outputs.npz"))

    def count() -> None:
        lines = (
            f"Features\t: {core.features}\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: {core.part:#x}\n\n"
        )
        (cache / "root/proc/cpuinfo").write_text(
            "".join(f"processor\t: {i}\n{lines}" for i in range(os.cpu_count() or 1))
        )
        np.savez(inputs, allow_pickle=False, **task.inputs)
        python: list[str | Path] = [
            "-E",
            f"PYTHONPATH={cache / 'site'}",
            "-L",
            cache / "root",
            cache / "root/usr/bin/python3.11",
        ]
        path = task.model.path if task.model.path.suffix == ".tflite" else task.folder / "fixed.onnx"
        succeed([*emulator(cache, core, counts), *python, HERE / "guest.py", path, inputs, outputs])
        answer = dict(zip(task.expected, np.load(outputs).values(), strict=True))
        if task.model.group == "dynamic":  # ONNX Runtime's answers on Arm are far from its own on x86
            return assert_agree(answer, task.expected, 0.25)
        check_answer(answer, task.expected, task.model)

    prepare.refresh(counts, prepare.identity(task.model), count)
    return costs(counts, core.model)[-1]


def own_costs(cache: Path, task: Task, flags: list[str], cores: list[Core]) -> list[tuple[str, dict[str, Cost]]]:
    """For each core, the variant that ran and each step's cost. One program, built with plain -O2, serves them all."""
    generated = generate(
        task.model.path, *prepare.flags_for(task.model, flags), "--target", "neon,portable", "--weights", "incbin"
    )
    program = Program(generated, NEON.but("-include", str(HERE / "steps.h")))
    steps = re.findall(r'NET_STEP\((\d+), "(\w+)"', generated.source)
    results = []
    for core in cores:
        counts = task.folder / f"{core.name}.own"
        program.command = [*emulator(cache, core, counts), program.command[-1]]
        program.reset()
        check_answer(program.run(task.inputs), task.expected, coarsened(task.model, flags))
        variant = parse_info(succeed([*program.command, "describe"]).decode()).target
        each = costs(counts, core.model)
        names = (
            [f"{number} {kernel}" for number, kernel in steps]
            if len(steps) == len(each)
            else map(str, range(len(each)))
        )
        results.append((variant, dict(zip(names, each))))
    return results


def row(*cells: str | Cost) -> str:
    texts = (
        f"{cell.instructions / 1e6:.3f} | {cell.cycles / 1e6:.3f}" if isinstance(cell, Cost) else cell for cell in cells
    )
    return f"| {' | '.join(texts)} |"


def measure(options: argparse.Namespace, model: Listed, cores: list[Core]) -> list[float]:
    """Prints the model's rows, and returns its speed over the peer on each core."""
    prepare.prepare_data(options.cache, model)
    task = Task(model, options.cache / model.name, *prepare.load_data(options.cache, model))
    ratios = []
    for core, (variant, steps) in zip(cores, own_costs(options.cache, task, options.flags, cores)):
        own, peer = sum(steps.values(), Cost(0, 0)), peer_cost(options.cache, task, core)
        ratios.append(peer.cycles / own.cycles)
        print(row(model.name, core.name, variant, own, peer, f"{ratios[-1]:.2f}x"), flush=True)
        for name, cost in steps.items() if options.kernels else ():
            print(row(f"  {name}", "", "", cost, "", "", ""))
    return ratios


def main() -> None:
    options = parse_options()
    cores = [CORES[name] for name in options.core or CORES]
    listed = listed_models(
        folders=f"{mobilenet.written(options.cache / 'own')}:{options.models}", suffixes=(".onnx", ".tflite")
    )
    models = [
        each for each in listed if any(fnmatch.fnmatch(each.name, name) or each.group == name for name in options.names)
    ]
    if not models:
        sys.exit(f"No model or group is called {' or '.join(options.names)}. MODELS names the folders that hold them.")
    succeed(["cc", "-O2", "-shared", "-fPIC", HERE / "count.c", "-o", options.cache / "count.so"])
    print("In millions. Instructions are counted under qemu, and cycles are llvm-mca's estimate, without caches.\n")
    print("| Model | Core | Variant | aotc: instructions | cycles | Peer: instructions | cycles | Over the peer |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    ratios = [measure(options, model, cores) for model in models]
    for core, column in zip(cores, zip(*ratios)):
        print(
            f"\n{core.name}: geometric mean {statistics.geometric_mean(column):.2f}x, lowest {min(column):.2f}x", end=""
        )
    print()


if __name__ == "__main__":
    main()
