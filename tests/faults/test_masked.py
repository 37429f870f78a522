"""What is masked or padded must not reach the result."""

import numpy as np
import pytest

from tests.support import Case, check_all, graph, random_array, reference

KEYS, SEEN = 21, 13
OPERANDS = f"float[2,4,3,8] q, float[2,2,{KEYS},8] k, float[2,2,{KEYS},8] v"


def with_rubbish(name, model, given, spoilt, rubbish):
    """A case whose inputs `spoilt` hold rubbish in the keys that are out of sight, which must change nothing."""
    shapes = {"q": [2, 4, 3, 8], "k": [2, 2, KEYS, 8], "v": [2, 2, KEYS, 8]}
    inputs = {key: random_array(shape, seed=key) for key, shape in shapes.items()} | given
    expected = reference(model, inputs)
    for key in spoilt:
        inputs[key][:, :, SEEN:] = rubbish
    return Case(f"{name} over {rubbish}", model, inputs, expected)


def attention_cases(rubbish):
    lengths, keep = {"m": np.array([SEEN, 5])}, {"m": np.tile(np.arange(KEYS) < SEEN, (3, 1))}
    for attributes in ("", "<is_causal=1>", "<softcap=2.0>"):
        model = graph(f"({OPERANDS}, int64[2] m) => (y) {{ y = Attention{attributes}(q, k, v, , , , m) }}", 24)
        yield with_rubbish(f"lengths{attributes}", model, lengths, "kv", rubbish)
    model = graph(f"({OPERANDS}, bool[3,{KEYS}] m) => (y) {{ y = Attention(q, k, v, m) }}", 24)
    yield with_rubbish("mask", model, keep, "k", rubbish)
    model = graph(f"({OPERANDS}) => (y) {{ y = Attention<is_causal=1>(q, k, v) }}", 24)
    yield with_rubbish("causal", model, {}, "k", rubbish)
    spelled = f"""({OPERANDS}, bool[3,{KEYS}] m) => (y) {{
        a, b = Split<axis=1, num_outputs=2>(q) t = Transpose<perm=[0,1,3,2]>(k) s = MatMul(a, t)
        w = Where(m, s, fill) p = Softmax(w) y = MatMul(p, v) }}"""
    for fill in (-np.inf, -3.4e38):
        yield with_rubbish(f"Where {fill}", graph(spelled, 24, fill=fill), keep, "k", rubbish)


@pytest.mark.parametrize("flags", [(), ("--no-rules",)], ids=["fused", "plain"])
def test_keys_out_of_sight_may_hold_anything(flags):
    check_all([*attention_cases(np.nan), *attention_cases(np.inf)], *flags)


def test_a_maximum_of_minus_infinities_is_minus_infinity():
    pools = {
        "y = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)": (1, 3, 4, 4),
        "y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)": (1, 3, 2, 2),
        "y = MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(x)": (1, 3, 2, 2),
        "y = MaxPool<kernel_shape=[13,13], pads=[6,6,6,6]>(x)": (1, 3, 4, 4),
        "y, i = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)": (1, 3, 4, 4),
        "y = GlobalMaxPool(x)": (1, 3, 1, 1),
    }
    cases = [
        Case(
            f"{text} of {name}",
            graph(f"({name}[1,3,4,4] x) => (y) {{ {text} }}"),
            {"x": np.full((1, 3, 4, 4), -np.inf, dtype)},
            {"y": np.full(shape, -np.inf, dtype)},
        )
        for text, shape in pools.items()
        for name, dtype in (("float", np.float32), ("double", np.float64), ("float16", np.float16))
    ]
    check_all(cases)


def test_steps_past_a_sequence_s_length_may_hold_anything():
    cases = []
    for op, gates in (("LSTM", 4), ("GRU", 3), ("RNN", 1)):
        text = f"""(float[5,2,3] x, int32[2] n) => (y, h) {{
            y, h = {op}<hidden_size=4, direction="bidirectional">(x, w, r, , n) }}"""
        model = graph(text, w=random_array([2, 4 * gates, 3]), r=random_array([2, 4 * gates, 4]))
        inputs = {"x": random_array([5, 2, 3]), "n": np.array([3, 2], np.int32)}
        cases.append(Case(op, model, inputs, reference(model, inputs)))
        inputs["x"][3:] = np.nan
    check_all(cases)


def test_scores_are_capped_before_they_are_masked():
    operands = {"q": np.ones((1, 1, 1, 1)), "k": np.zeros((1, 1, 2, 1)), "v": [[[[0], [1]]]], "m": [[0, -4]]}
    inputs = {name: np.array(value, np.float32) for name, value in operands.items()}
    weight = 1 / (1 + np.exp(4))
    stages = [[0, 0], [0, 0], [0, -4], [1 - weight, weight]]
    text = """(float[1,1,1,1] q, float[1,1,2,1] k, float[1,1,2,1] v, float[1,2] m) => (y, s) {{
        y, "", "", s = Attention<softcap=1.0, qk_matmul_output_mode={}>(q, k, v, m) }}"""
    cases = [
        Case(
            f"stage {mode} in opset {opset}",
            graph(text.format(mode), opset),
            inputs,
            {"y": np.full((1, 1, 1, 1), weight, np.float32), "s": np.array([[[scores]]], np.float32)},
        )
        for opset in (23, 24)
        for mode, scores in enumerate(stages)
    ]
    check_all(cases)
