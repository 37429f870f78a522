"""Runs of bands: what they take in, that they change no answer, and the memory that they save."""

import re

import numpy as np
import pytest

from tests.support import (
    NATIVE,
    assert_agree,
    build,
    check,
    generate,
    graph,
    listed_models,
    random_array,
    random_inputs,
    reference,
)

LONGEST = ("--choose", "runs=longest")


def weights(**shapes):
    return {name: random_array(shape, low=-0.3, high=0.3, seed=name) for name, shape in shapes.items()}


def longest_run(generated):
    return max(map(int, re.findall(r"/\* (\d+) kernels, depth first", generated.source)), default=0)


def image_network():
    """Down and up again, across a residual and a concatenation."""
    text = """(float[2,3,H,W] x) => (y) {
        a = Conv<pads=[1,1,1,1]>(x, stem) b = Conv<pads=[1,1,1,1]>(a, dense) c = Conv<group=12, pads=[2,2,2,2]>(b, wide)
        d = Add(c, a) e = MaxPool<kernel_shape=[2,2], strides=[2,2]>(d) f = Conv(e, point)
        g = ConvTranspose<strides=[2,2], pads=[1,1,1,1]>(f, up) h = Resize<mode="linear">(f, "", twice)
        i = Resize<mode="nearest">(e, "", twice) j = Concat<axis=1>(g, h, i, d) k = Tanh(j)
        y = Conv<dilations=[2,1], pads=[3,1,1,1]>(k, last)
    }"""
    shapes = {"stem": [12, 3, 3, 3], "dense": [12, 12, 3, 3], "wide": [12, 1, 5, 5], "point": [9, 12, 1, 1]}
    constants = weights(**shapes, up=[9, 6, 4, 4], last=[5, 39, 3, 3])
    return graph(text, twice=np.float32([1, 1, 2, 2]), **constants)


def sound_network():
    """A dilated residual, a crop and a transposed convolution, along time."""
    text = """(float[1,6,H] x) => (y) {
        a = Conv<pads=[2,0]>(x, first) b = Conv<dilations=[4]>(a, second) c = Slice(a, start, end, axis) d = Add(b, c)
        e = Conv<group=10, pads=[3,3]>(d, each) f = ConvTranspose<strides=[3]>(e, up) g = Relu(f)
        h = AveragePool<kernel_shape=[3], strides=[2], pads=[1,1]>(g) y = Conv(h, last)
    }"""
    constants = weights(first=[10, 6, 3], second=[10, 10, 2], each=[10, 1, 7], up=[10, 7, 6], last=[3, 7, 1])
    return graph(text, start=[4], end=[10**6], axis=[2], **constants)


@pytest.mark.parametrize(
    ("model", "flags", "sizes", "stages"),
    [
        (image_network(), ["--dim", "H=20", "--dim", "W=14"], [{"H": 20, "W": 14}], 14),
        (
            image_network(),
            ["--dim", "H=2..40/2", "--dim", "W=2..30/2", "--threads", "3"],
            [{"H": 2, "W": 2}, {"H": 38, "W": 26}],
            5,
        ),
        (sound_network(), ["--dim", "H=701"], [{"H": 701}], 7),
        (sound_network(), ["--dim", "H=5..3000", "--threads", "2"], [{"H": 5}, {"H": 333}, {"H": 3000}], 4),
    ],
    ids=["image", "ranged image", "sound", "ranged sound"],
)
@pytest.mark.parametrize(
    "drawn", [[], *(pytest.param([f"--choose=any={n}"], marks=pytest.mark.wide) for n in (1, 2, 3))], ids=str
)
def test_a_whole_network_is_one_run(model, flags, sizes, stages, drawn):
    program = build(model, *flags, *drawn, *LONGEST, toolchain=NATIVE)
    assert drawn or longest_run(program.generated) >= stages
    for given in sizes:
        inputs = random_inputs(model, **given)
        together = program.run(inputs)
        assert_agree(together, reference(model, inputs))
        most, program.threads = program.threads, 0
        np.testing.assert_array_equal(program.run(inputs)["y"], together["y"])
        program.threads = most


def test_least_size_needs_only_rings():
    flags = ("--dim", "H=200", "--dim", "W=16", "--optimize", "size")
    whole, banded = generate(image_network(), *flags, "--choose", "runs=none"), generate(image_network(), *flags)
    assert banded.workspace_bytes < whole.workspace_bytes / 10


def test_only_tensors_beyond_the_cache_are_run_by_bands_for_speed():
    assert longest_run(generate(image_network(), "--dim", "H=8", "--dim", "W=8", "--target", "avx2")) == 0
    assert longest_run(generate(image_network(), "--dim", "H=2000", "--dim", "W=200", "--target", "avx2")) >= 10


def test_smaller_caches_are_run_by_bands_sooner():
    def least_banded(target):
        for side in (16, 32, 64, 128, 256):
            model = graph(
                f"(float[1,16,{side},32] x) => (y) {{ a = Conv(x, w) y = MaxPool<kernel_shape=[2,2]>(a) }}", **w
            )
            if longest_run(generate(model, "--target", target)):
                return side

    w = weights(w=[48, 16, 1, 1])
    assert least_banded("cortex-a53") < least_banded("cortex-a72")
    assert least_banded("avx2") < least_banded("avx512")


@pytest.mark.parametrize("pool", ["GlobalAveragePool", "GlobalMaxPool"])
@pytest.mark.parametrize("sizes", ["H,W", "H"])
def test_a_global_pool_takes_each_band_as_it_is_made(pool, sizes):
    """Whether or not something else needs the whole image."""
    text = f"""(float[2,3,{sizes}] x) => (y, z) {{
        a = Conv(x, w) p = {pool}(a) s = Sigmoid(p) y = Mul(a, s) b = Conv(y, v) z = {pool}(b) }}"""
    taps = [1] * len(sizes.split(","))
    model = graph(text, **weights(w=[75, 3, *taps], v=[9, 75, *taps]))
    flags = [f"--dim={name}=1..37" for name in sizes.split(",")]
    whole, banded = (build(model, *flags, f"--choose=runs={runs}", toolchain=NATIVE) for runs in ("none", "longest"))
    assert len(re.findall(r"reduce .* rows every", generate(model, *flags, *LONGEST, "--dump=bands").stdout)) == 2
    for side in (1, 2, 37):
        inputs = random_inputs(model, H=side, W=38 - side)
        together = banded.run(inputs)
        assert_agree(together, reference(model, inputs))
        np.testing.assert_array_equal(whole.run(inputs)["y"], together["y"])


WORKSPACES = {
    "mlperf_vww_int8": (("--optimize", "size"), 18 * 1024),
    "yunet": (("--shape", "input=1,3,2176,3840"), 64_000_000),
}


@pytest.mark.wide
@pytest.mark.parametrize(
    "model", [model for model in listed_models(suffixes=(".onnx", ".tflite")) if model.name in WORKSPACES], ids=str
)
def test_real_models_fit_a_small_workspace(model):
    flags, most = WORKSPACES[model.name]
    assert generate(model.path, *flags).workspace_bytes <= most


def test_a_band_across_the_channels_takes_whole_vectors():
    text = "(float[1,8,100,25] x) => (y) { a = Conv(x, w) b = MatMul(a, mix) y = Conv(b, v) }"
    model = graph(text, **weights(w=[64, 8, 1, 1], mix=[25, 25], v=[64, 64, 3, 1]))
    plan = generate(model, "--target", "avx2", *LONGEST, "--dump", "plan").stdout
    rings = re.findall(r"a ring of (\d+) rows.*strides \[160000,2500,25,1\]", plan)
    assert rings and min(map(int, rings)) >= 8


def test_the_dumps_show_what_was_decided():
    flags = ("--dim", "H=20", "--dim", "W=14", "--target", "avx2", *LONGEST)
    select, bands, plan = (generate(image_network(), *flags, "--dump", stage) for stage in ("select", "chain", "plan"))
    assert re.search(r"algorithm: .*direct \(\S+\) .*winograd_", select.stdout)
    assert re.search(r"tile on avx2: \*6x2 ", select.stdout)
    assert re.search(r'depthwise "c": \d+ of 20 rows every \d+ ticks', bands.stdout)
    assert re.search(r"bytes at \d+, a ring of \d+ rows, from element 0, strides \[", plan.stdout)


def test_a_candidate_can_be_forced_for_one_node():
    flags = ("--dim", "H=20", "--dim", "W=14", "--target", "avx2", "--choose", "algorithm=direct")
    assert "winograd" not in generate(image_network(), *flags).source
    forced = generate(image_network(), *flags, "--choose", "b:algorithm=winograd")
    assert len(set(re.findall(r"winograd_\d+", forced.source))) == 1
    assert 'has no tile "9x9"' in generate(image_network(), *flags, "--choose", "tile=9x9").stderr


def test_a_late_stage_beside_a_short_one():
    text = """(float[2,1,7,2] x, float[1,2] k) => (y) {
        t = Tanh(x) head, rest = Split<axis=2>(t, sizes) a = Abs(rest) b = Mul(head, k) y = Concat<axis=2>(b, a) }"""
    check(graph(text, sizes=[1, 6]), "--choose", "runs=longest", "--choose", "band=1", "--choose", "t:band=2")
