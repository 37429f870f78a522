"""ONNX's node tests, through generated C."""

import pytest

from tests.operators import conformance
from tests.support import Case, check_all, refusal

PARTS = 4


def assert_passes(names):
    found = conformance.run([name for name in names if name not in conformance.listed_failures()])
    assert not found, "\n".join(f"{name}: {reason}" for name, reason in found.items())


def test_a_sample_passes():
    assert_passes(conformance.included()[::12])


@pytest.mark.wide
@pytest.mark.parametrize("part", range(PARTS))
def test_all_pass(part):
    assert_passes(conformance.included()[part::PARTS])


def test_at_most_one_in_two_hundred_is_listed_as_failing():
    assert len(conformance.listed_failures()) <= len(conformance.included()) // 200


def test_listed_failures_differ_from_the_stored_answer_and_agree_with_the_reference():
    cases = [conformance.load_case(name) for name in conformance.listed_failures()]
    assert set(conformance.run(case.name for case in cases)) == {case.name for case in cases}
    check_all([Case(case.name, case.model, case.inputs) for case in cases])


@pytest.mark.parametrize(
    "name, words",
    [
        ("test_string_concat", "string"),
        ("test_adam", "Adam"),
        ("test_training_dropout", "training mode"),
        ("test_cast_FLOAT_to_FLOAT8E4M3FN", "float8e4m3fn"),
        ("test_quantizelinear_float4e2m1", "float4e2m1"),
        ("test_dequantizelinear_int4", "int4"),
        ("test_image_decoder_decode_png_rgb", "ImageDecoder"),
    ],
)
def test_what_is_left_out_is_refused_by_name(name, words):
    assert words.lower() in refusal(conformance.load_model(name)).lower()
