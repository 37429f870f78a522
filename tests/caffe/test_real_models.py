"""The Caffe models in the folders that MODELS names, against OpenCV."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.caffe.nets import detections, opencv
from tests.support import assert_close, build, random_array


def real_models():
    folders = filter(None, os.environ.get("MODELS", "").split(":"))
    return [path for folder in folders for path in sorted(Path(folder).glob("*.prototxt"))]


def qr_code():
    """A picture with a QR code, and the code's corners."""
    picture = np.ones((384, 384), np.float32)
    symbol = cv2.QRCodeEncoder.create().encode("aotc")[2:-2, 2:-2] / 255
    picture[60:228, 150:318] = cv2.resize(symbol, (168, 168), interpolation=cv2.INTER_NEAREST)
    return picture[None, None], np.array([150, 60, 318, 228]) / 384


@pytest.mark.wide
@pytest.mark.parametrize("flags", [[], ["--no-rules"]], ids=str)
@pytest.mark.parametrize("path", real_models(), ids=lambda path: path.stem)
def test_real_models_agree_with_opencv(path, flags):
    picture, corners = qr_code()
    finds_codes = path.stem == "wechat_qr_detect"
    program = build(path, *flags)
    inputs = {"data": picture} if finds_codes else {each.name: random_array(each.shape) for each in program.info.inputs}
    actual = program.run(inputs)
    for name, expected in opencv(path, inputs, list(actual)).items():
        assert_close(actual[name], detections(expected) if finds_codes else expected, name)
    if finds_codes:
        best = actual["detection_output"][0, 0, 0]
        assert best[2] > 0.9
        np.testing.assert_allclose(best[3:], corners, atol=0.05)
