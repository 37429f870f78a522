"""What the built-in rules make of whole models."""

import math
import re
from collections import Counter

import pytest

from tests.support import check, generate, graph, listed_models, random_array, random_inputs

VIEWS = {"Reshape", "Slice"}


def nodes_after(stage, model, *flags):
    """The nodes in a dump, as (indentation, results, operator, operands)."""
    generated = generate(model, *flags, "--weights", "external", "--dump", stage)
    nodes = []
    for line in (generated.stdout + generated.stderr).splitlines():
        if match := re.match(r"( +)(%.*?) = ([A-Z][\w.]*|aotc\.\w+)\((.*)", line.split("  # ")[0]):
            names = [re.findall(r'%("[^"]*"|[\w.]+)', text) for text in (match[2], match[4])]
            nodes.append((len(match[1]), names[0], match[3], names[1]))
    return nodes


def kernels(model, *flags):
    """How many kernels of each kind there are, where an epilogue counts as part of the kernel before it."""
    found, is_first = Counter(), False
    for indent, _, operator, _ in nodes_after("fuse", model, *flags):
        if operator not in VIEWS | {"aotc.Fused"} and (indent == 2 or is_first):
            found[operator] += 1
        is_first = operator == "aotc.Fused"
    return found


def spelled_norm(x, y):
    return f"""{y}_mean = ReduceMean({x}, last) {y}_rest = Sub({x}, {y}_mean) {y}_square = Pow({y}_rest, two)
        {y}_variance = ReduceMean({y}_square, last) {y}_sum = Add({y}_variance, epsilon) {y}_root = Sqrt({y}_sum)
        {y}_unit = Div({y}_rest, {y}_root) {y}_scaled = Mul({y}_unit, gain) {y} = Add({y}_scaled, bias)"""


def dense(x, weights, y, bias="bias"):
    return f"{y}_product = MatMul({x}, {weights}) {y} = Add({bias}, {y}_product)"


def heads(x, name, perm):
    return (
        f"{dense(x, 'w' + name, name + '0')} {name}1 = Reshape({name}0, split) {name} = Transpose<perm={perm}>({name}1)"
    )


# One encoder layer as PyTorch's older exporter spells it, and one as its newer exporter does.
OLD_LAYER = f"""
    {heads("x", "q", [0, 2, 1, 3])} {heads("x", "k", [0, 2, 3, 1])} {heads("x", "v", [0, 2, 1, 3])}
    s0 = MatMul(q, k) s1 = Div(s0, two) s2 = Add(s1, mask) p = Softmax(s2) c0 = MatMul(p, v)
    c1 = Transpose<perm=[0,2,1,3]>(c0) c = Reshape(c1, joined) {dense("c", "wo", "o")} r = Add(o, x)
    {spelled_norm("r", "n")} {dense("n", "up", "u", "wide_bias")}
    g0 = Div(u, root_two) g1 = Erf(g0) g2 = Add(g1, one) g3 = Mul(u, g2) g = Mul(g3, half)
    {dense("g", "down", "d")} t = Add(d, n) {spelled_norm("t", "y")}"""
NEW_LAYER = f"""
    m = LayerNormalization(x, gain, bias)
    {heads("m", "q", [0, 2, 1, 3])} {heads("m", "k", [0, 2, 1, 3])} {heads("m", "v", [0, 2, 1, 3])}
    k2 = Reshape(k, batched) k3 = Transpose<perm=[0,2,1]>(k2) k4 = Reshape(k3, unbatched)
    qs = Mul(q, half) ks = Mul(k4, half) s0 = MatMul(qs, ks) s1 = Add(s0, mask) p0 = Softmax(s1)
    empty = IsNaN(p0) p = Where(empty, zero, p0) c0 = MatMul(p, v)
    c1 = Transpose<perm=[0,2,1,3]>(c0) c = Reshape(c1, joined) {dense("c", "wo", "o")} r = Add(o, x)
    n = LayerNormalization(r, gain, bias) {dense("n", "up", "u", "wide_bias")} g = Gelu(u)
    {dense("g", "down", "d")} y = Add(d, r)"""


def encoder_layer(body):
    shapes = {"up": [16, 32], "down": [32, 16], "gain": [16], "bias": [16], "wide_bias": [32]}
    shapes |= {name: [16, 16] for name in ("wq", "wk", "wv", "wo")}
    constants = {name: random_array(shape, seed=name) / 2 for name, shape in shapes.items()}
    constants |= {"zero": 0.0, "half": 0.5, "one": 1.0, "two": 2.0, "root_two": math.sqrt(2), "epsilon": 1e-12}
    constants |= {"last": [-1], "split": [1, -1, 4, 4], "joined": [1, -1, 16]}
    constants |= {"batched": [4, -1, 4], "unbatched": [1, 4, 4, -1]}
    return graph(f"(float[1,N,16] x, float[1,1,1,N] mask) => (y) {{ {body} }}", **constants)


@pytest.mark.parametrize("length", ["7", "1..64"])
@pytest.mark.parametrize("body", [OLD_LAYER, NEW_LAYER], ids=["old", "new"])
def test_encoder_layer_is_four_products_attention_and_two_norms(body, length):
    model, flags = encoder_layer(body), ("--dim", f"N={length}")
    assert kernels(model, *flags) == {"MatMul": 4, "aotc.Attention": 1, "LayerNormalization": 2}
    check(model, *flags, inputs=random_inputs(model, N=7))


@pytest.mark.hub
@pytest.mark.parametrize(
    "name, flags, layers, outside",
    [
        ("minilm_16", ["--dim", "sequence_length=16"], 6, {"Gather": 2, "Cast": 1}),
        ("minilm_16", ["--dim", "sequence_length=1..512"], 6, {"Gather": 3, "Cast": 1}),
        ("vit_base", [], 12, {"Transpose": 1, "aotc.Conv": 1, "Concat": 1, "MatMul": 1}),
    ],
)
def test_real_encoder_layers_are_the_same(name, flags, layers, outside):
    (model,) = (model for model in listed_models() if model.name == name)
    found = kernels(model.path, *flags)
    found -= Counter({"MatMul": 4 * layers, "aotc.Attention": layers, "LayerNormalization": 2 * layers + 1})
    assert found - Counter(Add=1) == outside


def layout_copies_between_convolutions(model, *flags):
    """The Transposes, and the Gathers that a channel shuffle becomes, with a convolution before and one after."""
    after_convolution, carried, found = set(), {}, set()
    for _, results, operator, operands in nodes_after("lower", model, *flags):
        copies = set().union(*(carried.get(name, ()) for name in operands))
        follows = not after_convolution.isdisjoint(operands)
        if operator == "aotc.Conv":
            found |= copies
        if operator in ("Transpose", "Gather") and follows:
            copies.add(results[0])
        if follows or operator == "aotc.Conv":
            after_convolution.update(results)
        carried |= dict.fromkeys(results, copies)
    return found


def test_no_layout_copy_in_a_residual_block_with_squeeze_and_excite():
    model = graph(
        """(float[1,4,6,6] x) => (y) {
            a = Conv(x, w) b = Pad<mode="reflect">(a, pads) mean = GlobalAveragePool(b) flat = Flatten(mean)
            fc = Gemm(flat, matrix) gate = Sigmoid(fc) shaped = Reshape(gate, shape) c = Mul(shaped, b)
            d = Concat<axis=2>(c, b) e = Resize<mode="linear">(d, , scales) y = Conv(e, w)
        }""",
        w=random_array([4, 4, 3, 3]),
        matrix=random_array([4, 4]),
        pads=[0, 0, 1, 1, 0, 0, 1, 1],
        shape=[1, 4, 1, 1],
        scales=[1.0, 1.0, 2.0, 2.0],
    )
    assert not layout_copies_between_convolutions(model)
    assert layout_copies_between_convolutions(model, "--no-rules")
    check(model)


@pytest.mark.wide
@pytest.mark.parametrize("model", listed_models("cnn", "zoo"), ids=str)
def test_no_layout_copy_between_convolutions(model):
    assert not layout_copies_between_convolutions(model.path, *model.flags)


@pytest.mark.wide
@pytest.mark.parametrize("model", listed_models(), ids=str)
def test_every_rewrite_keeps_its_numbers(model):
    generate(model.path, *model.flags, "--weights", "external", "--check-rules")
