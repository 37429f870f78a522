"""A round: from one seed, a setup and some graphs, which are tried together."""

import dataclasses
import random
from collections.abc import Sequence

from .coverage import Coverage
from .draw import Drawn, draw_graph
from .motifs import Motif
from .setups import Setup, draw_setup
from .trial import Failure, failures_among

GRAPHS = 20


@dataclasses.dataclass(frozen=True)
class Round:
    seed: int
    graphs: int
    discarded: int
    coverage: Coverage
    failures: list[Failure]


def draw_round(seed: int, themes: Sequence[Motif | None], setup: Setup | None = None) -> tuple[Setup, list[Drawn]]:
    choose = random.Random(seed)
    setup = setup or draw_setup(choose)
    return setup, [draw_graph(random.Random(choose.getrandbits(64)), setup, theme) for theme in themes]


def play(seed: int, themes: Sequence[Motif | None] = (None,) * GRAPHS, setup: Setup | None = None) -> Round:
    """A graph for each theme. What is None is drawn."""
    setup, graphs = draw_round(seed, themes, setup)
    coverage = Coverage(motifs={name for graph in graphs for name in graph.motifs})
    failures = failures_among([graph.problem for graph in graphs], setup, coverage)
    return Round(seed, len(graphs), sum(graph.discarded for graph in graphs), coverage, failures)
