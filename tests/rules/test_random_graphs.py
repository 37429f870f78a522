"""Random graphs full of near misses give the reference's answers, with the rules on and with them off."""

import functools
import re

import pytest

from tests.support import PORTABLE, Case, aotc, check_all, generate
from tests.support.batch import merge

from .motifs import random_graph

GRAPHS = 2000
BATCH = 100
QUICK_GRAPHS = GRAPHS // 10


@functools.cache
def cases(first: int, count: int) -> list[Case]:
    return [Case(f"seed {seed}", *random_graph(seed)) for seed in range(first, first + count)]


@pytest.mark.parametrize(
    "first",
    [pytest.param(first, marks=[pytest.mark.wide] * (first >= QUICK_GRAPHS)) for first in range(0, GRAPHS, BATCH)],
)
def test_rules_keep_answers(first):
    batch = cases(first, BATCH)
    for flags in ((), ("--no-rules",)):
        check_all(batch, *flags, toolchain=PORTABLE.but("-O0"), size=BATCH)


@pytest.mark.wide
def test_the_graphs_reach_the_rules():
    """But for those on loop counters, which the tests of control flow reach."""
    listed = re.findall(
        r"^(\w+) .*rules/(?:fold|merge|shape|spelling|layout)/(?!counters)", aotc("rules").stdout, re.MULTILINE
    )
    fired = set()
    for first in range(0, GRAPHS, BATCH):
        report = generate(merge(cases(first, BATCH))[0], "--target", "portable", "--report-rules")
        fired.update(re.findall(r"^ +\d+  (\w+)$", report.stdout, re.MULTILINE))
    assert listed
    assert set(listed) - fired == set()
