"""One random graph: an input, a few motifs, and the ways in which the caller holds its tensors."""

import dataclasses
import random
from collections.abc import Callable

import numpy as np

from .conditioning import is_settled
from .motifs import MOTIFS, Motif, Start
from .motifs.parts import EDGES, epilogue
from .problem import Problem
from .setups import Setup
from .sketch import Sketch, Value, require

ATTEMPTS = 4  # at each motif

SHAPES: dict[Start, Callable[[Sketch], list[int]]] = {
    "tiny": lambda g: [g.pick(1, 1, 2), g.between(1, 4), g.between(2, 5), g.between(2, 6)],
    "edges": lambda g: [g.pick(1, 1, 1, 2), g.pick(*EDGES), g.between(1, 7), g.pick(*EDGES[:12])],
    "sequence": lambda g: [g.pick(1, 1, 2), g.pick(*EDGES), 1, g.pick(*EDGES[:18])],
    "signal": lambda g: [g.pick(1, 1, 1, 2), g.pick(*EDGES[:12]), 1, g.between(20, 300)],
    "image": lambda g: [g.pick(1, 1, 1, 2), g.pick(*EDGES[:8]), g.between(6, 30), g.between(6, 34)],
    "large": lambda g: [1, g.pick(3, 8, 16), g.between(40, 70), g.between(48, 72)],
}


@dataclasses.dataclass(frozen=True)
class Drawn:
    problem: Problem
    motifs: list[str]
    discarded: int  # the graphs before it whose answers were not settled


def ranged(g: Sketch, most: int) -> int:
    """A range that is called at both its ends, and at an odd number of steps between them."""
    step = g.pick(1, 1, 1, 1, 2, 4)
    least = step * g.pick(1, 1, 2, max(1, most // step // 2))
    steps = max(2, (most - least) // step)
    sizes = [least, least + step * (g.between(0, steps - 2) | 1), least + step * steps]
    return g.symbol(g.shuffled(sizes), f"{least}..{sizes[-1]}" + f"/{step}" * (step > 1))


def first_input(g: Sketch, start: Start) -> Value:
    shape = SHAPES[start](g)
    if g.setup.has_ranges and g.chance(0.6):
        for axis in g.pick([3], [3], [2, 3], [2], [0], [0, 3]) if shape[2] > 1 else g.pick([3], [3], [0, 3]):
            shape[axis] = ranged(g, shape[axis])
    return g.input(*shape)


def telling(y: Value) -> Value:
    """A result that shows what went into it, at a scale that will not saturate what comes next."""
    require(y.rank == 4 and min(y.shape) > 0)
    elements = y.elements
    require(np.isfinite(elements).all() and elements.min() < elements.max())
    largest = float(np.abs(elements).max())
    return y if 0.05 < largest < 30 else y * (2 / largest)


def extended(g: Sketch, x: Value, motif: Motif) -> Value | None:
    for _ in range(ATTEMPTS):
        with g.attempt():
            require(x.count <= motif.largest)
            y = motif.apply(g, x)
            return telling(epilogue(g, y) if g.chance(0.15) else y)
    return None


def sketched(g: Sketch, theme: Motif) -> list[str]:
    """Puts random motifs around the theme, and returns the names of those that fitted."""
    others = g.choices.choices(MOTIFS, [motif.share for motif in MOTIFS], k=g.pick(0, 0, 0, 1, 1, 1, 2))
    trunk, names = [first_input(g, g.pick(*theme.starts))], []
    for motif in g.shuffled([theme, *others]):
        x = trunk[-1]
        if len(trunk) > 1 and g.chance(0.15):  # a fork
            g.output(x)
            x = g.pick(*trunk)
        if y := extended(g, x, motif):
            trunk.append(y)
            names.append(motif.name)
    g.output(trunk[-1])
    return names


def with_ports(g: Sketch, problem: Problem) -> Problem:
    """Channels-last ports also put the guard pages right at the kernels' operands."""
    inputs = [name for name in problem.calls[0] if name not in problem.states.values()]
    rate = g.pick(0, 0, 0.5, 1)
    turned = [name for name in inputs + problem.outputs if g.calls[0][name].ndim >= 3 and g.chance(rate)]
    halves = [name for name in inputs[:1] if g.calls[0][name].dtype == np.float32 and g.chance(0.05)]
    calls = [call | {name: call[name].astype("f2").astype("f4") for name in halves} for call in problem.calls]
    return dataclasses.replace(problem, calls=calls, channels_last=turned, halves=halves)


def draw_graph(choose: random.Random, setup: Setup, theme: Motif | None = None) -> Drawn:
    """A graph whose answers are settled. It has the theme in it, unless that does not suit the setup."""
    discarded = 0
    while True:
        theme = theme or choose.choices(MOTIFS, [motif.share for motif in MOTIFS])[0]
        for _ in range(ATTEMPTS):
            g = Sketch(choose.getrandbits(64), setup)
            with np.errstate(all="ignore"):
                names = sketched(g, theme)
            if theme.name in names:
                problem = with_ports(g, g.problem())
                if is_settled(problem, setup.slack):
                    return Drawn(problem, names, discarded)
                discarded += 1
        theme = None
