"""The product that skips zeros: its edges, and that it gives the direct product's bits whatever the data."""

import numpy as np
import pytest

from tests.support import assert_agree, build, generate, graph, random_array, random_inputs, reference
from tests.support.toolchains import AVX2, AVX512, DEFAULT, SSE2, X86

pytestmark = pytest.mark.skipif(not X86, reason="only x86 targets find zeros")

SPARSE = "--choose=algorithm=sparse"
# Depths of one slice and of several, with and without a short vector; columns that leave each kind of last panel.
LAYERS = graph(
    """(float[2,H,W,19] x) => (y, z) {
        a = Relu(x)  b = MatMul(a, first)  c = Add(b, bias)  d = Clip(c, zero, six)
        e = MatMul(d, second)  f = Relu(e)  g = MatMul(f, third)  h = Add(g, x)  y = Tanh(h)
        i = Transpose<perm=[0,3,1,2]>(f)  z = Conv<strides=[2,2]>(i, fourth) }""",
    first=random_array([19, 301]) / 4,
    bias=random_array([301]),
    second=random_array([301, 136]) / 8,
    third=random_array([136, 19]) / 8,
    fourth=random_array([64, 136, 1, 1]),
    zero=np.float32(0),
    six=np.float32(6),
)


def product(weights, rows=37):
    text = f"(float[{rows},{len(weights)}] x) => (y) {{ r = Relu(x)  y = MatMul(r, w) }}"
    return graph(text, w=weights.astype(np.float32))


@pytest.mark.parametrize(
    "toolchain", [AVX2, *(pytest.param(each, marks=pytest.mark.wide) for each in (AVX512, DEFAULT))], ids=str
)
def test_layers(toolchain):
    program = build(LAYERS, "--dim=H=1..14", "--dim=W=1..9", SPARSE, "--choose=runs=none", toolchain=toolchain)
    assert program.source.count('"sparse_') == 4
    for height, width in ((1, 1), (3, 7), (14, 9)):
        inputs = random_inputs(LAYERS, H=height, W=width)
        assert_agree(program.run(inputs), reference(LAYERS, inputs))


def test_bands_and_threads_change_no_bit():
    flags, inputs = ("--dim=H=21", "--dim=W=7", SPARSE), random_inputs(LAYERS, H=21, W=7)
    whole = build(LAYERS, *flags, "--choose=runs=none", toolchain=AVX2).run(inputs)
    for runs in ("longest", "none"):
        shared = build(LAYERS, *flags, f"--choose=runs={runs}", "--threads=3", toolchain=AVX2)
        assert ('"bands_' in shared.source) == (runs == "longest")
        assert all(np.array_equal(array, whole[name]) for name, array in shared.run(inputs).items())


def test_it_gives_the_direct_products_bits():
    """From rows with no zero to rows of nothing else, and beside rows that are not finite."""
    model = product(random_array([500, 64]), rows=36)
    x = random_array([36, 500]) + np.linspace(-1.5, 1.5, 36, dtype=np.float32)[:, None]
    x[9, 3], x[20, 499] = np.nan, np.inf
    sparse, direct = (build(model, f"--choose=algorithm={name}", toolchain=AVX2) for name in ("sparse", "direct"))
    assert '"sparse_' in sparse.source
    y = sparse.run({"x": x})["y"]
    assert np.array_equal(y, direct.run({"x": x})["y"], equal_nan=True)
    assert np.array_equal(np.flatnonzero(~np.isfinite(y).all(1)), [9, 20])


def test_when_it_is_taken():
    def is_taken(model, *flags, target="avx2"):
        return '"sparse_' in generate(model, *flags, f"--target={target}", "--weights=external").source

    weights = random_array([128, 96])
    layer = product(weights, rows="n")
    assert is_taken(layer, "--dim=n=1..64", "--strict-math")
    assert not is_taken(layer, "--dim=n=1")
    assert not is_taken(layer, "--dim=n=64", target=SSE2.target)
    assert not is_taken(layer, "--dim=n=1..64", "--stream=n", SPARSE)
    assert not is_taken(graph("(float[64,128] x) => (y) { y = MatMul(x, w) }", w=weights), SPARSE)
    weights[5, 7] = np.inf
    assert not is_taken(product(weights), SPARSE)
