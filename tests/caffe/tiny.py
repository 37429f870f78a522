"""One small network, to write in many ways that must all give the same code."""

import re

from tests.caffe.nets import caffemodel
from tests.support import generate, random_array

PLAIN = """name: "tiny"
layer { name: "data" type: "Input" top: "data" input_param { shape { dim: 1 dim: 2 dim: 4 dim: 4 } } }
layer {
  name: "conv" type: "Convolution" bottom: "data" top: "conv"
  convolution_param { num_output: 3 kernel_size: 3 pad: 1 }
}
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" relu_param { negative_slope: 0.5 } }
layer { name: "fc" type: "InnerProduct" bottom: "conv" top: "fc" inner_product_param { num_output: 2 } }
"""
WEIGHTS = {"conv": [random_array([3, 2, 3, 3]), random_array([3])], "fc": [random_array([2, 48]), random_array([2])]}


def write(folder, text=PLAIN, weights=None, name="tiny.caffemodel", encoding="utf-8"):
    (folder / name).write_bytes(weights or caffemodel(WEIGHTS))
    (folder / "tiny.prototxt").write_bytes(text.encode(encoding))
    return folder / "tiny.prototxt"


def code(path, *flags):
    """The generated code, without what names the source."""
    source = generate(path, "--target", "portable", *flags).source
    source = re.sub(r'"\n +"', "", source)  # a long string is broken into several
    names = r'(?s:/\*.*?\*/)|FINGERPRINT != \w+|"[0-9a-f]{16}"|"[^"\n]* -> float32[^"\n]*"'
    return re.sub(names, "", source).split()
