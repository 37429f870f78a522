"""Decoders with a cache, as exporters write them: the suggested command, derived inputs and --last."""

import re
import shlex

import numpy as np
import pytest

from tests.support import assert_close, build, generate, graph, random_array, refusal
from tests.support.oracle import reference_session

WORDS, WIDTH = 50, 64
HEAD = "n = RMSNormalization(mixed, gain) logits = MatMul(n, head)"

# As onnxruntime-genai writes it: the size of a head is open, and the mask only gives the length.
GENAI = f"""(int64[batch,tokens] input_ids, int64[batch,total] attention_mask,
    float[batch,1,past,size] "past_key_values.0.key", float[batch,1,past,size] "past_key_values.0.value")
    => (logits, "present.0.key", "present.0.value") {{
    x = Gather(table, input_ids) qkv = MatMul(x, w)
    count = ReduceSum<keepdims=0>(attention_mask, one) wide = Sub(count, one) last = Cast<to=6>(wide)
    shape = Shape<start=1>(attention_mask) length = Cast<to=6>(shape)
    y, "present.0.key", "present.0.value" = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1, do_rotary=1>(
        qkv, "", "", "past_key_values.0.key", "past_key_values.0.value", last, length, cos, sin)
    mixed = Add(x, y) {HEAD} }}"""

# As Optimum and PyTorch write it: positions are an input, and the mask is built from them.
OPTIMUM = f"""(int64[batch,tokens] input_ids, int64[batch,total] attention_mask, int64[batch,tokens] position_ids,
    float[batch,1,past,{WIDTH}] past_key) => (logits, present_key) {{
    words = Gather(table, input_ids) places = Gather(place_table, position_ids) x = Add(words, places)
    q = Unsqueeze(x, one) present_key = Concat<axis=2>(past_key, q)
    shape = Shape<start=1>(attention_mask) length = Squeeze(shape) keys = Range(zero, length, step)
    own = Unsqueeze(position_ids, for_queries) early = LessOrEqual(keys, own)
    real = Cast<to=9>(attention_mask) spread = Unsqueeze(real, for_keys) seen = And(early, spread)
    y = Attention(q, present_key, present_key, seen) z = Squeeze(y, one) mixed = Add(x, z) {HEAD} }}"""


def decoder(text):
    shapes = {"table": [WORDS, WIDTH], "place_table": [1200, WIDTH], "w": [WIDTH, 128], "head": [WIDTH, WORDS]}
    shapes |= {"cos": [1200, 16], "sin": [1200, 16], "gain": [WIDTH]}
    constants = {name: random_array(shape, seed=name) / 2 for name, shape in shapes.items()}
    constants |= {"one": [1], "zero": 0, "step": 1, "for_queries": [1, 3], "for_keys": [1, 2]}
    return graph(text, 23, **{name: value for name, value in constants.items() if re.search(rf"\b{name}\b", text)})


def suggested_flags(model):
    words = shlex.split(refusal(model).splitlines()[-1])
    return words[words.index("--dim") :]


@pytest.mark.parametrize(("text", "head_size"), [(GENAI, 32), (OPTIMUM, WIDTH)], ids=["genai", "optimum"])
def test_the_suggested_command_takes_only_tokens(text, head_size):
    model = decoder(text)
    program, session = build(model, *suggested_flags(model)), reference_session(model)
    assert [tensor.name for tensor in program.info.inputs] == ["input_ids"]
    assert not re.search(r"\[[^\]]*tokens,[^\]]*past\]", program.source), "a mask is built"
    assert re.search(rf"MatMul logits: float32\[1,1,{WIDTH}\]", program.source), "every position is scored"
    names = [each.name for each in model.graph.input]
    cache, past = {name: np.zeros((1, 1, 0, head_size), np.float32) for name in names if "past" in name}, 0
    for count in (7, 1, 1):
        ids = random_array([1, count], np.int64, 0, WORDS - 1, seed=past)
        given = {"input_ids": ids, "attention_mask": np.ones((1, past + count), np.int64)}
        given |= {"position_ids": np.arange(past, past + count)[None]} if "position_ids" in names else {}
        logits, *present = session(given | cache).values()
        assert_close(program.run({"input_ids": ids})["logits"], logits[:, -1:])
        cache, past = dict(zip(cache, present)), past + count


def test_a_command_that_would_fail_is_not_suggested():
    assert "or give ranges" in refusal(decoder(OPTIMUM.replace("Concat<axis=2>", "Concat<axis=3>")))


def test_an_input_counts_from_a_number():
    model = graph("(int32[2,n] places, int32[2,n] x) => (y) { y = Add(places, x) }")
    y = build(model, "--dim", "n=1..5", "--const", "places=2..").run({"x": np.zeros((2, 3), np.int32)})["y"]
    assert y.tolist() == [[2, 3, 4]] * 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--const", "places=m.."], "count from a number or an input's dimension"),
        (["--const", "x=0.."], "only int64 and int32 count"),
        (["--last", "why"], 'no output "why"'),
        (["--last", "z"], "at least one position"),
    ],
)
def test_mistakes_are_named(flags, message):
    model = graph("(int64[3] places, float[2,3] x) => (y, z) { y = Abs(x) z = Neg(places) }")
    assert message in refusal(model, *flags, status=2)


def test_grown_weights_get_a_note():
    model = graph("(float[1,256,28,28] x) => (y) { y = Conv<pads=[1,1,1,1]>(x, w) }", w=random_array([256, 256, 3, 3]))
    assert "the weights grow from 2.4 to" in generate(model, "--weights", "external").stderr
    assert "grow" not in generate(model, "--weights", "external", "--choose", "algorithm=direct").stderr
