"""RepVGG's blocks and LoRA's adapters, as PyTorch exports them."""

import pytest

from tests.support import check, graph, random_array


def normalised(name, source):
    return f"{name} = BatchNormalization({source}, {name}_k, {name}_s, {name}_m, {name}_v)"


def statistics(*names):
    return {f"{name}_{part}": random_array([8], low=0.5, high=2, seed=name + part) for name in names for part in "ksmv"}


@pytest.mark.parametrize("order", ["wide narrow own", "own wide narrow", "narrow own wide"])
def test_a_repvgg_block_is_one_kernel(order):
    first, second, third = order.split()
    text = f"""(float[1,9,7,8] image) => (y) {{ x = Transpose <perm=[0,3,1,2]> (image)
        a = Conv <pads=[1,1,1,1]> (x, w3)  {normalised("wide", "a")}
        b = Conv(x, w1)  {normalised("narrow", "b")}  {normalised("own", "x")}
        s = Add({first}, {second})  t = Add(s, {third})  r = Relu(t)  y = Transpose <perm=[0,2,3,1]> (r) }}"""
    weights = {"w3": random_array([8, 8, 3, 3]), "w1": random_array([8, 8, 1, 1])}
    assert len(check(graph(text, **weights, **statistics(*order.split()))).generated.kernels) == 1


@pytest.mark.parametrize(
    ("shape", "base", "product", "shapes"),
    [
        ("2,5,24", "p = MatMul(x, w)  base = Add(bias, p)", "MatMul", [[24, 20], [24, 4], [4, 20]]),
        ("5,24", "base = Gemm <transB=1> (x, w, bias)", "Gemm <transB=1>", [[20, 24], [4, 24], [20, 4]]),
        ("1,6,5,1", "base = Conv(x, w, bias)", "Conv", [[20, 6, 5, 1], [4, 6, 5, 1], [20, 4, 1, 1]]),
    ],
    ids=["tokens", "rows", "convolution"],
)
def test_an_adapted_layer_is_one_product(shape, base, product, shapes):
    text = f"""(float[{shape}] x) => (y) {{ {base}
        down = {product} (x, a)  up = {product} (down, b)  scaled = Mul(up, alpha)  y = Add(base, scaled) }}"""
    weights = dict(zip("wab", map(random_array, shapes)), bias=random_array([20]), alpha=2.0)
    program = check(graph(text, **weights), "--report-rules", "--choose", "algorithm=direct")
    assert "1  low_rank_adapter" in program.generated.stdout and len(program.generated.kernels) == 1
