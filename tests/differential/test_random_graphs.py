"""Rounds of random graphs from SEED. `make soak` plays the same rounds from fresh seeds."""

import itertools

import pytest

from tests.support import DEFAULT, EVERY_TARGET, PORTABLE, Toolchain, generate, seed_for
from tests.support.toolchains import AVXVNNI, DOT_NEON, X86

from . import record
from .coverage import Coverage, everything
from .motifs import MOTIFS
from .problem import Problem, merged
from .rounds import GRAPHS, Round, draw_round, play
from .setups import EVERY_PORT_BY_ROWS, Setup
from .shrink import shrunk
from .trial import aotc_flags, failure_of

LAYERS = [motif for motif in MOTIFS if motif.apply.__module__.endswith(("layers", "quantised"))]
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
@pytest.mark.skipif(not X86, reason="it needs qemu")
def test_layers_in_half_precision() -> None:
    setup = Setup(DOT_NEON, (("--arithmetic", "f16"),), has_ranges=True)
    assert_clean(play(seed_for("halves"), LAYERS, setup))


@pytest.mark.parametrize("number", numbered(quick=1, wide=5))
def test_every_target_of_the_default_file_is_written(number: int) -> None:
    """Few rounds build that file, since it is slow to; but aotc writes every target's kernels, whichever is built."""
    setup = Setup(DEFAULT, has_ranges=number % 2 == 1)
    problem = merged([graph.problem for graph in draw_round(seed_for(f"written {number}"), LAYERS, setup)[1]])
    generate(problem.model, *aotc_flags(problem, setup))


@pytest.mark.wide
def test_the_graphs_reach_every_motif_rule_and_kernel() -> None:
    """Goes on until they have, so no seed is a lucky one. The image kernel is for a flag that changes the answers."""
    reached, whole = Coverage(kernels={"image"}), everything()
    ways = [
        (PORTABLE.but(target="avx2"), ()),
        (PORTABLE, (("--choose", "algorithm=strassen"),)),  # too small to pay here
        (PORTABLE.but(target="cortex-m4"), (EVERY_PORT_BY_ROWS,)),
    ]
    for number in range(300):
        opset = 21 if number % 5 == 4 else 23
        setup = Setup(*ways[number % len(ways)], opset, has_ranges=number % 4 == 3, has_states=True)
        _, graphs = draw_round(seed_for(f"reach {number}"), MOTIFS if number < 6 or number % 2 else REWRITES * 4, setup)
        problem = merged([graph.problem for graph in graphs])
        reached.add(generate(problem.model, *aotc_flags(problem, setup), "--report-rules", "--dump", "all"))
        reached.motifs.update(name for graph in graphs for name in graph.motifs)
        missed = reached.missed(whole) | {"candidates": []}  # which the next test is for
        if not any(missed.values()):
            break
    assert not any(missed.values()), missed


@pytest.mark.wide
@pytest.mark.parametrize("toolchain", [*EVERY_TARGET, *[AVXVNNI] * X86], ids=str)
def test_every_candidate_can_be_forced_and_is_right(toolchain: Toolchain) -> None:
    """Each is forced in the first graph that offers it, beside the choices that led to the offer, unless some build has
    taken it by then. The native target stands for all in the choices that they share."""
    is_native, taken, ways = toolchain == EVERY_TARGET[2 * X86], set(), {}

    def setup_with(forced: dict[str, str]) -> Setup:
        return Setup(toolchain, tuple(("--choose", f"{at}={name}") for at, name in forced.items()))

    def note_offers(problem: Problem, forced: dict[str, str], seen: Coverage) -> None:
        for name, option in seen.offered.items():
            if (is_native or " on " in name) and not name.startswith("runs="):
                ways.setdefault(name, (problem, forced | dict([option.rsplit("=", 1)])))

    first = {"runs": "longest"}
    for number in range(4 if is_native else 1):
        for graph in draw_round(seed_for(f"candidates {number}"), LAYERS, setup_with(first))[1]:
            problem, seen = merged([graph.problem]), Coverage()
            seen.add(generate(problem.model, *aotc_flags(problem, setup_with(first)), "--dump", "all"))
            note_offers(problem, first, seen)
    while name := next((name for name in ways if name not in taken), None):
        (problem, forced), seen = ways[name], Coverage()
        assert not (failure := failure_of(problem, setup_with(forced), seen)), failure.message
        if name.endswith("band=whole"):  # it leaves its run, and only a run's stages list their bands
            assert "=".join(list(forced.items())[-1]) not in seen.offered.values()
        else:
            assert name in seen.candidates, f"{forced} did not bring {name}"
        taken |= seen.candidates | {name}
        note_offers(problem, forced, seen)
