"""Prototxts as people type them, and the choice of the layers that run."""

import pytest

from tests.caffe.nets import caffemodel, opencv
from tests.caffe.tiny import PLAIN, WEIGHTS, code, write
from tests.support import assert_close, build, generate, random_array, refusal

OLD = """input: 'data' input_dim: 1 input_dim: 2 input_dim: 4 input_dim: 4
layers { name: 'conv' type: CONVOLUTION bottom: 'data' top: 'conv' blobs_lr: 1 weight_decay: 0
  convolution_param { num_output: 3 kernel_size: 3 pad: 1 weight_filler { type: 'gaussian' std: 0.01 } } }
layers { name: 'relu' type: RELU bottom: 'conv' top: 'conv' relu_param { negative_slope: 0.5 } }
layers { name: 'fc' type: INNER_PRODUCT bottom: 'conv' top: 'fc' inner_product_param { num_output: 2 } }
layers { name: 'loss' type: SOFTMAX_LOSS bottom: 'fc' bottom: 'label' top: 'loss' include { phase: TRAIN } }
"""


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


def test_a_blob_that_is_overwritten_in_place_names_its_last_value(tmp_path):
    path, inputs = write(tmp_path), {"data": random_array([2, 2, 5, 7])}
    program = build(path, "--output", "conv", "--shape", "data=1..2,2,3..8,3..8")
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


def test_a_loss_that_is_defined_in_lua_stays(tmp_path):
    rules = tmp_path / "mine.lua"
    rules.write_text('operator "caffe.MyLoss" { inputs = "x", expand = function(n) return Abs { n.x } end }')
    text = PLAIN + 'layer { type: "MyLoss" bottom: "fc" top: "y" }'
    assert code(write(tmp_path, text), "--rules", rules) == code(write(tmp_path, text.replace("MyLoss", "AbsVal")))
