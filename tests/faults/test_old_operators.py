"""Operators that ONNX has dropped or never had, and that ONNX Runtime runs."""

import numpy as np

from tests.support import Case, check_all, graph, refusal

EXPERIMENTAL = [
    "Affine<alpha = 1.5, beta = -2.0>(x)",
    "Crop<border = [1, 2, 0, 1]>(x)",
    "Crop<border = [2, 0, 1, 1], scale = [3, 2]>(x)",
    "DynamicSlice(x, starts, ends, axes)",
    "DynamicSlice(x, starts, ends)",
    "ImageScaler<scale = 0.5, bias = [1.0, 2.0, -3.0]>(x)",
    "MeanVarianceNormalization<across_channels = 0, normalize_variance = 1>(x)",
    "MeanVarianceNormalization<across_channels = 1, normalize_variance = 1>(x)",
    "MeanVarianceNormalization<across_channels = 0, normalize_variance = 0>(x)",
    "MeanVarianceNormalization<across_channels = 1, normalize_variance = 0>(x)",
    "MemcpyToHost(x)",
    "ParametricSoftplus<alpha = 0.5, beta = 3.0>(x)",
    "Scale<scale = -4.0>(x)",
    "ScaledTanh<alpha = 1.7, beta = 0.6>(x)",
    "ThresholdedRelu<alpha = 0.2>(x)",
]


def test_experimental_operators():
    def case(node):
        model = graph(f"(float[2,3,5,6] x) => (y) {{ y = {node} }}", 8, starts=[1, -2], ends=[9, -1], axes=[3, 2])
        return Case(node, model)

    check_all(map(case, EXPERIMENTAL))


def test_a_crop_outside_its_image_is_refused():
    model = graph("(float[1,1,4,4] x) => (y) { y = Crop<border = [2, 0, 0, 0], scale = [1, 3]>(x) }", 8)
    assert "cannot take 2 to 5 of 4" in refusal(model)


def test_distances():
    cases = [
        Case(
            metric + t,
            graph(f'({t}[5,19] a, {t}[7,19] b) => (y) {{ y = com.microsoft.CDist<metric = "{metric}">(a, b) }}'),
        )
        for metric in ("euclidean", "sqeuclidean")
        for t in ("float", "double")
    ]
    points = np.float32([[1000, 1000.5], [1000, 1000]])
    model = graph('(float[2,2] a) => (y) { y = com.microsoft.CDist<metric = "euclidean">(a, a) }')
    cases.append(Case("far from the origin", model, {"a": points}, {"y": np.float32([[0, 0.5], [0.5, 0]])}))
    check_all(cases)
