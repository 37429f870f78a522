"""What the small models in MODELS may take on a microcontroller. qemu's counts are exact, so none of this is timed."""

import pytest

from bench.mcu import firmware
from tests.support import build, generate, listed_models
from tests.tflite.litert import seeded_inputs

pytestmark = pytest.mark.wide

MOST_WORKSPACE = {
    "mlperf_kws_int8": 7 << 10,
    "mlperf_vww_int8": 18 << 10,
    "mlperf_resnet_int8": 16 << 10,
    "mlperf_anomaly_int8": 1 << 10,
    "mcunet_vww": 40 << 10,
}


def models(*names):
    return pytest.mark.parametrize(
        "model", [m for m in listed_models(suffixes=(".tflite",)) if m.name in names], ids=str
    )


@models(*MOST_WORKSPACE)
@pytest.mark.parametrize("target", ["any", "cortex-m4", "cortex-m55"])
def test_the_workspace_is_small(model, target):
    generated = generate(model.path, "--optimize", "size", "--target", target)
    assert generated.workspace_bytes <= MOST_WORKSPACE[model.name]


@models("mlperf_vww_int8")
@pytest.mark.parametrize(("core", "most_instructions"), [("m4", 10_000_000), ("m55", 3_100_000)])
def test_person_detection_in_32_kb_of_ram(model, core, most_instructions):
    inputs = seeded_inputs(model.path)
    ((name, picture),), (expected,) = inputs.items(), build(model.path, "--target", "portable").run(inputs).values()
    generated = generate(model.path, "--optimize", "size", "--target", firmware.CORES[core].target, "--rows", name)
    got = firmware.run(generated, firmware.CORES[core], picture.tobytes(), expected.nbytes, "-O2", ram=32 << 10)
    assert got.output == expected.tobytes() and not got.has_float_routines
    assert got.instructions <= most_instructions and got.code <= 24_000
