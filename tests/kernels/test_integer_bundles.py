"""Unsigned bytes times weights of 7 bits, summed in 16 bits as far as the weights allow."""

import numpy as np
import pytest

from tests.kernels.test_integer_winograd import WITHOUT_VNNI
from tests.support import AVX2, AVX512, build, generate, graph, random_array, reference
from tests.support.toolchains import X86

pytestmark = pytest.mark.skipif(not X86, reason="only x86 has the words")


def weights(depth, columns):
    """Mostly small, with some pairs at the very limit."""
    w = random_array([depth, columns], np.int8, -40, 40, seed=depth)
    w[4:6, 0], w[10:12, -1] = 64, -64
    return w


@pytest.mark.parametrize(
    ("toolchain", "size"),
    [(AVX2, 3), *(pytest.param(*each, marks=pytest.mark.wide) for each in [(AVX2, 2), (AVX2, 4), (AVX512, 2)])],
    ids=str,
)
def test_the_worst_inputs_overflow_nothing(toolchain, size):
    w = weights(200, 37)
    model = graph("(uint8[n,200] x, uint8 zero) => (y) { y = MatMulInteger(x, w, zero) }", w=w)
    rows = "n=1..74" if toolchain is AVX2 else "n=1"
    program = build(model, "--dim", rows, "--choose", f"packing=bundles_{size}", toolchain=toolchain.but(WITHOUT_VNNI))
    assert "pairs_dot" in program.source
    worst = np.concatenate([w.T > 0, w.T < 0]).astype(np.uint8) * 255
    for x in (worst, worst[:3], worst[:1])[0 if toolchain is AVX2 else 2 :]:
        inputs = {"x": x, "zero": np.uint8(7)}
        np.testing.assert_array_equal(program.run(inputs)["y"], (x.astype(np.int32) - 7) @ w)


def test_a_padded_convolution_in_groups():
    w = weights(6 * 9, 40).T.reshape(40, 6, 3, 3).copy()
    model = graph(
        "(uint8[1,12,5,7] x) => (y) { y = ConvInteger<group=2, pads=[1,1,1,1]>(x, w, z) }", w=w, z=np.uint8(9)
    )
    program, inputs = (
        build(model, toolchain=AVX2.but(WITHOUT_VNNI)),
        {"x": random_array([1, 12, 5, 7], np.uint8, 0, 255)},
    )
    assert "pairs_dot" in program.source
    np.testing.assert_array_equal(program.run(inputs)["y"], reference(model, inputs)["y"])


def test_a_pair_that_could_saturate_rules_it_out():
    w = weights(64, 16)
    w[5, 0] = 65
    assert "pairs_dot" not in generate(graph("(uint8[4,64] x) => (y) { y = MatMulInteger(x, w) }", w=w)).source
