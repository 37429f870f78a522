"""ONNX's node, pytorch-converted and pytorch-operator tests, through generated C."""

import pytest

from tests.operators import conformance
from tests.support import NATIVE, refusal

PARTS = 4


def assert_passes(names, toolchain):
    found = conformance.run([name for name in names if name not in conformance.listed_failures()], toolchain)
    assert not found, "\n".join(f"{name}: {reason}" for name, reason in found.items())


def test_a_sample_passes():
    assert_passes(conformance.included()[::12], NATIVE.but("-O0"))


@pytest.mark.wide
@pytest.mark.parametrize("part", range(PARTS))
def test_all_pass(part):
    assert_passes(conformance.included()[part::PARTS], NATIVE.but("-O0"))


@pytest.mark.parametrize("test_set", conformance.SETS)
def test_at_most_one_in_a_hundred_is_listed_as_failing(test_set):
    names = {name for name in conformance.included() if name.startswith(f"{test_set}/")}
    assert len(names & set(conformance.listed_failures())) <= len(names) // 100


def test_listed_failures_are_refusals_and_not_wrong_answers():
    for name, reason in conformance.listed_failures().items():
        assert reason in refusal(conformance.load_case(name).model), name


@pytest.mark.parametrize(
    "name, words",
    [
        ("test_string_concat", "string"),
        ("test_adam", "Adam"),
        ("test_training_dropout", "training mode"),
        ("test_batchnorm_example_training_mode", "training mode"),
        ("test_cast_FLOAT_to_FLOAT8E4M3FN", "float8e4m3fn"),
        ("test_quantizelinear_float4e2m1", "float4e2m1"),
        ("test_dequantizelinear_int4", "int4"),
        ("test_image_decoder_decode_png_rgb", "ImageDecoder"),
    ],
)
def test_what_is_left_out_is_refused_by_name(name, words):
    assert words.lower() in refusal(conformance.load_model(f"node/{name}")).lower()
