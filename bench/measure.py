"""Timing one model: every engine in one process, in turns, and none whose answer is wrong."""

import dataclasses
import functools
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from tests.support import Listed, Tensors
from tests.support.oracle import COARSE_SLACK
from tests.tflite.litert import assert_within_steps, name_of, open_model

from .engines import PEERS, Aotc, Engine, Kernel, Task, load_timer
from .prepare import Build, load_data

TURN_SECONDS = 0.02
LEAST_TURNS = 3
MOST_STEPS_APART = 3
THREADED_TURNS = 16  # joined into one, since a core that has idled is slow for a while
SETTLE_SECONDS = 0.1  # for the last engine's threads to stop spinning

Blame = Callable[[str], object]  # takes the label of the engine that is about to run


@dataclasses.dataclass
class Result:
    """`seconds` holds each engine's median, and `faults` why the others have none. The rest is of the first build."""

    name: str
    group: str
    seconds: dict[str, float] = dataclasses.field(default_factory=dict)
    faults: dict[str, str] = dataclasses.field(default_factory=dict)
    kernels: list[Kernel] = dataclasses.field(default_factory=list)
    target: str = ""
    bandwidth: float = 0  # of reading a buffer as large as the weights and the workspace


def dequantised_outputs(opened: Interpreter) -> dict[str, float]:
    """The float outputs that are only bytes scaled, each with its step."""
    tensors = {tensor["index"]: tensor for tensor in opened.get_tensor_details()}
    names = {output["index"]: name_of(output) for output in opened.get_output_details()}
    last = [op for op in opened._get_ops_details() if op["op_name"] == "DEQUANTIZE" and op["outputs"][0] in names]
    steps = {names[op["outputs"][0]]: tensors[op["inputs"][0]]["quantization"][0] for op in last}
    return {name: step for name, step in steps.items() if step}


def check_answer(answer: Tensors, expected: Tensors, model: Listed) -> None:
    """TFLite's own kernels round in several ways, so 8-bit outputs may be some steps apart, and a model that holds
    8-bit tensors gets the looser tolerance."""
    if model.path.suffix != ".tflite":
        return model.check(answer, expected)
    opened = open_model(model.path)
    types = [tensor["dtype"] for tensor in opened.get_tensor_details()]
    for name, step in dequantised_outputs(opened).items():
        is_near = np.rint(np.abs(answer[name] - expected[name]) / step) <= MOST_STEPS_APART
        answer = answer | {name: np.where(is_near, expected[name], answer[name])}
    assert_within_steps(answer, expected, MOST_STEPS_APART, COARSE_SLACK if np.int8 in types else model.slack)


def checked_engines(makers: dict[str, Callable[[], Engine]], result: Result, blame: Blame) -> dict[str, Engine]:
    engines = {}
    for label, make in makers.items():
        stage = "cannot run"
        blame(label)
        try:
            engine = make()
            answer, stage = engine.answer(), "wrong answer"
            check_answer(answer, engine.task.expected, engine.task.model)
            engines[label] = engine
        except Exception as error:  # each peer has errors of its own
            result.faults[label] = f"{stage}: {' '.join(str(error).split())[:200]}"
    return engines


def calls_in_a_turn(engine: Engine, turns: int = 1) -> int:
    count = 1
    while (seconds := engine.time(count)) * count < TURN_SECONDS / 8:
        count *= 4
    return max(1, round(turns * TURN_SECONDS / seconds))


def steady_medians(rounds: list[list[float]]) -> list[float]:
    """Each engine's median, once every round is scaled to the median round's pace. A shared machine changes speed
    from second to second, and plain medians could then come from different rounds."""
    paces = [statistics.geometric_mean(turns) for turns in rounds]
    scaled = [[turn * statistics.median(paces) / pace for turn in turns] for turns, pace in zip(rounds, paces)]
    return [statistics.median(turns) for turns in zip(*scaled)]


def take_turns(engines: dict[str, Engine], seconds: float, threads: int, blame: Blame) -> dict[str, float]:
    """The median over turns. A turn starts with a call that is not timed, to bring the engine back into the caches."""
    counts = {}
    for label, engine in engines.items():
        blame(label)
        counts[label] = calls_in_a_turn(engine, THREADED_TURNS if threads > 1 else 1)
    samples: list[list[float]] = []
    end = time.monotonic() + seconds
    while engines and (len(samples) < LEAST_TURNS or time.monotonic() < end):
        samples.append([])
        for label, engine in engines.items():
            blame(label)
            time.sleep(SETTLE_SECONDS if threads > 1 else 0)
            engine.time(max(1, counts[label] // (2 if threads > 1 else 8)))
            samples[-1].append(engine.time(counts[label]))
    return dict(zip(engines, steady_medians(samples)))


def profile(engine: Aotc, turns: int) -> list[Kernel]:
    count = calls_in_a_turn(engine)
    rounds = [engine.kernels(count) for _ in range(turns)]
    return [
        dataclasses.replace(same[0], seconds=statistics.median(kernel.seconds for kernel in same))
        for same in zip(*rounds)
    ]


def coarsened(model: Listed, flags: Sequence[str]) -> Listed:
    """Narrow weights or arithmetic make a float16 or an int8 model of a float one, with that group's tolerance."""
    is_narrow = any(flag.startswith(("--weight-type", "--quantize", "--arithmetic")) for flag in flags)
    return dataclasses.replace(model, group="fp16") if is_narrow else model


def task_of(build: Build, task: Task) -> Task:
    return dataclasses.replace(task, model=coarsened(task.model, build.flags))


@dataclasses.dataclass(frozen=True)
class Contest:
    cache: Path
    model: Listed
    builds: list[Build]
    peers: list[str]
    threads: int
    seconds: float
    lists_kernels: bool


def measure_here(contest: Contest, crashed: dict[str, str], running: Path) -> Result:
    """Leaves out the engines that have crashed, and keeps the label of the one that is running in a file."""
    cache, model, builds = contest.cache, contest.model, contest.builds
    task = Task(model, cache / model.name, *load_data(cache, model), contest.threads, load_timer(cache))
    makers: dict[str, Callable[[], Engine]] = {
        build.label: functools.partial(Aotc, task_of(build, task), build.folder(cache, model)) for build in builds
    }
    makers |= {peer: functools.partial(PEERS[peer], task) for peer in contest.peers}
    makers = {label: make for label, make in makers.items() if label not in crashed}
    result = Result(model.name, model.group, faults=dict(crashed))
    engines = checked_engines(makers, result, running.write_text)
    result.seconds = take_turns(engines, contest.seconds, contest.threads, running.write_text)
    if isinstance(first := engines.get(builds[0].label), Aotc):
        running.write_text(builds[0].label)
        result.kernels = profile(first, 7) if contest.lists_kernels else first.kernels(1)
        result.target, result.bandwidth = first.info.target, first.bandwidth() if contest.lists_kernels else 0
    return result


def measure(contest: Contest) -> Result:
    """In a process of its own, so that no engine's threads or heap outlive the model. If an engine brings that down,
    the others start again without it."""
    crashed: dict[str, str] = {}
    while True:
        with tempfile.NamedTemporaryFile() as file, ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            try:
                return pool.submit(measure_here, contest, crashed, Path(file.name)).result()
            except (BrokenProcessPool, FileNotFoundError) as error:
                if not (culprit := Path(file.name).read_text()):
                    return Result(contest.model.name, contest.model.group, faults={"every engine": str(error)})
                crashed[culprit] = "crashed"
