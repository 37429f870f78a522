"""Real models, from the folders that MODELS names, against the reference."""

import re

import numpy as np
import pytest

from tests.support import AOTC, NATIVE, NEON, SANITIZED, assert_agree, build, generate, listed_models, reference
from tests.support.compiler import execute
from tests.support.oracle import reference_session

pytestmark = pytest.mark.wide

CONVOLUTIONAL = listed_models("cnn", "zoo")
STREAM_STEPS = 200


def named(*names):
    return [model for model in listed_models() if model.name in names]


def check_listed(model, *flags, toolchain=NATIVE):
    inputs = model.inputs()
    expected = reference(model.path, inputs)
    assert any(np.abs(array).max() > 1e-3 for array in expected.values()), "every answer would look right"
    program = build(model.path, *model.flags, "--weights", "incbin", *flags, toolchain=toolchain)
    model.check(program.run(inputs), expected)
    return program


def state_pairs(inputs, outputs):
    """Which input each output feeds in a streaming model: after the first of each, the next one of its shape."""
    waiting, pairs = list(inputs)[1:], {}
    for output in list(outputs)[1:]:
        if matches := [name for name in waiting if inputs[name].shape == outputs[output].shape]:
            pairs[output] = matches[0]
            waiting.remove(matches[0])
    return pairs


def check_stream(model, program):
    """Each side feeds back its own state, so that any drift adds up."""
    session = reference_session(model.path)
    pairs = state_pairs(model.inputs(), session(model.inputs()))
    ours = theirs = {name: np.zeros_like(model.inputs()[name]) for name in pairs.values()}
    for step in range(STREAM_STEPS if pairs else 0):
        actual, expected = program.run(model.inputs(step) | ours), session(model.inputs(step) | theirs)
        assert_agree(actual, expected, model.slack)
        ours, theirs = ({name: side[output] for output, name in pairs.items()} for side in (actual, expected))


@pytest.mark.parametrize("model", listed_models(), ids=str)
def test_agrees(model):
    program = check_listed(model)
    if model.group == "small":
        check_stream(model, program)


@pytest.mark.parametrize("model", CONVOLUTIONAL, ids=str)
def test_agrees_without_rules(model):
    check_listed(model, "--no-rules")


@pytest.mark.parametrize("model", CONVOLUTIONAL, ids=str)
def test_workspace_is_near_the_peak_of_live_bytes(model):
    summary = generate(model.path, *model.flags, "--weights", "external").stderr
    workspace, peak = map(int, re.search(r"workspace: (\d+) bytes \(peak of live bytes: (\d+)", summary).groups())
    assert peak <= workspace <= 1.1 * peak


@pytest.mark.parametrize("model", listed_models(), ids=str)
def test_passes_the_verifier(model):
    generate(model.path, *model.flags, "--weights", "external", "--verify-ir")


@pytest.mark.parametrize("toolchain", [NEON, SANITIZED, NATIVE.but("-O0"), NATIVE.but("-O3", "-ffast-math")], ids=str)
@pytest.mark.parametrize("model", named("ppocr_cls", "squeezenet1_1"), ids=str)
def test_agrees_when_built_otherwise(model, toolchain):
    check_listed(model, toolchain=toolchain)


@pytest.mark.parametrize("model", named("ppocr_v3_det"), ids=str)
def test_text_detector_at_sizes_chosen_at_run_time(model):
    program = build(model.path, "--shape", "x=1,3,32..640/32,32..640/32", "--weights", "incbin")
    for height, width in ((320, 320), (32, 32), (96, 288)):
        inputs = {"x": model.inputs()["x"][..., :height, :width]}
        assert_agree(program.run(inputs), reference(model.path, inputs))


def within(command, folder, cpu_seconds):
    done = execute(command, folder, cpu_seconds=cpu_seconds, memory_bytes=2_500_000_000)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("target, gcc_seconds", [("any", 30), ("native", 10)])
@pytest.mark.parametrize("model", named("mobilenet_v2"), ids=str)
def test_compiles_quickly(model, target, gcc_seconds, tmp_path):
    within([AOTC, model.path, "-o", "net.c", "--target", target], tmp_path, 2)
    within(["gcc", "-O2", "-c", "net.c"], tmp_path, gcc_seconds)


@pytest.mark.parametrize("model", named("resnet50"), ids=str)
def test_compiles_in_modest_memory(model, tmp_path):
    within([AOTC, model.path, "-o", "net.c"], tmp_path, 600)
    within(["gcc", "-O2", "-c", "net.c"], tmp_path, 600)
