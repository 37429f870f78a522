"""Attention's limits, blocks of keys and float16 caches."""

import numpy as np
import pytest

from tests.support import (
    EVERY_TARGET,
    NATIVE,
    Case,
    assert_agree,
    assert_close,
    build,
    check_all,
    generate,
    graph,
    random_array,
    random_inputs,
    reference,
)

TOOLCHAINS = [NATIVE, *(pytest.param(each, marks=pytest.mark.wide) for each in EVERY_TARGET)]
LOWEST = float(np.finfo(np.float32).min)


def windowed(queries, keys, fill):
    """Each query sees 70 keys up to its own. The first entry is padded on the left, so its first queries see none."""
    operands = f"float[2,2,{queries},8] q, float[2,1,8,{keys}] k, float[2,1,{keys},9] v"
    text = f"""({operands}, bool[2,1,1,{keys}] real) => (y) {{
        a = LessOrEqual(places, own) b = Greater(places, oldest) near = And(a, b) seen = And(near, real)
        s = MatMul(q, k) mask = Where(seen, zero, fill) t = Add(s, mask) p = Softmax(t) y = MatMul(p, v) }}"""
    own = np.arange(keys - queries, keys)[:, None]
    model = graph(text, places=np.arange(keys), own=own, oldest=own - 70, zero=0.0, fill=fill)
    padding = keys - queries + (queries // 2 if fill == LOWEST else 0)
    real = np.stack([np.arange(keys) >= padding, np.arange(keys) != 1]).reshape(2, 1, 1, keys)
    return Case(f"{queries} queries, {keys} keys, {fill}", model, {"real": real})


@pytest.mark.parametrize("toolchain", TOOLCHAINS, ids=str)
def test_windows_over_several_blocks_of_keys(toolchain):
    check_all([windowed(2, 203, LOWEST), windowed(150, 203, LOWEST), windowed(33, 99, -np.inf)], toolchain=toolchain)


def test_threads_give_the_same_bits():
    case = windowed(290, 300, LOWEST)
    inputs = random_inputs(case.model, given=case.inputs)
    alone, shared = (build(case.model, "--threads", count).run(inputs)["y"] for count in "13")
    np.testing.assert_array_equal(alone, shared)


@pytest.mark.parametrize("attributes", ["is_causal=1", "is_causal=1, softcap=3.0"])
@pytest.mark.parametrize("length", ["8192", "1..65536"])
def test_a_causal_mask_is_never_built(attributes, length):
    operands = "float[1,8,n,64] q, float[1,2,n,64] k, float[1,2,n,64] v"
    model = graph(f"({operands}) => (y) {{ y = Attention<{attributes}>(q, k, v) }}", 23)
    assert generate(model, "--dim", f"n={length}", "--target", "avx2").workspace_bytes < 2 << 20


def test_a_cache_in_float16_is_read_where_it_lies():
    operands = "float[1,4,n,16] q, float[1,2,n,16] k, float[1,2,n,16] v"
    text = f"""({operands}, float[1,2,past,16] past_k, float[1,2,past,16] past_v) => (y, next_k, next_v) {{
        y, next_k, next_v = Attention<is_causal=1>(q, k, v, , past_k, past_v) }}"""
    model = graph(text, 23)
    types = ["--type", "past_*=float16", "--type", "next_*=float16"]
    program = build(model, "--dim", "n=1..20", "--dim", "past=0..20000", "--state", "next_*=past_*", *types)
    assert program.info.state_size < 20000 * 2 * 2 * 16 * 2 + 256
    assert program.generated.workspace_bytes < 20000 * 4 * 3
    cache = {name: np.zeros((1, 2, 0, 16), np.float32) for name in ("past_k", "past_v")}
    for step, count in enumerate([19, 1, 2, 20]):
        inputs = {
            name: random_array([1, heads, count, 16], seed=f"{name}{step}") for name, heads in zip("qkv", (4, 2, 2))
        }
        inputs |= {name: inputs[name].astype(np.float16).astype(np.float32) for name in "kv"}
        expected = reference(model, inputs | cache)
        assert_close(program.run(inputs)["y"], expected["y"], f"step {step}")
        cache = {"past_k": expected["next_k"], "past_v": expected["next_v"]}


def test_padding_that_hides_every_key_averages_the_values():
    operands = "float[3,2,n,8] q, float[3,2,8,40] k, float[3,2,40,8] v, float[3,1,1,40] mask"
    model = graph(f"({operands}) => (y) {{ s = MatMul(q, k) t = Add(s, mask) p = Softmax(t) y = MatMul(p, v) }}")
    mask = np.where(np.arange(40) < np.array([[0], [7], [40]]), 0, LOWEST).astype(np.float32).reshape(3, 1, 1, 40)
    program = build(model, "--dim", "n=1..20")
    for count in (1, 20):
        inputs = random_inputs(model, given={"mask": mask}, n=count)
        assert_agree(program.run(inputs), reference(model, inputs))


def test_heads_of_one_element():
    operands = "float[1,3,n,1] q, float[1,3,1,9] k, float[1,3,9,1] v"
    model = graph(f"({operands}) => (y) {{ s = MatMul(q, k) p = Softmax(s) y = MatMul(p, v) }}")
    program = build(model, "--dim", "n=1..20")
    for count in (1, 20):
        inputs = random_inputs(model, n=count)
        assert_agree(program.run(inputs), reference(model, inputs))


@pytest.mark.parametrize(("kind", "scales"), [("PER_TENSOR", [1]), ("PER_CHANNEL", [1, 2, 1, 16])])
def test_a_cache_of_bytes_is_read_where_it_lies(kind, scales):
    operands = "float[1,n,64] q, float[1,n,32] k, float[1,n,32] v, int8[1,2,past,16] past_k, int8[1,2,past,16] past_v"
    settings = f'num_heads=4, kv_num_heads=2, k_quant_type="{kind}", v_quant_type="{kind}", kv_cache_bit_width=8'
    text = f"""({operands}, int32[1] last, int32 total) => (y, next_k, next_v) {{ y, next_k, next_v =
        com.microsoft.GroupQueryAttention<{settings}>(q, k, v, past_k, past_v, last, total, , , , , , ks, vs) }}"""
    model = graph(text, **{name: random_array(scales, low=0.006, high=0.01, seed=name) for name in ("ks", "vs")})
    program = build(model, "--dim", "n=1..20", "--dim", "past=0..20000", "--state", "next_*=past_*")
    assert program.generated.workspace_bytes < 20000 * 4 * 3
    cache, past = {name: np.zeros((1, 2, 0, 16), np.int8) for name in ("past_k", "past_v")}, 0
    for count in (19, 1, 2):
        past += count
        inputs = {name: random_array([1, count, size], seed=f"{name}{past}") for name, size in zip("qkv", (64, 32, 32))}
        inputs |= {"last": np.array([past - 1], np.int32), "total": np.int32(past)}
        expected = reference(model, inputs | cache)
        assert_close(program.run(inputs)["y"], expected["y"], f"at {past}")
        cache = {"past_k": expected["next_k"], "past_v": expected["next_v"]}
