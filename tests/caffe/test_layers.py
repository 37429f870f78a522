"""Caffe's layers, against OpenCV; those that it lacks or reads in its own way, against NumPy."""

import numpy as np
import pytest

from tests.caffe.nets import Net, opencv
from tests.support import assert_agree, assert_close, random_array, refusal

X = random_array([2, 8, 6, 10])
INPUTS = {
    "x": X,
    "z": random_array(X.shape, seed=1),
    "vector": random_array([2, 8]),
    "gains": random_array([2, 8, 1, 1]),
    "order": np.array([1, 1, 0]),
    "clip": random_array([1, 2, 3, 5, 4]),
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
    ("Crop", "x small", ""),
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


def check_cases(cases, folder):
    """Each case is a layer, and a function from its weights to its answer."""
    net = net_of([layer for layer, _ in cases])
    expected = {f"y{i}": rule(*net.weights[f"y{i}"]).astype(np.float32) for i, (_, rule) in enumerate(cases)}
    assert_agree(net.build(folder).run(net.inputs), expected)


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
    check_cases(cases, tmp_path)


def test_layers_with_several_tops_or_none(tmp_path):
    net = Net()
    net.input("x", X)
    net.add("Slice", "x", "a b c", "slice_param { slice_point: 1 slice_point: 5 }")
    net.add("Split", "b", "d e")
    net.add("Silence", "c e", "")
    assert_agree(net.build(tmp_path).run(net.inputs), {"a": X[:, :1], "d": X[:, 1:5]})


def channelwise(*blobs):
    return [blob.reshape(-1, 1, 1) for blob in blobs]


def normalised(scale, shift, mean=0, variance=1):
    scale, shift, mean, variance = channelwise(scale, shift, np.asarray(mean), np.asarray(variance))
    return (X - mean) / np.sqrt(variance) * scale + shift


def test_normalisations_of_forks(tmp_path):
    blob = [1, 8, 1, 1]
    check_cases(
        [
            (("BN", "x", "bn_param { bn_mode: INFERENCE }", blob, blob), normalised),
            (("BN", "x", "", blob, blob), lambda *own: normalised(*own, X.mean((0, 2, 3)), X.var((0, 2, 3)))),
            (
                ("BN", "x", "bn_param { frozen: true momentum: 0.95 eps: 0.1 }", blob, blob, blob, blob),
                lambda scale, shift, mean, variance: normalised(scale, shift, mean, variance + 0.1),
            ),
            (
                ("BatchNorm", "x", "batch_norm_param { scale_bias: true eps: 0.1 }", [8], [8], [1], [8], [8]),
                lambda mean, variance, _, scale, shift: normalised(scale, shift, mean, variance + 0.1),
            ),
        ],
        tmp_path,
    )


def windows(x, *kernel):
    return np.lib.stride_tricks.sliding_window_view(x, kernel, tuple(range(2, x.ndim)))


def test_windows_of_forks(tmp_path):
    clip, cube = INPUTS["clip"], "kernel_shape { dim: 1 dim: 2 dim: 2 } stride_shape { dim: 1 dim: 2 dim: 2 }"
    cubes, plain = windows(clip, 1, 2, 2)[:, :, :, ::2, ::2], "bias_term: false num_output: 8"
    check_cases(
        [
            (
                ("ConvolutionDepthwise", "x", f"convolution_param {{ {plain} kernel_size: 3 }}", [8, 1, 3, 3]),
                lambda weights: np.einsum("nchwij,cij->nchw", windows(X, 3, 3), weights[:, 0]),
            ),
            (
                ("Convolution", "x", f"convolution_param {{ {plain} kernel_size: 2 hole: 2 }}", [8, 8, 2, 2]),
                lambda weights: np.einsum("nchwij,ocij->nohw", windows(X, 3, 3)[..., ::2, ::2], weights),
            ),
            (
                ("NdConvolution", "clip", f"convolution_param {{ {plain} {cube} }}", [8, 2, 1, 2, 2]),
                lambda weights: np.einsum("ncdhwijk,ocijk->nodhw", cubes, weights),
            ),
            (("NdPooling", "clip", f"pooling_param {{ {cube} }}"), lambda: cubes.max((5, 6, 7))),
            (
                ("Im2col", "x", "convolution_param { kernel_h: 2 kernel_w: 3 }"),
                lambda: windows(X, 2, 3).transpose(0, 1, 4, 5, 2, 3).reshape(2, 48, 5, 8),
            ),
        ],
        tmp_path,
    )


def test_moves_and_trailing_ones(tmp_path):
    vector, gains = INPUTS["vector"], INPUTS["gains"]
    check_cases(
        [
            (("Transpose", "x", "transpose_param { dim: [3, 2, 0, 1] }"), lambda: X.transpose(3, 2, 0, 1)),
            (("Reverse", "x", "reverse_param { axis: 2 }"), lambda: X[:, :, ::-1]),
            (("BatchReindex", "x order", ""), lambda: X[[1, 1, 0]]),
            (("Parameter", "", "parameter_param { shape { dim: 2 dim: 3 } }", [2, 3]), lambda weights: weights),
            (("Eltwise", "gains vector", ""), lambda: gains + vector[..., None, None]),
            (("Scale", "x gains", "scale_param { axis: 0 }"), lambda: X * gains),
            (
                ("MVN", "vector", "mvn_param { across_channels: true normalize_variance: false }"),
                lambda: (vector - vector.mean(1, keepdims=True))[..., None, None],
            ),
        ],
        tmp_path,
    )


@pytest.mark.parametrize(
    "layer, words",
    [
        (("Eltwise", "x vector", ""), "differ"),
        (("Interp", "x", "interp_param { zoom_factor: 2 height: 3 width: 3 }"), "both a factor and a size"),
        (("Dropout", "x", "dropout_param { sample_weights_test: true }"), "set sample_weights_test to false"),
        (("Upsample", "x", "upsample_param { upsample_h: 11 upsample_w: 19 }"), "need a Pooling layer's mask"),
        (("BN", "x", "", [8], [8], [8]), "two blobs or four"),
        (("BatchNorm", "x", "batch_norm_param { scale_bias: true }", [8], [8], [1]), "five with scale_bias"),
    ],
)
def test_refusals(layer, words, tmp_path):
    assert words in refusal(net_of([layer]).write(tmp_path))


def test_upsample_undoes_pooling_by_its_mask(tmp_path):
    net, x = Net(), random_array([2, 3, 5, 7], np.int32, 1, 4)
    net.input("x", x)
    net.add("Pooling", "x", "y mask", "pooling_param { kernel_size: 2 stride: 2 }")
    net.add("Upsample", "y mask", "sized", "upsample_param { scale: 2 upsample_h: 5 upsample_w: 7 }")
    net.add("Upsample", "y mask", "trimmed", "upsample_param { scale: 2 pad_out_h: true pad_out_w: true }")
    mask, back = np.zeros((2, 3, 3, 4), np.float32), np.zeros(x.shape, np.float32)
    for image, channel, row, column in np.ndindex(mask.shape):
        block = x[image, channel, 2 * row : 2 * row + 2, 2 * column : 2 * column + 2]
        down, across = np.add(np.unravel_index(block.argmax(), block.shape), (2 * row, 2 * column))
        mask[image, channel, row, column], back[image, channel, down, across] = 7 * down + across, block.max()
    program = net.build(tmp_path, "--output", "mask", "--output", "sized", "--output", "trimmed")
    assert_agree(program.run(net.inputs), {"mask": mask, "sized": back, "trimmed": back})


def test_a_crop_that_forks_would_line_up_needs_its_offset(tmp_path):
    net, single = net_of([("TanH", "x", "")]), "num_output: 1 bias_term: false"
    net.add("Convolution", "y0", "wide", f"convolution_param {{ {single} kernel_size: 3 pad: 3 }}", [1, 8, 3, 3])
    net.add("Pooling", "wide", "half", "pooling_param { kernel_size: 2 stride: 2 }")
    net.add("Deconvolution", "half", "up", f"convolution_param {{ {single} kernel_size: 4 stride: 2 }}", [1, 1, 4, 4])
    net.add("Crop", "up x", "y", "SETTINGS")
    text, net.text = net.text, net.text.replace("SETTINGS", "")
    assert "crop_param { offset: [3, 3] }" in refusal(net.write(tmp_path))
    net.text = text.replace("SETTINGS", "crop_param { offset: [3, 3] }")
    found = net.build(tmp_path, "--output", "up", "--output", "y").run(net.inputs)
    assert_close(found["y"], found["up"][..., 3:9, 3:13])
