"""The operators defined in Lua, where ONNX's own tests do not reach: old and new opsets, run-time sizes, bad models."""

import numpy as np
import pytest

from tests.operators.test_library import single
from tests.support import assert_agree, build, check_all, graph, random_array, random_inputs, reference, refusal


def test_old_opsets():
    image, x = "float[2,4,5,6] x", {"x": random_array([2, 4, 5, 6])}
    vector, plane = random_array([4], low=1, high=2), random_array([4, 5, 6], low=1, high=2)
    cases = [
        single(image, "y", "Sub<broadcast=1, axis=1>(x, b)", x, {"y": x["x"] - vector[:, None, None]}, 6, b=vector),
        single(image, "y", "BatchNormalization<spatial=0, momentum=0.5>(x, p, p, p, p)", opset=7, p=plane),
        single(image, "y", 'Upsample<mode="linear", scales=[1.0,1.0,2.0,1.5]>(x)', opset=7),
        single(image, "y", "Upsample(x, s)", opset=9, s=[1, 1, 2, 2.5]),
        single(image, "y", "Slice<starts=[1,-4], ends=[9,-1], axes=[1,3]>(x)", opset=9),
        single(image, "y, i", "TopK<k=2, axis=2>(x)", opset=9),
        single(image, "y", "Resize(x, s)", opset=10, s=[1, 1, 0.7, 1.7]),
        single(image, "y", "Clip<max=0.25>(x)", opset=10),
        single(image, "y", "Pad<pads=[0,0,1,-1,0,1,2,0], value=1.5>(x)", opset=10),
        single(image, "y", "RoiAlign<output_width=2>(x, r, i)", opset=10, r=[[0.5, 1, 3, 4]], i=[1]),
        single(image, "y", "Resize(x, e, e, s)", opset=11, e=np.float32([]), s=[2, 4, 3, 9]),
        single(image, "y", "LogSoftmax(x)", opset=11),
        single(image, "y", "GlobalLpPool<p=3>(x)", opset=11),
        single(image, "y", "Hardmax<axis=2>(x)", opset=11),
        single(image, "y, z", "Split<axis=-1, split=[2,4]>(x)", opset=11),
        single(image, "y", "ReduceLogSumExp<axes=[0,2], keepdims=0>(x)", opset=11),
        single(image, "y", 'GridSample<mode="bilinear">(x, g)', opset=18, g=random_array([2, 3, 3, 2])),
        single(image, "y", "GroupNormalization<num_groups=2>(x, s, s)", opset=18, s=vector[:2]),
    ]
    check_all(cases)


EQUATIONS = {
    "ab,bc,cd->da": [[2, 3], [3, 4], [4, 5]],
    "...qd,...kd->...qk": [[2, 1, 3, 4], [5, 6, 4]],
    "iji,k": [[3, 2, 3], [4]],
    "aB,Bc": [[2, 3], [3, 2]],
    "abc,cb->": [[2, 3, 4], [4, 3]],
    "ab,ab->a": [[2, 1], [2, 3]],
    ",a->a": [[], [3]],
}


def test_einsum():
    cases = []
    for equation, shapes in EQUATIONS.items():
        given = {f"x{i}": random_array(shape, seed=i) for i, shape in enumerate(shapes)}
        inputs = ", ".join(f"float{list(value.shape) or ''} {name}" for name, value in given.items())
        expected = {"y": np.asarray(np.einsum(equation, *given.values()))}
        cases.append(single(inputs, "y", f'Einsum<equation="{equation}">({", ".join(given)})', given, expected))
    check_all(cases)


def delta_rule(q, k, v, decay, beta):
    state, results = np.zeros((k.shape[-1], v.shape[-1]), np.float32), []
    for step in range(len(k)):
        state = state * np.exp(decay[step])
        state = state + np.outer(k[step], beta[step] * (v[step] - k[step] @ state))
        results.append((q[step].reshape(2, -1) @ state).ravel() / 2)
    return {"y": np.array(results)[None], "state": state[None, None]}


def test_the_newest_opset():
    """The reference does not know these yet, so the answers come from their specifications."""
    x, w = random_array([2, 3, 5]), random_array([3, 1, 2])
    past = np.pad(x, [(0, 0), (0, 0), (2, 0)])
    tiny = np.float32([-0.9, -1e-10, 0, 3e-5, 0.4, 20])
    tokens = {name: random_array([1, 3, size], seed=name) for name, size in zip("qkvdb", (8, 4, 5, 1, 1))}
    tokens_text = ", ".join(f"float{list(value.shape)} {name}" for name, value in tokens.items())
    codes, packed = np.uint8([[1, 2, 3], [31, 0, 16]]), np.uint8([[65, 12], [31, 64]])

    def case(body, x, y, **weights):
        inputs = f"{'float' if x.dtype == np.float32 else x.dtype}{list(x.shape)} x"
        return single(inputs, "y", body, {"x": x}, {"y": y}, 29, **weights)

    cases = [
        case("Expm1(x)", tiny[:-1], np.expm1(tiny[:-1])),
        case("Log1p(x)", tiny, np.log1p(tiny)),
        case("SwiGLU(x, x)", x, x * x / (1 + np.exp(-x))),
        case("LogCumSumExp<axis=2>(x)", x * 200, np.logaddexp.accumulate(x * 200, 2)),
        case("Gemm<transA=1>(x, w)", x, x.swapaxes(1, 2) @ w[:, 0], w=w[:, 0]),
        case("GroupedMatMul(x, w, g)", x[0, :1, :1], x[0, 0, 0] * w[None, [2, 0], 0], w=w, g=[[2, 0]]),
        case("CausalConvWithState<dilation=2>(x, w)", x, past[..., :5] * w[:, :, 0] + x * w[:, :, 1], w=w),
        case("Pack<bits=5>(x)", codes, packed),
        case("Pack<radix=3, group_size=5>(x)", np.uint8([0, 1, 2, 0, 1, 1, 2]), np.uint8([102, 7])),
        case("Unpack<bits=5>(x, n)", packed, codes, n=3),
        case("Mod(x, d)", np.float32([-5.5, 5.5]), np.float32([0.5, -0.5]), d=[2.0, -2.0]),
        case('BitShift<direction="RIGHT">(x, n)', np.int8([-8, -8, 8]), np.int8([-2, -1, 0]), n=np.int8([2, 9, -1])),
        case('ScatterND<reduction="mean">(x, i, u)', np.int64([1, 5]), np.int64([-1, 5]), i=[[0], [0]], u=[2, -4]),
        single(
            tokens_text,
            "y, state",
            'LinearAttention<q_num_heads=2, kv_num_heads=1>(q, k, v, "", d, b)',
            tokens,
            delta_rule(*(value[0] for value in tokens.values())),
            29,
        ),
    ]
    check_all(cases)


AT_ANY_SIZE = [
    "Flatten<axis=3>(x)",
    "Tile(x, repeats)",
    "SpaceToDepth<blocksize=2>(x)",
    "CenterCropPad<axes=[3]>(x, eight)",
    "Trilu(x)",
    "Hardmax(x)",
    "LRN<size=3>(x)",
    "LpPool<kernel_shape=[2,3], strides=[1,2], pads=[0,1,0,1]>(x)",
    "LpNormalization<p=1>(x)",
    "InstanceNormalization(x, scale, scale)",
    "GroupNormalization<num_groups=2>(x, scale, scale)",
    "ReduceLogSumExp(x)",
    'Einsum<equation="abcd,abed->abce">(x, x)',
    "Attention<is_causal=1>(t, t, t)",
    "Attention<is_causal=1, softcap=0.5>(t, t, t)",
    "DFT(t)",
    "Det(square)",
]


def test_a_pools_indices_are_those_of_the_first_maxima():
    windows = {
        "kernel_shape=[2,2], strides=[2,2], ceil_mode=1": [2, 9, 5, 7],
        "kernel_shape=[3,3], strides=[2,1], pads=[1,2,1,0], storage_order=1": [2, 3, 6, 5],
        "kernel_shape=[2,3], dilations=[2,2], pads=[1,1,0,2]": [1, 3, 6, 7],
        "kernel_shape=[1,1]": [2, 3, 4, 5],
        "kernel_shape=[4,3], pads=[1,1,2,1], storage_order=1": [2, 3, 6, 5],
        'kernel_shape=[3], strides=[2], auto_pad="SAME_LOWER"': [2, 3, 8],
        "kernel_shape=[2,2,2], strides=[1,2,2], pads=[1,0,1,0,1,0], storage_order=1": [1, 2, 3, 4, 5],
    }
    check_all(
        single(
            f"{name}{shape} x",
            "y, i",
            f"MaxPool<{window}>(x)",
            {"x": random_array(shape, np.int8, -3, 0).astype(dtype)},
        )
        for window, shape in windows.items()
        for name, dtype in (("float", np.float32), ("int8", np.int8))
    )


def test_sizes_chosen_at_run_time():
    names = [f"y{i}" for i in range(len(AT_ANY_SIZE))]
    model = graph(
        f"""(float[1,4,2,N] x) => (left, right, pooled, places, spectra, {", ".join(names)}) {{
        t = Transpose<perm=[0,1,3,2]>(x)
        square = MatMul(x, t)
        left, right = Split<axis=3, num_outputs=2>(x)
        pooled, places = MaxPool<kernel_shape=[2,3], strides=[1,2], pads=[1,1,0,1]>(x)
        signal = Reshape(x, column)
        spectra = STFT(signal, step, scale)
        {" ".join(f"{name} = {body}" for name, body in zip(names, AT_ANY_SIZE))} }}""",
        23,
        repeats=[1, 2, 1, 3],
        eight=[8],
        column=[1, -1, 1],
        step=3,
        scale=random_array([4]),
    )
    program = build(model, "--dim", "N=2..16/2")
    for size in (2, 10, 16):
        inputs = random_inputs(model, N=size)
        assert_agree(program.run(inputs), reference(model, inputs))


@pytest.mark.parametrize(
    "body, words",
    [
        ("y = Squeeze(x, one)", "is not 1"),
        ("y = Unsqueeze(x, twice)", "given twice"),
        ("y = Tile(x, sizes)", "--const"),
        ("y, z = Split<axis=1>(x, twice)", "do not add up"),
        ("y = DepthToSpace<blocksize=2>(x)", "must be a multiple of 4"),
        ("y = GroupNormalization<num_groups=0>(x, x, x)", "cannot divide the channels by 0"),
        ('y = Einsum<equation="ab->a">(x)', "does not fit a rank of 4"),
        ('y = Einsum<equation="abcd->z">(x)', 'cannot have "z"'),
        ("y = LpPool<kernel_shape=[2,2], strides=[0,1]>(x)", "none may be below 1"),
        ("y = DFT(x)", "must be 1 (real) or 2 (complex)"),
        ("y = EyeLike(x)", "cannot have the shape"),
        ("y, i = TopK(x, nine)", "cannot take 9 elements"),
    ],
)
def test_a_bad_node_is_explained(body, words):
    model = graph(f"(float[2,3,4,5] x, int64[4] sizes) => (y) {{ {body} }}", one=[1], twice=[1, 1], nine=[9])
    assert words in refusal(model)
