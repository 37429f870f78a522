"""The library operators, at the sizes, types and bad values that ONNX's own tests leave out."""

import itertools

import numpy as np
import pytest

from tests.support import (
    ERROR_INDEX,
    ERROR_VALUE,
    NATIVE,
    SANITIZED,
    Case,
    build,
    check,
    check_all,
    graph,
    random_array,
    random_inputs,
    reference,
)


def single(inputs, outputs, body, given=None, expected=None, opset=21, **weights):
    model = graph(f"({inputs}) => ({outputs}) {{ {outputs} = {body} }}", opset, **weights)
    return Case(f"{body} on {inputs}", model, given or {}, expected or {})


def pairs(numbers):
    return np.stack([numbers.real, numbers.imag], -1)


def fourier_cases():
    for length, given in [(1, 1), (2, 2), (6, 4), (15, 15), (64, 70), (77, 77), (400, 400), (131, 131), (262, 200)]:
        real = random_array([2, given, 1], np.float64)
        both = random_array([2, given, 2], np.float64)
        numbers = both[..., 0] + 1j * both[..., 1]
        for x, attributes, y in [
            (real, "onesided=1", pairs(np.fft.rfft(real[..., 0], length))),
            (real, "inverse=1", pairs(np.fft.ifft(real[..., 0], length))),
            (both, "inverse=0", pairs(np.fft.fft(numbers, length))),
            (both, "inverse=1, onesided=1", np.fft.irfft(numbers, length)[..., None]),
        ]:
            yield single(f"double{list(x.shape)} x", "y", f"DFT<{attributes}>(x, n)", {"x": x}, {"y": y}, n=length)


def indexing_cases():
    """Wide enough for the loops over blocks of floats, with a remainder."""
    x, updates = "float[5,6,19] x", random_array([7, 6, 19])
    for way in ("none", "add", "mul", "max", "min"):
        rows = np.int64([4, -5, 2] if way == "none" else [4, -5, 2, 0, 2, -1, 2])
        yield single(x, "y", f'ScatterND<reduction="{way}">(x, i, u)', i=rows[:, None], u=updates[: len(rows)])
        for axis, length in enumerate((5, 6, 19)):
            places = np.argsort(random_array([4, 5, 11], seed=axis), axis) - length // 2
            places = places if way == "none" else places // 2
            body = f'ScatterElements<axis={axis}, reduction="{way}">(x, i, u)'
            yield single(x, "y", body, i=places, u=updates[:4, :5, :11])
            if way == "add":
                yield single(x, "y", f"GatherElements<axis={axis}>(x, i)", i=places)
    ties = {"x": random_array([5, 6, 19], np.int8, -2, 2).astype(np.float32)}
    for axis, flag in itertools.product(range(3), (0, 1)):
        yield single(x, "y", f"CumSum<reverse={flag}>(x, axis)", axis=axis)
        yield single(x, "y", f"{('ArgMax', 'ArgMin')[flag]}<axis={axis}>(x)", ties)
    holes = ties["x"].copy()
    holes[2, 3, 9] = np.nan
    yield single(x, "y", "ArgMax<axis=1, keepdims=0>(x)", {"x": holes}, {"y": np.argmax(holes, 1)})


def sampling_cases():
    modes = itertools.product(["nearest", "linear", "cubic"], ["zeros", "border", "reflection"], [0, 1])
    for mode, padding, corners in modes:
        body = f'GridSample<mode="{mode}", padding_mode="{padding}", align_corners={corners}>(x, grid)'
        grid = random_array([2, 5, 7, 2], low=-4, high=4) ** 3 / 16
        yield single("float[2,3,4,5] x, float[2,5,7,2] grid", "y", body, {"grid": grid})
        yield single("float[2,11,4,5] x, float[2,5,7,2] grid", "y", body, {"grid": grid})
    yield single("float[2,9,3,4,5] x, float[2,2,5,3,3] grid", "y", "GridSample(x, grid)")
    regions = np.array([[0, 1, 2, 9, 7], [1, -3, -2, 30, 5], [1, 4.5, 4, 4.6, 4], [0, 40, 40, 50, 50]], np.float32)
    image = "float[2,11,8,9] x"
    yield single(image, "y", "MaxRoiPool<pooled_shape=[2,3], spatial_scale=0.7>(x, r)", r=regions)
    for mode, shift, ratio in itertools.product(["avg", "max"], ["half_pixel", "output_half_pixel"], [0, 2]):
        attributes = f'mode="{mode}", coordinate_transformation_mode="{shift}", sampling_ratio={ratio}'
        body = f"RoiAlign<{attributes}, output_height=2, output_width=3, spatial_scale=0.7>(x, r, i)"
        yield single(image, "y", body, r=regions[:, 1:], i=[0, 1, 1, 0])


def ranking_cases():
    for name, dtype in [("float", np.float32), ("double", np.float64), ("int64", np.int64), ("int8", np.int8)]:
        ties = {"x": random_array([3, 40, 2], np.int8, -4, 4).astype(dtype)}
        x = f"{name}[3,40,2] x"
        yield single(x, "a, b, c, d", "Unique<sorted=0>(x)", ties)
        yield single(x, "a, b, c, d", "Unique<axis=1>(x)", {"x": (ties["x"] > 0).astype(dtype)})
        if dtype != np.int8:
            yield single(x, "v, i", "TopK<axis=1, largest=0>(x, k)", ties, k=[7])
            yield single(x, "i", "ArgMax<axis=1, select_last_index=1>(x)", ties)
    yield single("bool[3,4,5] x", "y", "NonZero(x)")
    yield single("float[2,0] x", "y", "NonZero(x)")
    for centred in (0, 1):
        boxes = {"boxes": random_array([2, 200, 4], low=0, high=9)}
        body = f"NonMaxSuppression<center_point_box={centred}>(boxes, scores, most, overlap, least)"
        inputs = "float[2,200,4] boxes, float[2,3,200] scores"
        yield single(inputs, "y", body, boxes, most=[30], overlap=[0.3], least=[0.1])


def test_fourier_transforms_of_every_kind_of_length():
    def precisely(actual, expected):
        np.testing.assert_allclose(actual["y"], expected["y"], atol=1e-10)

    cases = list(fourier_cases())
    for number, case in enumerate(cases):
        case.name, case.compare = f"{number} {case.name}", precisely
    check_all(cases, size=64)


def test_indexing_sampling_and_ranking():
    check_all([*indexing_cases(), *sampling_cases(), *ranking_cases()], size=64)


@pytest.mark.wide
def test_all_under_the_sanitizers():
    check_all([*fourier_cases(), *indexing_cases(), *sampling_cases(), *ranking_cases()], toolchain=SANITIZED, size=128)


def test_wide_integers_stay_exact():
    x = np.array([2**63 + 1, 2**63 + 2, 3], np.uint64)
    sums = np.cumsum(x)
    check_all(
        [
            single("uint64[3] x", "y", "CumSum(x, axis)", {"x": x}, {"y": sums}, axis=0),
            single("uint64[3] x", "y", "ArgMax(x)", {"x": x}, {"y": np.array([1])}),
        ],
        toolchain=NATIVE,
    )


@pytest.mark.parametrize(
    "inputs, body, good, bad, status",
    [
        ("float[3,2] x, int64[1,2] i", "y = GatherElements(x, i)", [[-3, 2]], [[0, 3]], ERROR_INDEX),
        ("float[3,2] x, int64[1,2] i", "y = GatherND(x, i)", [[2, -2]], [[0, -3]], ERROR_INDEX),
        ("float[3] x, int64[1] i, float[1] u", "y = ScatterElements(x, i, u)", [2], [-(2**63)], ERROR_INDEX),
        ("float[3] x, int64[1,1] i, float[1] u", "y = ScatterND(x, i, u)", [[-1]], [[3]], ERROR_INDEX),
        ("float[2,1,3,3] x, float[1,4] r, int64[1] i", "y = RoiAlign(x, r, i)", [1], [2], ERROR_INDEX),
        ("float[3] x, int64[1] i", "y, at = TopK(x, i)", [3], [4], ERROR_VALUE),
        ("float[3,2] x, int64 i", "y = CumSum(x, i)", -2, 2, ERROR_VALUE),
    ],
)
def test_a_bad_index_gives_a_status(inputs, body, good, bad, status):
    model = graph(f"({inputs}) => (y) {{ {body} }}")
    program = build(model)
    given = random_inputs(model, given={"i": np.array(good)})
    np.testing.assert_allclose(program.run(given)["y"], reference(model, given)["y"], 1e-5)
    assert program.status(given | {"i": np.array(bad)}) == status


def test_coordinates_that_are_not_finite_read_nothing_astray():
    model = graph("""(float[1,1,3,3] x, float[1,1,2,2] grid, float[1,4] r, float[1,5] q) => (a, b, c) {
        a = GridSample<mode="cubic", padding_mode="reflection">(x, grid)
        b = RoiAlign<sampling_ratio=2>(x, r, i)
        c = MaxRoiPool<pooled_shape=[2,2]>(x, q) }""", i=[0])  # fmt: skip
    wild = np.array([np.nan, np.inf, -np.inf, 3e38], np.float32)
    given = {"grid": wild.reshape(1, 1, 2, 2), "r": wild[None], "q": np.float32([[0, *wild]])}
    assert build(model).status(random_inputs(model, given=given)) == 0


def test_random_operators_follow_their_distributions_and_seeds():
    model = graph("""(float[20000] p, float[1,3] scores) => (u, again, other, n, m, b, c) {
        u = RandomUniformLike<low=2.0, high=4.0, seed=1.0>(p)
        again = RandomUniform<low=2.0, high=4.0, seed=1.0, shape=[20000]>()
        other = RandomUniformLike<low=2.0, high=4.0, seed=2.0>(p)
        n = RandomNormalLike<mean=1.0, scale=3.0>(p)
        m = RandomNormalLike<mean=1.0, scale=3.0>(p)
        b = Bernoulli(p)
        c = Multinomial<sample_size=20000>(scores) }""")
    program = build(model)
    y = program.run({"p": np.full(20000, 0.25, np.float32), "scores": np.log(np.float32([[1, 3, 6]]))})
    assert "another `seed`" in program.generated.stderr
    assert y["u"].min() >= 2 and y["u"].max() <= 4 and np.array_equal(y["u"], y["again"])
    np.testing.assert_allclose([y["u"].mean(), y["n"].mean(), y["n"].std()], [3, 1, 3], atol=0.08)
    np.testing.assert_allclose([y["b"].mean(), *np.bincount(y["c"][0]) / 20000], [0.25, 0.1, 0.3, 0.6], atol=0.015)
    assert abs(np.corrcoef([y["u"], y["other"], y["n"], y["m"]]) - np.eye(4)).max() < 0.03


def test_half_precision_constants_fold_as_numbers():
    text = """() => (sums, determinant, largest, values, indices, bits) {
        sums = CumSum(h, zero)
        determinant = Det(h)
        largest = ArgMax<axis = 1, keepdims = 0>(h)
        values, indices = TopK(h, one)
        bits = BitCast<to = 4>(h)
    }"""
    h = np.array([[1, -2], [-3, 0.5]], np.float16)
    results = build(graph(text, opset=26, h=h, zero=0, one=[1])).run({})
    assert results["sums"].tolist() == [[1, -2], [-2, -1.5]]
    assert results["determinant"] == -5.5
    assert results["largest"].tolist() == [0, 1]
    assert results["values"].tolist() == [[1], [0.5]]
    assert np.array_equal(results["bits"], h.view(np.uint16))


def test_suppression_of_many_boxes_far_apart():
    """As detectors keep their classes apart, by moving each one's boxes along the diagonal."""
    corners = random_array([1, 900, 2]) * 20 + random_array([1, 900, 1], np.int64, -150, 150) // 3 * 120
    boxes = np.concatenate([corners, corners + random_array([1, 900, 2], low=5, high=40)], 2).astype(np.float32)
    text = (
        "(float[1,900,4] boxes, float[1,1,900] scores) => (y) { y = NonMaxSuppression(boxes, scores, most, overlap) }"
    )
    check(graph(text, most=[1000], overlap=[0.05]), inputs={"boxes": boxes, "scores": random_array([1, 1, 900])})
