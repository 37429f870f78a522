"""Strassen's product: its edges, and that the rows and columns which it adds together do not disturb each other."""

import numpy as np
import onnx
import pytest

from tests.support import (
    EVERY_TARGET,
    NATIVE,
    aotc,
    assert_agree,
    build,
    check,
    generate,
    graph,
    random_array,
    random_inputs,
    reference,
)

LEVELS = ["strassen_1", "strassen_2"]
LAYERS = graph(
    """(float[2,H,W,36] x, float[3,44,5] t) => (y, z) {
        a = MatMul(x, first)  b = Add(a, bias)  c = Tanh(b)  d = MatMul(c, second)  e = Add(d, x)
        f = Transpose<perm=[0,3,1,2]>(e)  y = Conv<strides=[2,2]>(f, third)
        u = Transpose<perm=[0,2,1]>(t)  z = MatMul(u, fourth) }""",
    first=random_array([36, 200]) / 4,
    bias=random_array([200]),
    second=random_array([200, 36]),
    third=random_array([68, 36, 1, 1]),
    fourth=random_array([44, 32]),
)


def product(weights):
    return graph(f"(float[23,{len(weights)}] x) => (y) {{ y = MatMul(x, w) }}", w=weights.astype(np.float32))


@pytest.mark.parametrize("levels", LEVELS)
@pytest.mark.parametrize(
    "toolchain", [NATIVE, *(pytest.param(each, marks=pytest.mark.wide) for each in EVERY_TARGET)], ids=str
)
def test_layers(toolchain, levels):
    program = build(LAYERS, "--dim=H=1..14", "--dim=W=1..9", f"--choose=algorithm={levels}", toolchain=toolchain)
    assert program.source.count('"strassen_') == 4
    for height, width in ((1, 1), (3, 7), (14, 9)):
        inputs = random_inputs(LAYERS, H=height, W=width)
        assert_agree(program.run(inputs), reference(LAYERS, inputs))


def test_bands_and_threads_change_no_bit():
    flags, inputs = ("--dim=H=20", "--dim=W=7", "--choose=algorithm=strassen_2"), random_inputs(LAYERS, H=20, W=7)
    whole = check(LAYERS, *flags, "--choose=runs=none", inputs=inputs).run(inputs)
    banded = build(LAYERS, *flags, "--choose=runs=longest", "--threads=3")
    assert '"bands_' in banded.source
    assert np.array_equal(banded.run(inputs)["y"], whole["y"])


@pytest.mark.parametrize("levels", LEVELS)
def test_each_result_is_exact_to_its_own_size(levels):
    """Samples, features and results each have a unit of their own. Some are zero, and some samples are not finite."""
    rows, features, columns = (10 ** (5 * random_array([count]).astype(np.float64)) for count in (23, 64, 48))
    rows[4] = columns[7] = 0
    weights = (random_array([64, 48]) / features[:, None] * columns).astype(np.float32)
    x = (random_array([23, 64]) * features * rows[:, None]).astype(np.float32)
    exact, sizes = x.astype(np.float64) @ weights, np.abs(x).astype(np.float64) @ np.abs(weights)
    x[9, 3], x[22, 60] = np.nan, np.inf
    program = build(product(weights), f"--choose=algorithm={levels}")
    assert '"strassen_' in program.source
    y, finite = program.run({"x": x})["y"], np.isfinite(x).all(1)
    assert (np.abs(y - exact) <= 1e-5 * sizes)[finite].all()
    assert np.isnan(y[~finite]).all()


@pytest.mark.parametrize("weights", [np.eye(64), np.triu(random_array([64, 64])), np.full([64, 64], np.inf)])
def test_matrices_with_a_structure_are_left_alone(weights):
    assert "strassen" not in generate(product(weights), "--target=portable", "--choose=algorithm=strassen").source


def layer(last="Relu"):
    return graph(f"(float[n,384] x) => (y) {{ h = MatMul(x, w)  y = {last}(h) }}", w=random_array([384, 512]))


def test_when_it_is_taken():
    def is_taken(model, *flags):
        return "strassen" in generate(model, *flags, "--target=avx2", "--weights=external").source

    assert is_taken(layer(), "--dim=n=200")
    assert not is_taken(layer(), "--dim=n=1..200")
    assert not is_taken(layer("Sqrt"), "--dim=n=200")
    assert not is_taken(layer(), "--dim=n=200", "--strict-math")


def test_entry_points_still_share_their_weights(tmp_path):
    onnx.save(layer(), tmp_path / "a.onnx")
    words = ("many=a.onnx", "one=a.onnx", "--dim=many:n=200", "--dim=one:n=1", "--target=avx2", "--weights=external")
    assert aotc(*words, "-o", "net.c", folder=tmp_path).returncode == 0
    assert (tmp_path / "net.bin").stat().st_size < 1.1 * 384 * 512 * 4
