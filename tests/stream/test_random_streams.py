"""Random offline graphs, streamed in random blocks. STREAMS=500 draws that many in the wide run."""

import os
import random

import pytest

from tests.support import AVX512, NATIVE, NEON, PORTABLE, SSE2, build, seed_for
from tests.support.toolchains import X86

from .graphs import draw
from .streaming import Timing, check_stream

QUICK, WIDE = 8, int(os.environ.get("STREAMS") or 60)
FLAGS = [[]] * 6 + [["--no-rules"], ["--optimize", "size"], ["--threads", "2"], ["--strict-math"]]


@pytest.mark.parametrize(
    "number", [*range(QUICK), *(pytest.param(n, marks=pytest.mark.wide) for n in range(QUICK, WIDE))]
)
def test_a_random_stream(number):
    """Most are built in the quickest way, since it is the graph that is on trial."""
    model, _ = draw(f"stream {number}")
    choose = random.Random(seed_for(f"setup {number}"))
    others = [SSE2, NEON, AVX512] if X86 and number >= QUICK else [NATIVE]
    toolchain = (
        others[number // 32 % len(others)] if number % 32 == 9 else PORTABLE.but("-O0") if number % 4 else NATIVE
    )
    flags = ["--stream", "n", "--verify-ir", *choose.choice(FLAGS)]
    blocks = choose.choice(["1..512", "1..512", "1..240", "720"])
    program = build(model, "--dim", f"n={blocks}", *flags, toolchain=toolchain)
    check_stream(model, program, max(3 * Timing.of(program.generated.header).max_block, 1000), seed=number)
