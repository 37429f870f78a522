"""Winograd's method for bytes gives the direct convolution's bits."""

import numpy as np
import pytest

from tests.support import ARMV7, AVX2, AVX512, NATIVE, SSE2, build, generate, graph, random_array, reference
from tests.support.toolchains import OLD_NEON, WASM, X86

WITHOUT_VNNI = "-DNET_RT_USES_VNNI=0"
FORMS = ("winograd_2.3_2.3", "winograd_4.3_4.3")
WIDE = (SSE2, AVX2.but(WITHOUT_VNNI, compiler="clang"), AVX512.but(WITHOUT_VNNI), OLD_NEON, ARMV7, WASM) if X86 else ()


def extremes(shape, dtype, seed):
    """Only the two ends of the type's range, which take the transforms to the ends of theirs."""
    limits = np.iinfo(dtype)
    return np.where(random_array(shape, seed=seed) < 0, limits.min, limits.max).astype(dtype)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "toolchain", [NATIVE.but(WITHOUT_VNNI), *(pytest.param(each, marks=pytest.mark.wide) for each in WIDE)], ids=str
)
def test_it_is_exact(toolchain, form):
    text = """(uint8[2,36,h,9] a, int8[1,32,23,41] b, int8 b_zero, uint8[1,108,9,10] c) => (y, z, grouped) {
        grouped = ConvInteger<group=3, pads=[1,1,1,1]>(c, u, a_zero)
        y = ConvInteger<pads=[1,2,1,0]>(a, v, a_zero) z = ConvInteger<pads=[0,1,1,1]>(b, w, b_zero)
    }"""
    shapes = {"u": [63, 36, 3, 3], "v": [21, 36, 3, 3], "w": [5, 32, 3, 3]}
    model = graph(text, a_zero=np.uint8(3), **{name: extremes(shape, np.int8, name) for name, shape in shapes.items()})
    flags = ["--dim", "h=1..13", "--choose", f"algorithm={form}", *["--threads", "2"] * (toolchain != WASM)]
    program = build(model, *flags, toolchain=toolchain)
    assert program.generated.source.count("The last tile stands in") >= 3
    for rows in (1, 6, 13):
        inputs = {"a": extremes([2, 36, rows, 9], np.uint8, rows), "b": extremes([1, 32, 23, 41], np.int8, rows)}
        inputs |= {"b_zero": np.asarray(rows - 7, np.int8), "c": extremes([1, 108, 9, 10], np.uint8, rows)}
        actual = program.run(inputs)
        for name, expected in reference(model, inputs).items():
            np.testing.assert_array_equal(actual[name], expected)


def test_a_form_whose_sums_could_overflow_is_not_on_offer():
    def offered(weight):
        model = graph(
            "(int8[1,256,8,8] x) => (y) { y = ConvInteger(x, w) }", w=np.full([8, 256, 3, 3], weight, np.int8)
        )
        dump = generate(model, "--target", "avx2", "--dump", "select").stdout
        return [form for form in FORMS if form in dump]

    assert offered(113) == list(FORMS)
    assert offered(114) == list(FORMS[:1])
