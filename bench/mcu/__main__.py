"""Counts the instructions, RAM, stack and flash that models take on emulated microcontrollers."""

import argparse
import fnmatch
import os
import shlex
import sys

import numpy as np

from tests.support import PORTABLE, Listed, build, generate, listed_models
from tests.support.oracle import assert_agree

from . import firmware, risc_v

DEFAULT_MODELS = ["mlperf_*_int8"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench.mcu", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", default=DEFAULT_MODELS, help=f"* is a wildcard (default: {DEFAULT_MODELS[0]})")
    add("--models", default=os.environ.get("MODELS", ""), help="folders of models, separated by : (default: $MODELS)")
    add("--core", choices=[*firmware.CORES, *risc_v.CORES], action="append", help="may be repeated (default: Arm's)")
    add("--level", choices=("2", "3", "s"), default="2", help="gcc's -O (default: 2)")
    add("--ram", type=int, default=512 << 10, help="the bytes that the part has, of which a 16th is the stack")
    add("--kernels", action="store_true", help="list each step; a run of bands is one, but for --choose runs=none")
    add("--flags", type=shlex.split, default=[], help="more words for aotc, as in --flags='--choose runs=none'")
    return parser.parse_args()


def measure(options: argparse.Namespace, model: Listed) -> None:
    """Prints the model's rows, and checks each answer against the host's: integers must be the same bits."""
    generator = np.random.default_rng(0)
    inputs = {
        name: generator.integers(-128, 128, array.shape).astype(array.dtype) if array.itemsize == 1 else array
        for name, array in model.inputs().items()
    }
    expected = build(model.path, "--weights", "incbin", toolchain=PORTABLE.but("-O0")).run(inputs)
    if len(inputs) != 1 or len(expected) != 1:
        sys.exit(f"{model.name}: this benchmark takes models with one input and one output.")
    (data,), ((output, answer),) = inputs.values(), expected.items()
    slack = 1e-2 if "f16" in options.flags else 1e-4
    for name in options.core or firmware.CORES:
        if name in risc_v.CORES:
            outputs, total = risc_v.count(model.path, name, inputs, "--optimize", "size", *options.flags)
            assert_agree(outputs, expected, slack)
            print(f"| {model.name} | {name} | {total:,} | | | | | |", flush=True)
            continue
        core = firmware.CORES[name]
        generated = generate(model.path, "--optimize", "size", "--target", core.target, *options.flags)
        flags = [f"-O{options.level}", *(["-include", str(firmware.HERE / "steps.h")] if options.kernels else [])]
        got = firmware.run(generated, core, data.tobytes(), answer.nbytes, *flags, ram=options.ram)
        assert_agree({output: np.frombuffer(got.output, answer.dtype).reshape(answer.shape)}, expected, slack)
        total = sum(got.steps.values()) if options.kernels else got.instructions
        numbers = (total, got.workspace, got.ram, got.stack, got.code, got.weights)
        print(f"| {model.name} | {name} | {' | '.join(f'{number:,}' for number in numbers)} |", flush=True)
        for step, count in got.steps.items():
            print(f"|   {step} | | {count:,} | | | | | |")


def main() -> None:
    options = parse_options()
    listed = listed_models(folders=options.models, suffixes=(".onnx", ".tflite"))
    models = [each for each in listed if any(fnmatch.fnmatch(each.name, name) for name in options.names)]
    if not models:
        sys.exit(f"No model is called {' or '.join(options.names)}. MODELS names the folders that hold them.")
    print("Instructions are counted under qemu, and are not cycles. The rest are bytes: RAM holds the workspace, the")
    print("input, the output and the state, and code is the whole firmware but the weights.\n")
    print("| Model | Core | Instructions | Workspace | RAM | Stack | Code | Weights |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for model in models:
        measure(options, model)


if __name__ == "__main__":
    main()
