"""Kokoro-82M, as export.py leaves it in the folder that MODELS names."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support import NATIVE, assert_close, build, random_array, reference

pytestmark = pytest.mark.hub

PITCH, SOURCE = "/encoder/F0_proj/Conv_output_0", "/decoder/decoder/generator/Concat_3_output_0"


def test_kokoro_agrees_before_its_phases_and_after_them():
    """The phase of a spectrum's near-zero bin is ill conditioned, so the reference goes on from aotc's own spectra."""
    path = Path(os.environ["MODELS"]) / "kokoro.onnx"
    outputs = [word for name in ("waveform", PITCH, SOURCE) for word in ("--output", name)]
    flags = ["--shape", "input_ids=1,3..64", "--max-size", "300", "--weights", "incbin", *outputs]
    inputs = {"input_ids": np.array([[0, 50, 83, 54, 156, 57, 135, 16, 65, 156, 87, 158, 54, 46, 4, 0]])}
    inputs |= {"style": random_array([1, 256]) / 10, "speed": np.ones(1, np.float32)}
    actual = build(path, *flags, toolchain=NATIVE).run(inputs)
    assert np.isfinite(actual[SOURCE]).all()

    model = onnx.load(path)
    (joining,) = (node for node in model.graph.node if SOURCE in node.output)
    joining.output[0] = "own"
    model.graph.input.append(onnx.helper.make_tensor_value_info(SOURCE, onnx.TensorProto.FLOAT, None))
    model.graph.output.extend(onnx.helper.make_empty_tensor_value_info(name) for name in (PITCH, "own"))
    expected = reference(model, inputs | {SOURCE: actual[SOURCE]})
    assert_close(actual[PITCH], expected[PITCH], "the pitch")
    assert_close(actual[SOURCE][:, :11], expected["own"][:, :11], "the magnitudes", slack=2e-2)
    assert_close(actual["waveform"], expected["waveform"], "the sound", slack=1e-3)
