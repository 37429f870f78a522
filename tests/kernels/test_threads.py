"""Kernels that are large enough to be shared among threads: the same bits for any number of them, and no data race."""

import re

import numpy as np
import pytest

from tests.support import NATIVE, Toolchain, assert_agree, build, graph, random_array, random_inputs, reference
from tests.support.toolchains import AVX2, X86

CHOSEN = AVX2 if X86 else NATIVE  # for the larger caches of AVX-512, the network would need no bands
RACE_CHECKED = Toolchain("races", CHOSEN.target, flags=("-O1", "-fsanitize=thread"))

NETWORK = """(float[1,3,120,120] x) => (y, z) {
    a = Conv<strides=[2,2], pads=[1,1,1,1]>(x, stem) b = Conv<group=36, pads=[1,1,1,1]>(a, wide) c = Conv(b, project)
    d = Conv<pads=[1,1,1,1]>(c, dense) e = Add(d, c) f = Conv<strides=[3,3], pads=[1,1,1,1]>(e, strided)
    g = Conv<group=136, strides=[2,2], pads=[2,2,2,2]>(f, narrow) h = Conv<pads=[1,1,1,1]>(g, deep)
    i = Conv<strides=[2,2], pads=[1,1,1,1]>(h, deep) j = Reshape(i, rows) y = MatMul(j, last)
    k = Reshape(e, flat) z = Softmax(k)
}"""
SHAPES = {
    "stem": [36, 3, 3, 3],
    "wide": [36, 1, 3, 3],
    "project": [24, 36, 1, 1],
    "dense": [24, 24, 3, 3],
    "strided": [136, 24, 3, 3],
    "narrow": [136, 1, 5, 5],
    "deep": [136, 136, 3, 3],
    "last": [680, 200],
}


def network():
    weights = {name: random_array(shape, low=-0.1, high=0.1) for name, shape in SHAPES.items()}
    return graph(NETWORK, rows=[5, 680], flat=[24, 3600], **weights)


@pytest.mark.parametrize("toolchain", [CHOSEN, pytest.param(RACE_CHECKED, marks=pytest.mark.wide)], ids=str)
def test_threads_change_no_bit(toolchain):
    model = network()
    inputs = random_inputs(model)
    program = build(model, "--threads", 2 if toolchain is RACE_CHECKED else 3, toolchain=toolchain)
    shared = set(re.findall(r"net_share\(in->pool, net_([a-z]+)_\d+_part", program.source))
    assert shared >= {"bands", "winograd", "convolution", "depthwise", "product", "softmax"}
    together = program.run(inputs)
    assert_agree(together, reference(model, inputs))
    for program.threads in (0, 2):
        for name, alone in program.run(inputs).items():
            assert np.array_equal(alone, together[name]), name


def test_one_whole_tile_of_columns_goes_to_one_thread():
    model = graph("(float[a,b,15] x, float[15,108] w) => (y) { y = MatMul(x, w) }")
    program = build(model, "--threads", 2, "--dim", "a=4..12/4", "--dim", "b=4..16/4", "--choose", "tile=1x8")
    inputs = random_inputs(model, a=12, b=16)
    assert_agree(program.run(inputs), reference(model, inputs))
