"""The microcontroller example under qemu, with its own model and with the small ones that MODELS lists."""

import re
import shlex

import numpy as np
import onnx
import pytest

from tests.shipping.make import make_example
from tests.support import build, listed_models
from tests.support.compiler import succeed
from tests.tflite.litert import seeded_inputs

pytestmark = pytest.mark.wide

STRICT = "CFLAGS=-pedantic -Werror"
MOST_CODE = 24_000

# Frames to run, and the most workspace that each model may take.
SMALL_MODELS = {
    "mlperf_anomaly_qdq": (3, 17_000),
    "mlperf_kws_qdq": (3, 17_000),
    "mlperf_vww_qdq": (3, 17_000),
    "dtln_int8_lstm": (20, 17_000),
    "keyword_scrambled": (20, 17_000),
    "okay_nabu_int8": (200, 17_000),
}


def last_integer_tensor(path):
    return [node.output[0] for node in onnx.load(path).graph.node if node.op_type == "QuantizeLinear"][-1]


def test_the_digit_classifier(tmp_path):
    assert "class 3\n" in make_example("cortex_m4", tmp_path, STRICT)


@pytest.mark.parametrize(
    "model", [model for model in listed_models(suffixes=(".onnx", ".tflite")) if model.name in SMALL_MODELS], ids=str
)
def test_same_bits_as_on_the_host_in_little_memory(model, tmp_path):
    count, most_workspace = SMALL_MODELS[model.name]
    takes_bytes = model.path.suffix == ".tflite"
    frames = [seeded_inputs(model.path, seed) if takes_bytes else model.inputs(seed) for seed in range(count)]
    (tmp_path / "frames").write_bytes(b"".join(array.tobytes() for frame in frames for array in frame.values()))
    flags = [] if takes_bytes else ["--output", last_integer_tensor(model.path)]
    files = [f"MODEL={model.path}", f"INPUT={tmp_path / 'frames'}"]
    report = make_example("cortex_m4", tmp_path, STRICT, *files, f"FLAGS={shlex.join(flags)}")

    host = build(model.path, *flags)
    expected = np.concatenate([array.ravel() for frame in frames for array in host.run(frame).values()])
    np.testing.assert_array_equal(np.fromfile(tmp_path / "output.bin", expected.dtype), expected)

    sizes = {name: int(size) for name, size in re.findall(r"(\w+): +(\d+) bytes", report)}
    assert sizes["workspace"] <= most_workspace and sizes["code"] <= MOST_CODE
    if takes_bytes:
        assert not re.findall(rb"__aeabi_[fd]\w+", succeed(["arm-none-eabi-nm", tmp_path / "firmware.elf"]))
