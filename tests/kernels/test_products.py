"""The product, convolution, window and map kernels against the reference, on every target."""

import re

import numpy as np
import pytest

from tests.kernels.problems import problems
from tests.support import (
    EVERY_TARGET,
    NATIVE,
    SANITIZED,
    Case,
    assert_agree,
    build,
    check_all,
    generate,
    graph,
    random_array,
    random_inputs,
    reference,
)
from tests.support.batch import merge


def cases(found):
    return [Case(problem.name, problem.model) for problem in found]


def algorithms(found):
    """At some sizes the costs favour another than the one that a problem is for."""
    names = {"winograd": "winograd", "convolution": "direct"}
    return [
        f"--choose=c{i}_main:algorithm={names[each.kernel]}" for i, each in enumerate(found) if each.kernel in names
    ]


@pytest.mark.parametrize("toolchain", EVERY_TARGET, ids=str)
def test_fixed_sizes(toolchain):
    found = problems(toolchain, 3)
    check_all(cases(found), *algorithms(found), toolchain=toolchain.but("-O0"))


@pytest.mark.wide
@pytest.mark.parametrize("toolchain", [*EVERY_TARGET, SANITIZED], ids=str)
def test_many_fixed_sizes(toolchain):
    count = 3 if toolchain.name in ("avx512", "sanitized") else 10
    found = problems(f"many {toolchain}", count)
    check_all(cases(found), *algorithms(found), toolchain=toolchain)


@pytest.mark.parametrize("flags", [("--optimize", "size"), ("--strict-math",), ("--threads", "3")], ids=" ".join)
def test_options(flags):
    check_all(cases(problems(flags, 3)), *flags)


@pytest.mark.parametrize(
    "toolchain", [NATIVE, *(pytest.param(each, marks=pytest.mark.wide) for each in EVERY_TARGET)], ids=str
)
def test_sizes_chosen_at_run_time(toolchain):
    found = problems(f"ranged {toolchain}", 3, ranged=True)
    model, _ = merge(cases(found))
    program = build(model, "--dim", "H=2..30", "--dim", "W=2..70", *algorithms(found), toolchain=toolchain)
    for height, width in ((2, 2), (3, 7), (5, 16), (12, 9), (23, 33), (30, 70)):
        inputs = random_inputs(model, H=height, W=width)
        assert_agree(program.run(inputs), reference(model, inputs))


def test_each_problem_reaches_its_kernel():
    found = problems("kernels", 10)
    flags = ("--target", "avx2", "--no-rules", "--choose", "runs=none", *algorithms(found))
    source = generate(merge(cases(found))[0], *flags).source
    steps = re.findall(r'NET_STEP\(\d+, "([a-z]+)_\d+",\s+"([^"]*)"', source)
    for index, problem in enumerate(found):
        kernels = [kernel for kernel, covers in steps if f" c{index}_main" in covers]
        assert not problem.kernel or problem.kernel in kernels, problem.name


@pytest.mark.parametrize(("name", "dtype"), [("double", np.float64), ("int32", np.int32), ("int64", np.int64)])
def test_products_of_other_types(name, dtype):
    text = f"({name}[7,5] x, {name}[37,3] z) => (y) {{ t = MatMul(x, w) u = Add(t, t) y = MatMul(u, z) }}"
    model = graph(text, w=random_array([5, 37], dtype, -9, 9))
    check_all([Case(name, model)])


@pytest.mark.parametrize(("groups", "channels", "filters"), [(6, 4, 4), (9, 2, 2), (4, 3, 4), (3, 8, 8)])
def test_winograd_joins_narrow_groups(groups, channels, filters):
    text = f"(float[2,{groups * channels},13,18] x) => (y) {{ y = Conv<group={groups}, pads=[1,1,1,1]>(x, w, b) }}"
    model = graph(text, w=random_array([groups * filters, channels, 3, 3]), b=random_array([groups * filters]))
    program, inputs = build(model, "--choose", "algorithm=winograd"), random_inputs(model)
    assert '"winograd_' in program.source
    assert_agree(program.run(inputs), reference(model, inputs))


BLOCK = """(float[2,8,H,W] x) => (y) {
    a = Conv(x, expand) b = Relu(a) c = WINDOW d = Sigmoid(c) e = Conv(d, project, bias) y = Mul(e, e)
}"""
WINDOWS = {
    "3x3": "Conv<group=44, pads=[1,1,1,1]>(b, three)",
    "strided": "Conv<group=44, pads=[0,2,1,2], strides=[2,2]>(b, five)",
    "dilated": "Conv<group=44, pads=[2,2,2,2], dilations=[2,2]>(b, three)",
    "pool": "AveragePool<kernel_shape=[2,2], strides=[3,1]>(b)",
}


@pytest.mark.parametrize(
    ("window", "height", "width", "threads"),
    [("3x3", "41", "50", 1), ("strided", "9..90", "9..90", 1), ("dilated", "41", "50", 3), ("pool", "41", "50", 2)],
)
def test_a_block_runs_row_by_row(window, height, width, threads):
    shapes = {"expand": [44, 8, 1, 1], "three": [44, 1, 3, 3], "five": [44, 1, 5, 5], "project": [8, 44, 1, 1]}
    weights = {name: random_array(shape) for name, shape in (shapes | {"bias": [8]}).items()}
    model = graph(BLOCK.replace("WINDOW", WINDOWS[window]), **weights)
    flags = ("--dim", f"H={height}", "--dim", f"W={width}", "--threads", threads)
    program = build(model, *flags, "--choose=runs=longest")
    assert '"bands_' in program.source
    inputs = random_inputs(model, H=41, W=50)
    assert_agree(program.run(inputs), reference(model, inputs))


@pytest.mark.parametrize(("size", "threads"), [("122", 2), ("30..130", 1)])
def test_a_stem_and_its_pool_run_row_by_row(size, threads):
    text = """(float[2,3,S,S] x) => (y) {
        a = Conv<strides=[2,2], pads=[2,2,2,2]>(x, w, b) c = Relu(a)
        y = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(c)
    }"""
    model = graph(text, w=random_array([20, 3, 5, 5]), b=random_array([20]))
    program = build(model, "--dim", f"S={size}", "--threads", threads, "--choose=runs=longest")
    assert '"bands_' in program.source
    inputs = random_inputs(model, S=122)
    assert_agree(program.run(inputs), reference(model, inputs))
