"""Making a failure as small as it can be while its symptom stays the same."""

import dataclasses
from collections.abc import Callable, Iterator

import onnx

from tests.support import NATIVE, Tensors

from .conditioning import is_settled
from .problem import Problem, declaration, pruned
from .reference import Reference
from .setups import Setup
from .trial import Failure, failure_of

MOST_TRIALS = 60

Candidates = Iterator[tuple[Problem, Setup]]


def editable(problem: Problem) -> Problem:
    model = onnx.ModelProto()
    model.CopyFrom(problem.model)
    return dataclasses.replace(problem, model=model, calls=[dict(call) for call in problem.calls])


def with_outputs(problem: Problem, names: list[str], values: Tensors) -> Problem:
    smaller = editable(problem)
    del smaller.model.graph.output[:]
    smaller.model.graph.output.extend(declaration(name, values[name].dtype) for name in [*names, *problem.states])
    return pruned(smaller)


def with_inputs(problem: Problem, names: list[str], calls: list[Tensors]) -> Problem:
    """These values, whose shapes are fixed, come from the caller."""
    smaller = editable(problem)
    for name in names:
        smaller.model.graph.input.append(declaration(name, calls[0][name].dtype, calls[0][name].shape))
        for inputs, values in zip(smaller.calls, calls):
            inputs[name] = values[name]
    return pruned(smaller)


def one_call(problem: Problem, values: Tensors) -> Problem:
    """With fixed sizes, and with its states as plain inputs and outputs."""
    smaller, inputs = editable(problem), {name: values[name] for name in problem.calls[0]}
    del smaller.model.graph.input[:]
    smaller.model.graph.input.extend(declaration(name, array.dtype, array.shape) for name, array in inputs.items())
    return dataclasses.replace(smaller, calls=[inputs], ranges={}, states={})


def plainer_calls(problem: Problem, setup: Setup) -> Candidates:
    if problem.channels_last or problem.halves:
        yield dataclasses.replace(problem, channels_last=[], halves=[]), setup
    if len(problem.calls) > 1:
        yield from ((one_call(problem, values), setup) for values in Reference(problem).values())


def plainer_setups(problem: Problem, setup: Setup) -> Candidates:
    if setup.toolchain != NATIVE:
        yield problem, dataclasses.replace(setup, toolchain=NATIVE)
    for flag in setup.flags:
        yield problem, dataclasses.replace(setup, flags=tuple(other for other in setup.flags if other != flag))


def strides(count: int) -> list[int]:
    """Places in a list, such that the early ones cut off most: the middle, three quarters, and so on to the last."""
    return sorted({count - 1 - (count >> halvings) for halvings in range(1, count.bit_length() + 1)})


def earlier_outputs(problem: Problem, setup: Setup) -> Candidates:
    values, outputs = Reference(problem).values()[0], problem.outputs
    if len(outputs) > 1:
        half = len(outputs) // 2
        yield from ((with_outputs(problem, part, values), setup) for part in (outputs[:half], outputs[half:]))
    inner = [node.output[0] for node in problem.model.graph.node if node.output[0] not in (*outputs, *problem.states)]
    for place in strides(len(inner)):
        yield with_outputs(problem, [inner[place]], values), setup


def later_inputs(problem: Problem, setup: Setup) -> Candidates:
    calls, outputs = Reference(problem).values(), {*problem.outputs, *problem.states}
    inner = [
        list(node.output)
        for node in reversed(problem.model.graph.node)
        if all(name not in outputs and len({call[name].shape for call in calls}) == 1 for name in node.output)
    ]
    yield from ((with_inputs(problem, names, calls), setup) for names in inner)


WAYS: list[Callable[[Problem, Setup], Candidates]] = [plainer_setups, plainer_calls, earlier_outputs, later_inputs]


def shrunk(failure: Failure) -> Failure:
    trials = 0

    def still_failing(candidates: Candidates) -> Failure | None:
        nonlocal trials
        for problem, setup in candidates:
            if trials < MOST_TRIALS and is_settled(problem, setup.slack):
                trials += 1
                found = failure_of(problem, setup)
                if found and found.symptom == failure.symptom:
                    return found
        return None

    for way in WAYS:
        while smaller := still_failing(way(failure.problem, failure.setup)):
            failure = smaller
    return failure
