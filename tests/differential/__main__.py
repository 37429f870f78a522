"""The soak: rounds of random graphs from consecutive seeds, for a time or a count. `make soak` runs it."""

import argparse
import concurrent.futures
import dataclasses
import functools
import itertools
import math
import os
import random
import secrets
import sys
import textwrap
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from . import record
from .coverage import Coverage, everything
from .motifs import MOTIFS
from .rounds import GRAPHS, Round, play
from .setups import TOOLCHAINS, draw_setup
from .shrink import shrunk
from .trial import failure_of

PROGRESS_GRAPHS = 500


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=secrets.randbelow(1 << 31), help="of the first round; by default a fresh one")
    add("--minutes", type=float, help="how long to go on; 10, unless --graphs is given")
    add("--graphs", type=int, help="how many graphs to try")
    add("--failures", type=int, default=10, help="stop after this many")
    add("--jobs", type=int, default=1, help="rounds at a time")
    add("--motif", choices=[motif.name for motif in MOTIFS], metavar="NAME", help="put this motif in every graph")
    add("--toolchain", choices=list(map(str, TOOLCHAINS)), metavar="NAME", help="build every round so: m4, rvv128, ...")
    add("--folder", type=Path, default=record.FOLDER, help="where failures are written")
    add("--no-shrink", action="store_true", help="write failures as they were drawn")
    add("--repeat", type=Path, metavar="FOLDER", help="only try a failure that was written, again")
    return parser.parse_args()


def played(seed: int, motif: str | None, toolchain: str | None, shrinks: bool) -> Round:
    given = next((each for each in TOOLCHAINS if each.name == toolchain), None)
    setup = draw_setup(random.Random(f"setup {seed}"), given) if given else None
    result = play(seed, [next((each for each in MOTIFS if each.name == motif), None)] * GRAPHS, setup)
    return dataclasses.replace(result, failures=[shrunk(each) if shrinks else each for each in result.failures])


def in_order(work: Callable[[int], Round], seeds: Iterator[int], jobs: int) -> Iterator[Round]:
    """Takes a seed only when a process is about to need it."""
    with concurrent.futures.ProcessPoolExecutor(jobs) as pool:
        pending = deque(pool.submit(work, seed) for seed in itertools.islice(seeds, 2 * jobs - 1))
        while pending:
            yield pending.popleft().result()
            pending.extend(pool.submit(work, seed) for seed in itertools.islice(seeds, 1))


@dataclasses.dataclass
class Tally:
    first_seed: int
    rounds: int = 0
    graphs: int = 0
    discarded: int = 0
    failures: int = 0
    clean: int = 0  # graphs since the last round with a failure
    coverage: Coverage = dataclasses.field(default_factory=Coverage)

    def add(self, result: Round) -> None:
        self.rounds += 1
        self.graphs += result.graphs
        self.discarded += result.discarded
        self.failures += len(result.failures)
        self.clean = 0 if result.failures else self.clean + result.graphs
        self.coverage.update(result.coverage)

    def __str__(self) -> str:
        seeds = f"seeds {self.first_seed} to {self.first_seed + self.rounds - 1}"
        return f"{self.graphs} graphs, {seeds}: {self.failures} failed, and the last {self.clean} were clean"


def print_summary(tally: Tally) -> None:
    for kind, names in tally.coverage.missed(everything()).items():
        print(textwrap.fill(f"{kind} never reached: {', '.join(names) or 'none'}", 120, subsequent_indent="  "))
    seconds = sum(os.times()[:4]) / max(tally.graphs, 1)
    print(f"{seconds:.2f} s of processor time a graph; {tally.discarded} ill-conditioned graphs were drawn again")
    print(tally)


def soak(arguments: argparse.Namespace) -> bool:
    tally = Tally(arguments.seed)
    end = time.monotonic() + 60 * (arguments.minutes or (math.inf if arguments.graphs else 10))
    rounds = arguments.graphs and math.ceil(arguments.graphs / GRAPHS)
    seeds = itertools.takewhile(
        lambda _: time.monotonic() < end and tally.failures < arguments.failures,
        itertools.islice(itertools.count(arguments.seed), rounds),
    )
    print(f"The first seed is {arguments.seed}", flush=True)
    work = functools.partial(
        played, motif=arguments.motif, toolchain=arguments.toolchain, shrinks=not arguments.no_shrink
    )
    for result in in_order(work, seeds, arguments.jobs):
        tally.add(result)
        for index, failure in enumerate(result.failures):
            print(f"\nSeed {result.seed}, {record.save(failure, arguments.folder / f'{result.seed}-{index}')}")
        if result.failures or tally.graphs % PROGRESS_GRAPHS == 0:
            print(tally, flush=True)
    print_summary(tally)
    return not tally.failures


def repeat(folder: Path) -> bool:
    failure = failure_of(*record.load(folder))
    print(record.report(failure, folder) if failure else f"{folder} passes")
    return not failure


if __name__ == "__main__":
    given = parse_arguments()
    sys.exit(0 if (repeat(given.repeat) if given.repeat else soak(given)) else 1)
