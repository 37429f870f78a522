"""Weights of every age, and where they come from."""

import numpy as np

from tests.caffe.nets import Net, caffemodel
from tests.caffe.tiny import PLAIN, WEIGHTS, code, write
from tests.support import assert_close, generate, random_array, refusal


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


def test_layers_of_one_name_take_its_weights_in_order(tmp_path):
    expected, text = code(write(tmp_path)), PLAIN.replace('name: "fc"', 'name: "conv"')
    weights = caffemodel({"conv": WEIGHTS["conv"]}) + caffemodel({"conv": WEIGHTS["fc"]})
    assert code(write(tmp_path, text, weights)) == expected
    text += 'layer { name: "conv" type: "TanH" bottom: "fc" top: "y" }'
    assert 'for only 2 layers named "conv"' in refusal(write(tmp_path, text, weights))
