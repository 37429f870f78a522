"""What the graphs of one round share: the target, the C compiler, aotc's flags and the opset.

Each table gives its rows' shares of the rounds. What is slow to build or to run has a small one."""

import dataclasses
import random
from typing import TypeVar

from tests.support import ARMV7, AVX2, AVX512, DEFAULT, NATIVE, NEON, PORTABLE, SANITIZED, SSE2, Toolchain
from tests.support.oracle import COARSE_SLACK, FLOAT_SLACK
from tests.support.toolchains import AVXVNNI, DOT_NEON, HELIUM, M0, M4, M55, OLD_NEON, RVV, WASM, WIDE_RVV, X86

Row = TypeVar("Row")
Flag = tuple[str, ...]

TOOLCHAINS: dict[Toolchain, float] = {
    NATIVE: 32,
    NATIVE.but(compiler="clang"): 14,
    PORTABLE: 10,
    PORTABLE.but(compiler="clang"): 3,
    PORTABLE.but(target="cortex-m4"): 2,
    DEFAULT: 1.5,
    DEFAULT.but(compiler="clang"): 0.5,
    SANITIZED: 0.5,
}
if X86:
    TOOLCHAINS |= {
        SSE2: 10,
        SSE2.but(compiler="clang"): 4,
        AVX2: 4,
        AVXVNNI: 1.5,
        AVX512: 1,
        NEON: 4,
        DOT_NEON: 2,
        OLD_NEON: 3,
        NEON.but("-march=armv8.2-a+dotprod"): 1,
        ARMV7: 1,
        ARMV7.but(target="armv7"): 1.5,
        ARMV7.but(target="portable"): 2,
        ARMV7.but(target="cortex-m4"): 1,  # the DSP extension, beside guard pages
        M0: 0.5,
        M4: 2,
        M55: 2,
        HELIUM: 0.5,
        RVV: 1,
        WIDE_RVV: 0.5,
        WASM: 2,
    }

LEVELS: dict[str, float] = {"-O2": 3, "-O3": 1, "-Os": 1}

# trial.py completes these for each problem.
EVERY_PORT_BY_ROWS, LEAST_WORKSPACE = ("--rows",), ("--max-workspace",)

# One row is drawn from each table.
FLAGS: list[dict[Flag, float]] = [
    {(): 2, ("--optimize", "size"): 1},
    {(): 6, ("--threads", "2"): 1, ("--threads", "3"): 1},
    {(): 20, **{("--weight-type", name): 1 for name in ("f16", "bf16", "int8", "int4")}},
    {(): 8, ("--strict-math",): 1},
    {(): 8, ("--arithmetic", "f16"): 2, ("--arithmetic", "int8"): 1},
    {(): 14, ("--no-rules",): 1},
    {(): 12, ("--weights", "incbin"): 1, ("--weights", "external"): 1},
    {(): 1, ("--verify-ir",): 1},
    {(): 1, **{("--choose", f"any={seed}"): 1 / 1000 for seed in range(1, 1001)}},
    {(): 1, ("--choose", "runs=longest"): 1},  # small tensors are not worth a run otherwise
    {(): 5, EVERY_PORT_BY_ROWS: 1},
    {(): 9, LEAST_WORKSPACE: 1},
]

OPSETS: dict[int, float] = {18: 1, 21: 2, 23: 3, 24: 2}


@dataclasses.dataclass(frozen=True)
class Setup:
    toolchain: Toolchain = NATIVE
    flags: tuple[Flag, ...] = ()
    opset: int = 23
    has_ranges: bool = False  # whether the graphs may
    has_states: bool = False

    @property
    def words(self) -> list[str]:
        return [word for flag in self.flags for word in flag]

    @property
    def narrows_weights(self) -> bool:
        return "--weight-type" in self.words

    @property
    def slack(self) -> float:
        has_halves = "qemu-aarch64" in self.toolchain.emulator and self.toolchain.emulator != OLD_NEON.emulator
        has_halves |= self.toolchain.emulator == M55.emulator
        is_coarse = ("--arithmetic", "int8") in self.flags or (has_halves and ("--arithmetic", "f16") in self.flags)
        return COARSE_SLACK if is_coarse else FLOAT_SLACK

    def __str__(self) -> str:
        return " ".join([str(self.toolchain), *self.words])


def draw_setup(choose: random.Random, given: Toolchain | None = None) -> Setup:
    def row(table: dict[Row, float]) -> Row:
        return choose.choices(list(table), list(table.values()))[0]

    toolchain, flags = (given or row(TOOLCHAINS)).but(row(LEVELS)), tuple(filter(None, map(row, FLAGS)))
    flags = tuple(flag for flag in flags if flag[0] != "--threads" or "-pthread" in toolchain.libraries)
    return Setup(toolchain, flags, row(OPSETS), has_ranges=choose.random() < 0.5, has_states=choose.random() < 0.5)
