"""Rounds of random graphs from SEED. `make soak` plays the same rounds from fresh seeds."""

import itertools

import pytest

from tests.support import PORTABLE, generate, seed_for

from . import record
from .coverage import Coverage, everything
from .motifs import MOTIFS
from .problem import merged
from .rounds import GRAPHS, Round, draw_round, play
from .setups import Setup
from .shrink import shrunk
from .trial import aotc_flags

REWRITES = [motif for motif in MOTIFS if motif.apply.__module__.endswith("rewrites")]


def numbered(quick: int, wide: int) -> list[object]:
    return [*range(quick), *(pytest.param(number, marks=pytest.mark.wide) for number in range(quick, quick + wide))]


def assert_clean(result: Round) -> None:
    folders = (record.FOLDER / f"{result.seed}-{index}" for index in itertools.count())
    reports = [record.save(shrunk(failure), folder) for failure, folder in zip(result.failures[:2], folders)]
    assert not reports, "\n".join(reports)


@pytest.mark.parametrize("number", numbered(quick=4, wide=36))
def test_a_round(number: int) -> None:
    """The motifs take turns as themes, so that a few rounds have them all."""
    themes = [MOTIFS[(number * GRAPHS + index) % len(MOTIFS)] for index in range(GRAPHS)]
    assert_clean(play(seed_for(f"round {number}"), themes))


@pytest.mark.parametrize("flags", [(), (("--no-rules",),)], ids=["rules", "no rules"])
@pytest.mark.parametrize("number", numbered(quick=2, wide=18))
def test_rules_keep_answers(number: int, flags: tuple[tuple[str], ...]) -> None:
    """Rules need many graphs and no more than one way of building them, so it is the quickest."""
    assert_clean(play(seed_for(f"rules {number}"), REWRITES * 3, Setup(PORTABLE.but("-O0"), flags)))


@pytest.mark.wide
def test_the_graphs_reach_every_motif_rule_and_kernel() -> None:
    """Goes on until they have, so no seed is a lucky one. The image kernel is for a flag that changes the answers."""
    reached, whole = Coverage(kernels={"image"}), everything()
    for number in range(500):
        setup = Setup(PORTABLE, has_ranges=number % 4 == 3, has_states=True)
        _, graphs = draw_round(seed_for(f"reach {number}"), MOTIFS, setup)
        problem = merged([graph.problem for graph in graphs])
        reached.add(generate(problem.model, *aotc_flags(problem, setup), "--report-rules"))
        reached.motifs.update(name for graph in graphs for name in graph.motifs)
        if not any(reached.missed(whole).values()):
            break
    assert reached.missed(whole) == {"motifs": [], "rules": [], "kernels": []}
