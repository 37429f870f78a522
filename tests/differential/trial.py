"""Compiling, building and running a problem, and naming what went wrong."""

import dataclasses
from collections.abc import Sequence

from tests.support import Generated, Program, StatusError, assert_agree

from .coverage import Coverage
from .problem import Problem, merged
from .reference import Reference
from .setups import Setup


@dataclasses.dataclass(frozen=True)
class Failure:
    problem: Problem
    setup: Setup
    symptom: str
    message: str


def aotc_flags(problem: Problem, setup: Setup) -> list[str]:
    return ["--target", setup.toolchain.target, *setup.words, *problem.flags]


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
