"""Compiling, building and running a problem, and naming what went wrong."""

import dataclasses
import re
from collections.abc import Sequence

from tests.support import Generated, Program, StatusError, assert_agree

from .coverage import Coverage
from .problem import Problem, merged
from .reference import Reference
from .setups import EVERY_PORT_BY_ROWS, LEAST_WORKSPACE, Setup


@dataclasses.dataclass(frozen=True)
class Failure:
    problem: Problem
    setup: Setup
    symptom: str
    message: str


def aotc_flags(problem: Problem, setup: Setup) -> list[str]:
    plain = (word for flag in setup.flags if flag not in (EVERY_PORT_BY_ROWS, LEAST_WORKSPACE) for word in flag)
    words = ["--target", setup.toolchain.target, *plain, *problem.flags]
    if EVERY_PORT_BY_ROWS in setup.flags:
        inputs = [each.name for each in problem.model.graph.input if each.name not in problem.states.values()]
        words += [f"--rows={name}" for name in inputs + problem.outputs]
    if LEAST_WORKSPACE in setup.flags:
        message = Generated(problem.model, [*words, "--max-workspace=1"]).stderr
        words += [f"--max-workspace={least}" for least in re.findall(r"needs (\d+) bytes at the least", message)]
    return words


def failure_of(problem: Problem, setup: Setup, coverage: Coverage | None = None) -> Failure | None:
    generated = Generated(problem.model, [*aotc_flags(problem, setup), "--report-rules", "--dump", "all"])
    if generated.status:
        return Failure(problem, setup, "refusal" if generated.status in (1, 2) else "aotc crashed", generated.stderr)
    if coverage:
        coverage.add(generated)
    symptom = "does not build"
    try:
        program = Program(generated, setup.toolchain)
        for inputs, values in zip(problem.calls, Reference(problem).values()):
            symptom = "crash"
            actual = program.run(problem.as_held(inputs))
            symptom = "difference"
            assert_agree(actual, problem.as_held({name: values[name] for name in problem.outputs}), setup.slack)
    except AssertionError as error:
        return Failure(problem, setup, "status" if isinstance(error, StatusError) else symptom, str(error))
    return None


def failures_among(problems: Sequence[Problem], setup: Setup, coverage: Coverage | None = None) -> list[Failure]:
    """Tries them as one model, which is halved until those at fault stand alone, or fail only together."""
    failure = failure_of(merged(problems), setup, coverage)
    if not failure or len(problems) == 1:
        return [failure] if failure else []
    half = len(problems) // 2
    return failures_among(problems[:half], setup) + failures_among(problems[half:], setup) or [failure]
