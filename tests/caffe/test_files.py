"""Prototxts as people type them, weights of every age, and damaged files."""

import random
import re

import numpy as np
import pytest

from tests.caffe.nets import Net, caffemodel, opencv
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


def write(folder, text=PLAIN, weights=None, name="tiny.caffemodel", encoding="utf-8"):
    (folder / name).write_bytes(weights or caffemodel(WEIGHTS))
    (folder / "tiny.prototxt").write_bytes(text.encode(encoding))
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
        "default_forward_type: FLOAT16 " + PLAIN.replace('top: "fc"', 'top: "fc" forward_math: FLOAT engine: "MKL"'),
        OLD,
    ]:
        assert code(write(tmp_path, text)) == expected, text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16(encoding, tmp_path):
    expected, name = code(write(tmp_path)), "\u00e9\u5c42\U0001f600"
    text = "\ufeff" + PLAIN.replace('name: "fc"', f'name: "{name}"').replace("\n", "\r\n")
    path = write(tmp_path, text, caffemodel({"conv": WEIGHTS["conv"], name: WEIGHTS["fc"]}), encoding=encoding)
    assert code(path) == expected
    path.write_bytes(path.read_bytes()[:-1])
    assert "ends within a character" in refusal(path)


def test_stages_choose_layers(tmp_path):
    expected = code(write(tmp_path))
    extra = 'layer { type: "TanH" bottom: "fc" top: "fc" include { not_stage: "deploy" } }'
    staged = PLAIN.replace('top: "fc"', 'top: "fc" include { stage: "deploy" }') + extra
    assert code(write(tmp_path, 'state { stage: "deploy" }' + staged)) == expected


def for_training(data):
    """PLAIN with a data layer in place of its Input, and a loss and an accuracy at its end."""
    measures = """layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }
        layer { name: "hits" type: "Accuracy" bottom: "fc" bottom: "label" top: "hits" accuracy_param { top_k: 5 } }"""
    return PLAIN.replace(PLAIN.splitlines()[1], f'layer {{ name: "feed" top: "data" top: "label" {data} }}') + measures


def test_data_layers_become_inputs_and_losses_go(tmp_path):
    expected = code(write(tmp_path))
    for data in [
        'type: "MemoryData" memory_data_param { batch_size: 1 channels: 2 height: 4 width: 4 }',
        'type: "DummyData" dummy_data_param { shape { dim: [1, 2, 4, 4] } shape { dim: 1 } }',
    ]:
        assert code(write(tmp_path, for_training(data))) == expected
    path = write(tmp_path, for_training('type: "Data" data_param { source: "db" } transform_param { scale: 0.5 }'))
    assert "--shape data=" in refusal(path)
    assert code(path, "--shape", "data=1,2,4,4") == expected
    notes = generate(path, "--shape", "data=1,2,4,4").stderr
    assert "must apply its transform_param" in notes
    assert 'leaving out layer "loss"' in notes


def test_layers_after_the_chosen_outputs_are_not_read(tmp_path):
    expected = code(write(tmp_path))
    rest = """input: "box" layer { name: "untrained" type: "Scale" bottom: "fc" top: "y" }
        layer { type: "ReLU" bottom: "box" top: "z" relu_param { unheard_of: 1 } }"""
    path = write(tmp_path, PLAIN + rest)
    assert "stop before the layer with --output" in refusal(path)
    assert code(path, "--output", "fc") == expected
    assert 'did you mean "conv"' in refusal(write(tmp_path), "--output", "comv", status=2)


def test_weights_that_the_file_lacks_may_be_shared_written_or_filled(tmp_path):
    net, x = Net(), random_array([1, 2])
    shared = 'param { name: "w" } param { name: "b" } inner_product_param { num_output: 2 }'
    net.input("x", x)
    net.add("InnerProduct", "x", "first", shared, [2, 2], [2])
    net.add("InnerProduct", "first", "second", shared)
    net.add("Bias", "second", "written", "blobs { shape { dim: 2 } data: [1, -3] }")
    net.add("Scale", "written", "y", "scale_param { filler { type: 'constant' value: 2.5 } }")
    weights, bias = net.weights["first"]
    expected = ((x @ weights.T + bias) @ weights.T + bias + np.float32([1, -3])) * 2.5
    assert_close(net.build(tmp_path).run(net.inputs)["y"], expected)
    assert 'no weights for layer "y"' in generate(net.write(tmp_path)).stderr
    net.text = net.text.replace("[1, -3]", "1")
    assert "the blob on line 4 holds 1 numbers" in refusal(net.write(tmp_path))


def test_half_precision_weights(tmp_path):
    halves = {name: [array.astype(np.float16) for array in arrays] for name, arrays in WEIGHTS.items()}
    widened = {name: [array.astype(np.float32) for array in arrays] for name, arrays in halves.items()}
    assert code(write(tmp_path, weights=caffemodel(halves))) == code(write(tmp_path, weights=caffemodel(widened)))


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
        ('top: "fc"', "", "line 8, column 1: this layer has no top"),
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
