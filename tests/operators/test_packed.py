"""DequantizePacked, against ONNX's reference evaluator."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

from tests.support import Case, check_all, graph, random_array, refusal

WITH_CODEBOOKS = [name for name in GGUF_FORMATS if name.startswith(("gguf:iq1", "gguf:iq2", "gguf:iq3"))]


def equal(actual, expected):
    np.testing.assert_allclose(actual["y"], expected["y"], rtol=1e-6, atol=1e-30, strict=True)


def packed(name, is_constant):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    x = random_array([6 * size], np.uint8, 0, 255, seed=name)
    node = f'y = DequantizePacked<format="{name}", shape=[3, {2 * elements}]>(x)'
    model = graph(f"(uint8[{x.size}] x) => (y) {{ {node} }}", 29)
    with np.errstate(all="ignore"):
        expected = {"y": ReferenceEvaluator(model).run(None, {"x": x})[0]}
    if is_constant:
        return Case(name, graph(f"() => (y) {{ {node} }}", 29, x=x), {}, expected, equal)
    return Case(name, model, {"x": x}, expected, equal)


@pytest.mark.parametrize("is_constant", [True, pytest.param(False, marks=pytest.mark.wide)])
def test_every_format_without_a_codebook(is_constant):
    cases = [packed(name, is_constant) for name in GGUF_FORMATS if name not in WITH_CODEBOOKS]
    check_all(cases)


def test_the_others_are_refused_by_name():
    assert all(name in refusal(packed(name, True).model) for name in WITH_CODEBOOKS)
