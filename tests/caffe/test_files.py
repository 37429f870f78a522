"""Prototxts as people type them, weights of every age, damaged files, and real models."""

import os
import random
import re
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.caffe.nets import caffemodel, detections, opencv
from tests.caffe.test_detection import ssd_net, yolo_net
from tests.caffe.test_layers import IN_OPENCV, net_of
from tests.end_to_end.test_robustness import fault_with
from tests.support import NATIVE, assert_close, build, generate, random_array, refusal

PLAIN = """name: "tiny"
layer { name: "data" type: "Input" top: "data" input_param { shape { dim: 1 dim: 2 dim: 4 dim: 4 } } }
layer {
  name: "conv" type: "Convolution" bottom: "data" top: "conv"
  convolution_param { num_output: 3 kernel_size: 3 pad: 1 }
}
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" relu_param { negative_slope: 0.5 } }
layer { name: "fc" type: "InnerProduct" bottom: "conv" top: "fc" inner_product_param { num_output: 2 } }
"""
OLD = """input: 'data' input_dim: 1 input_dim: 2 input_dim: 4 input_dim: 4
layers { name: 'conv' type: CONVOLUTION bottom: 'data' top: 'conv' blobs_lr: 1 weight_decay: 0
  convolution_param { num_output: 3 kernel_size: 3 pad: 1 weight_filler { type: 'gaussian' std: 0.01 } } }
layers { name: 'relu' type: RELU bottom: 'conv' top: 'conv' relu_param { negative_slope: 0.5 } }
layers { name: 'fc' type: INNER_PRODUCT bottom: 'conv' top: 'fc' inner_product_param { num_output: 2 } }
layers { name: 'loss' type: SOFTMAX_LOSS bottom: 'fc' bottom: 'label' top: 'loss' include { phase: TRAIN } }
"""
WEIGHTS = {"conv": [random_array([3, 2, 3, 3]), random_array([3])], "fc": [random_array([2, 48]), random_array([2])]}


def write(folder, text=PLAIN, weights=None, name="tiny.caffemodel"):
    (folder / name).write_bytes(weights or caffemodel(WEIGHTS))
    (folder / "tiny.prototxt").write_bytes(text.encode())
    return folder / "tiny.prototxt"


def code(path, *flags):
    """The generated code, without what names the source."""
    source = generate(path, "--target", "portable", *flags).source
    return re.sub(r'(?s:/\*.*?\*/)|"[0-9a-f]{16}"|"[^"\n]* -> float32[^"\n]*"', "", source)


def test_spellings_give_the_same_code(tmp_path):
    expected = code(write(tmp_path))
    for text in [
        "\ufeff# r\u00e9seau {\r\n" + PLAIN.replace("\n", " # it's {\r\n"),
        "#\r" + PLAIN.replace("\n", "\r").replace('"', "'"),
        PLAIN.replace(" {", ": <").replace("}", ">;"),
        PLAIN.replace("dim: 1 dim: 2 dim: 4 dim: 4", "dim: [1, 0x2, 04], dim:4").replace("0.5", "5e-1f"),
        PLAIN.replace('name: "conv"', "name: 'c' \"\\x6f\\156v\"").replace("pad: 1", "pad_h: 1 pad_w: 1 engine: CUDNN"),
        OLD,
    ]:
        assert code(write(tmp_path, text)) == expected, text


def test_weights_of_every_age_give_the_same_code(tmp_path):
    expected = code(write(tmp_path))
    doubles = {name: [array.astype(np.float64) for array in arrays] for name, arrays in WEIGHTS.items()}
    for weights in (caffemodel(WEIGHTS, 0), caffemodel(WEIGHTS, 1), caffemodel(doubles)):
        assert code(write(tmp_path, weights=weights)) == expected


def test_finding_the_weights(tmp_path):
    path = write(tmp_path, name="iter_1.caffemodel")
    assert "iter_1.caffemodel" in generate(path).stderr
    write(tmp_path, name="iter_2.caffemodel")
    assert "several .caffemodel files" in refusal(path)
    generate(path, "--model-weights", tmp_path / "iter_2.caffemodel")
    assert "give aotc the deploy prototxt" in refusal(tmp_path / "iter_2.caffemodel")
    (tmp_path / "tiny.caffemodel").write_bytes(caffemodel(WEIGHTS)[:-9])
    assert "tiny.caffemodel is truncated" in refusal(path)


def test_a_blob_that_is_overwritten_in_place_names_its_last_value(tmp_path):
    path, inputs = write(tmp_path), {"data": random_array([2, 2, 5, 7])}
    program = build(path, "--output", "conv", "--shape", "data=1..2,2,3..8,3..8", toolchain=NATIVE.but("-O0"))
    write(tmp_path, PLAIN.partition('layer { name: "fc"')[0])
    assert_close(program.run(inputs)["conv"], opencv(path, inputs, ["relu"])["relu"])


@pytest.mark.parametrize(
    "right, wrong, words",
    [
        ("kernel_size", "kernel_sise", 'line 5, column 37: Convolution has no field "kernel_sise"'),
        ("kernel_size", "kernel_sise", "kernel_size"),
        ("pad: 1", "pad: 1.5", 'line 5, column 52: "pad" must be a whole number'),
        ("pad: 1", "pad 1", "line 5, column 56: expected ':' or '{'"),
        ("pad: 1", "num_output: 4", "already given on line 5"),
        ("pad: 1 }", "pad: 1", 'line 3, column 1: "layer" has no closing }'),
        ("num_output: 3", "", 'line 3, column 1: layer "conv" (Convolution) needs "num_output"'),
        ("num_output: 3", "num_output: 4", "needs weights of the shape"),
        ('"tiny"', '"tiny', "line 1, column 7: this string has no closing"),
        ('"tiny"', "\u201ctiny\u201d", "curly quote"),
        ('bottom: "data"', 'bottom: "dat"', 'line 4, column 36: no input or earlier layer gives "dat"'),
        ('name: "fc"', 'name: "fc1"', "tiny.caffemodel has no weights under that name"),
        ('"Input"', '"Data"', "give aotc the deploy prototxt"),
        ('"ReLU"', '"Rectify"', "caffe.Rectify"),
    ],
)
def test_a_mistake_is_placed_and_explained(right, wrong, words, tmp_path):
    assert words in refusal(write(tmp_path, PLAIN.replace(right, wrong)))


def test_a_layer_can_be_defined_in_lua(tmp_path):
    rules = tmp_path / "mine.lua"
    rules.write_text("""operator "caffe.Rectify" { inputs = "x", attributes = { negative_slope = 0.0 },
        expand = function(n) return LeakyRelu { n.x, alpha = n.negative_slope } end }""")
    assert code(write(tmp_path)) == code(write(tmp_path, PLAIN.replace("ReLU", "Rectify")), "--rules", rules)


def damaged(chance):
    """The text and weights of a small network, with one of them damaged."""
    ssd, settings = ssd_net("keep_top_k: 9 nms_param { top_k: 20 }")
    ssd.add("DetectionOutput", "offsets scores priors", "y", settings)
    net = chance.choice([ssd, yolo_net(), *(net_of(chance.sample(IN_OPENCV, 3)) for _ in range(6))])
    files = [bytearray(net.text.encode()), bytearray(caffemodel(net.weights, chance.randrange(3)))]
    victim, kind = chance.choice(files), chance.randrange(4)
    if kind == 0:
        del victim[chance.randrange(len(victim)) :]
    elif kind == 1:
        victim[chance.randrange(min(len(victim), 900))] = chance.randrange(256)
    else:
        number = chance.choice(list(re.finditer(rb"(?<=: )[\d.]+", files[0]))[-12:])
        files[0][slice(*number.span())] = b"%d" % chance.choice([0, 1, -1, 2, 7, 65536, 2**31 - 1, -(2**31)])
    return files


@pytest.mark.parametrize("first", [0, *(pytest.param(at, marks=pytest.mark.wide) for at in range(30, 300, 30))])
def test_damaged_files_end_in_a_message_or_in_valid_code(first, tmp_path):
    for seed in range(first, first + 30):
        text, weights = damaged(random.Random(seed))
        (tmp_path / "model.caffemodel").write_bytes(weights)
        assert not fault_with(text, tmp_path), seed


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
