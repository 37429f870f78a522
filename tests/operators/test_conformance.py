"""ONNX's node, pytorch-converted and pytorch-operator tests, through generated C."""

import onnx
import pytest

from tests.operators import conformance
from tests.support import NATIVE, Case, check_all, refusal

PARTS = 4
QUICK = NATIVE.but("-O0")


def assert_passes(names):
    found = conformance.run([name for name in names if name not in conformance.listed_failures()], QUICK)
    assert not found, "\n".join(f"{name}: {reason}" for name, reason in found.items())


def test_a_sample_passes():
    assert_passes(conformance.included()[::12])


@pytest.mark.wide
@pytest.mark.parametrize("part", range(PARTS))
def test_all_pass(part):
    assert_passes(conformance.included()[part::PARTS])


@pytest.mark.parametrize("test_set", conformance.SETS)
def test_at_most_one_in_a_hundred_is_listed_as_failing(test_set):
    names = {name for name in conformance.included() if name.startswith(f"{test_set}/")}
    assert len(names & set(conformance.listed_failures())) <= len(names) // 100


def against_the_reference(case):
    """The reference has no QLinearMatMul with float16 scales, so those become float32, which changes no value."""
    for value in case.model.graph.input:
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
            case.inputs[value.name] = case.inputs[value.name].astype("float32")
    return Case(case.name, case.model, case.inputs)


def test_listed_failures_differ_from_the_stored_answer_and_agree_with_the_reference():
    names = list(conformance.listed_failures())
    assert set(conformance.run(names, QUICK)) == set(names)
    check_all([against_the_reference(conformance.load_case(name)) for name in names], toolchain=QUICK)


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
    assert words.lower() in refusal(conformance.load_model(f"node/{name}")).lower()
