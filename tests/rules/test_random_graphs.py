"""Random graphs full of near misses give the reference's answers, with the rules on and with them off."""

import pytest

from tests.support import PORTABLE, Case, check_all

from .motifs import random_graph

GRAPHS = 2000
BATCH = 100
QUICK_GRAPHS = GRAPHS // 10


def cases(first: int, count: int) -> list[Case]:
    return [Case(f"seed {seed}", *random_graph(seed)) for seed in range(first, first + count)]


@pytest.mark.parametrize(
    "first", [pytest.param(first, marks=[pytest.mark.wide] * (first >= QUICK_GRAPHS)) for first in range(0, GRAPHS, BATCH)]
)
def test_rules_keep_answers(first):
    batch = cases(first, BATCH)
    for flags in ((), ("--no-rules",)):
        check_all(batch, *flags, toolchain=PORTABLE.but("-O0"), size=BATCH)
