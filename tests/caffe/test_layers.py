"""Caffe's layers, against OpenCV; those that it lacks or reads in its own way, against NumPy."""

import numpy as np

from tests.caffe.nets import Net, opencv
from tests.support import assert_agree, assert_close, random_array

X = random_array([2, 8, 6, 10])
INPUTS = {
    "x": X,
    "z": random_array(X.shape, seed=1),
    "vector": random_array([2, 8]),
    "small": random_array([2, 8, 3, 4]),
    "regions": np.array([[0, 1, 2, 14, 9], [1, 0, 0, 19, 11], [1, 6, 3, 7, 4]]),
}

# The type, the bottoms, the settings, and the shapes of the weights.
IN_OPENCV = [
    ("Convolution", "x", "convolution_param { num_output: 6 kernel_size: 3 pad: 1 group: 2 }", [6, 4, 3, 3], [6]),
    ("Convolution", "x", "convolution_param { num_output: 3 kernel_h: 1 kernel_w: 3 stride_h: 2 stride_w: 1 pad_h: 0 "
     "pad_w: 2 dilation: 2 bias_term: false }", [3, 8, 1, 3]),
    ("Deconvolution", "x", "convolution_param { num_output: 4 kernel_size: 4 stride: 2 pad: 1 group: 2 }",
     [8, 2, 4, 4], [4]),
    ("InnerProduct", "x", "inner_product_param { num_output: 5 }", [5, 480], [5]),
    ("InnerProduct", "x", "inner_product_param { num_output: 5 axis: 2 bias_term: false }", [5, 60]),
    ("Pooling", "x", "pooling_param { kernel_size: 3 stride: 2 }"),
    ("Pooling", "x", "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }"),
    ("Pooling", "x", "pooling_param { pool: AVE kernel_size: 3 stride: 2 }"),
    ("Pooling", "x", "pooling_param { pool: 1 kernel_size: 2 stride: 3 pad: 1 }"),
    ("Pooling", "x", "pooling_param { kernel_size: 3 stride: 2 ceil_mode: false }"),
    ("Pooling", "x", "pooling_param { pool: AVE global_pooling: true }"),
    ("LRN", "x", "lrn_param { local_size: 3 alpha: 0.5 }"),
    ("LRN", "x", "lrn_param { local_size: 3 alpha: 0.5 beta: 0.6 norm_region: WITHIN_CHANNEL }"),
    ("BatchNorm", "x", "batch_norm_param { eps: 0.01 use_global_stats: true }", [8], [8], [1]),
    ("Scale", "x", "scale_param { bias_term: true }", [8], [8]),
    ("Scale", "x vector", "scale_param { axis: 0 }"),
    ("MVN", "x", "mvn_param { across_channels: true }"),
    ("MVN", "x", "mvn_param { normalize_variance: false }"),
    ("Normalize", "x", "norm_param { across_spatial: false channel_shared: false }", [8]),
    ("Normalize", "x", "norm_param { across_spatial: true }", [1]),
    ("ReLU", "x", "relu_param { negative_slope: 0.1 }"),
    ("PReLU", "x", "", [8]),
    ("PReLU", "x", "prelu_param { channel_shared: true }", [1]),
    *((kind, "x", "") for kind in ("ReLU6", "ELU", "Sigmoid", "TanH", "AbsVal", "BNLL", "Softmax", "Dropout")),
    ("Power", "x", "power_param { power: 1.5 scale: 2 shift: 3 }"),
    ("Exp", "x", "exp_param { base: 2 scale: 2 shift: 1 }"),
    ("Eltwise", "x z", "eltwise_param { coeff: 2 coeff: -1 }"),
    ("Eltwise", "x z", "eltwise_param { operation: PROD }"),
    ("Eltwise", "x z", "eltwise_param { operation: MAX }"),
    ("Concat", "x z", "concat_param { axis: -1 }"),
    ("Flatten", "x", "flatten_param { axis: 1 end_axis: 2 }"),
    ("Reshape", "x", "reshape_param { shape { dim: 0 dim: -1 dim: 2 } axis: 1 num_axes: 2 }"),
    ("Permute", "x", "permute_param { order: 0 order: 2 order: 3 order: 1 }"),
    ("Crop", "x small", "crop_param { offset: 1 offset: 2 }"),
    ("ShuffleChannel", "x", "shuffle_channel_param { group: 2 }"),
    ("Interp", "x", "interp_param { height: 9 width: 4 }"),
    ("PriorBox", "small x", "prior_box_param { min_size: 2 max_size: 5 aspect_ratio: 2 aspect_ratio: 3 flip: true "
     "clip: true variance: 0.1 variance: 0.1 variance: 0.2 variance: 0.2 }"),
    ("PriorBox", "small x", "prior_box_param { min_size: 2 min_size: 3 flip: false clip: false step: 2 offset: 0.25 "
     "aspect_ratio: 2 variance: 0.3 }"),
    ("ROIPooling", "x regions", "roi_pooling_param { pooled_h: 2 pooled_w: 3 spatial_scale: 0.5 }"),
    ("PSROIPooling", "x regions", "psroi_pooling_param { output_dim: 2 group_size: 2 spatial_scale: 0.5 }"),
]  # fmt: skip


def net_of(layers):
    net = Net()
    for name in sorted({name for layer in layers for name in layer[1].split()}):
        net.input(name, INPUTS[name])
    for number, (kind, bottoms, *rest) in enumerate(layers):
        net.add(kind, bottoms, f"y{number}", *rest)
    return net


def test_against_opencv(tmp_path):
    net = net_of(IN_OPENCV)
    actual = net.build(tmp_path).run(net.inputs)
    assert len(actual) == len(IN_OPENCV)
    for (name, found), layer in zip(actual.items(), IN_OPENCV):
        alone = net_of([layer])
        alone.weights = {"y0": net.weights[name]}
        assert_close(found, opencv(alone.write(tmp_path), alone.inputs, ["y0"])["y0"], str(layer))


def reorg(x, stride):
    """Darknet's loop."""
    _, channels, height, width = x.shape
    depth, y = channels // stride**2, np.empty_like(x)
    for k, j, i in np.ndindex(channels, height, width):
        row, column = j * stride + k // depth // stride, i * stride + k // depth % stride
        y[:, k, j, i] = x.reshape(len(x), -1)[:, column + width * stride * (row + height * stride * (k % depth))]
    return y.reshape(len(x), -1, height // stride, width // stride)


def test_against_numpy(tmp_path):
    rows, quarters = X.reshape(2, -1), X.reshape(2, 8, 2, 3, 2, 5).max((3, 5))
    best = np.argsort(-rows)[:, :2]
    wide = np.full((2, 8, 4, 6), np.finfo(np.float32).min)
    wide[..., :3, :5] = X[..., ::2, ::2]
    zoomed = np.apply_along_axis(lambda line: np.interp(np.arange(19) / 2, range(10), line), 3, X)
    zoomed = np.apply_along_axis(lambda line: np.interp(np.arange(11) / 2, range(6), line), 2, zoomed)
    cases = [
        (("Reorg", "x", "reorg_param { stride: 2 }"), lambda: reorg(X, 2)),
        (("Pooling", "x", "pooling_param { kernel_size: 1 stride: 2 }"), lambda: wide),
        (("Pooling", "x", "pooling_param { kernel_size: 11 stride: 6 }"), lambda: X.max((2, 3), keepdims=True)),
        (("Permute", "x", "permute_param { order: 0 order: 2 }"), lambda: X.swapaxes(1, 2)),
        (("SPP", "x", "spp_param { pyramid_height: 2 }"), lambda: np.hstack([X.max((2, 3)), quarters.reshape(2, -1)])),
        (("Interp", "x", "interp_param { zoom_factor: 2 }"), lambda: zoomed),
        (("Upsample", "x", "upsample_param { scale: 2 }"), lambda: X.repeat(2, 2).repeat(2, 3)),
        (("Tile", "x", "tile_param { axis: 2 tiles: 2 }"), lambda: np.tile(X, (1, 1, 2, 1))),
        (("Bias", "x", "bias_param { axis: 2 num_axes: -1 }", [6, 10]), lambda bias: X + bias),
        (("Axpy", "vector x x", ""), lambda: INPUTS["vector"][..., None, None] * X + X),
        (("Log", "x", "log_param { base: 10 shift: 2 }"), lambda: np.log10(X + 2)),
        (("Threshold", "x", "threshold_param { threshold: 0.5 }"), lambda: X > 0.5),
        (("Clip", "x", "clip_param { min: 0 max: .5 }"), lambda: X.clip(0, 0.5)),
        (("Swish", "x", "swish_param { beta: 2 }"), lambda: X / (1 + np.exp(-2 * X))),
        (("Reduction", "x", "reduction_param { operation: ASUM axis: 1 coeff: 2 }"), lambda: 2 * abs(rows).sum(1)),
        (("ArgMax", "x", "argmax_param { axis: 1 }"), lambda: X.argmax(1, keepdims=True)),
        (
            ("ArgMax", "x", "argmax_param { top_k: 2 out_max_val: true }"),
            lambda: np.stack([best, np.take_along_axis(rows, best, 1)], 1)[..., None],
        ),
        (
            ("InnerProduct", "x", "inner_product_param { num_output: 3 transpose: true }", [480, 3], [3]),
            lambda weights, bias: rows @ weights + bias,
        ),
        (
            ("Embed", "regions", "embed_param { input_dim: 20 num_output: 2 bias_term: false }", [20, 2]),
            lambda table: table[INPUTS["regions"]],
        ),
    ]
    net = net_of([layer for layer, _ in cases])
    expected = {f"y{i}": rule(*net.weights[f"y{i}"]) for i, (_, rule) in enumerate(cases)}
    net.add("Slice", "x", "a b c", "slice_param { slice_point: 1 slice_point: 5 }")
    net.add("Split", "b", "d e")
    net.add("Silence", "c e", "")
    expected |= {"a": X[:, :1], "d": X[:, 1:5]}
    assert_agree(net.build(tmp_path).run(net.inputs), {name: y.astype(np.float32) for name, y in expected.items()})
