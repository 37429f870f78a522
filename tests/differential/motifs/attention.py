"""Attention in all its spellings, with masks and caches."""

import dataclasses
import itertools

import numpy as np

from ..sketch import Extent, Sketch, Value, is_fixed, require, sizes_of
from .parts import EDGES, as_tokens, dense, epilogue, from_tokens
from .table import motif


@dataclasses.dataclass
class Heads:
    """q, k and v are [batch, tokens, heads * depth]. A past is [batch, heads, tokens, depth]."""

    g: Sketch
    q: Value
    k: Value
    v: Value
    count: int
    key_count: int
    past: list[Value]  # keys and values, or nothing
    is_state: bool

    @property
    def depth(self) -> int:
        return self.q.shape[2] // self.count

    @property
    def keys(self) -> int:
        """How many there are, with those of the past."""
        sizes = np.add(sizes_of(self.k.shape[1]), sizes_of(self.past[0].shape[2]) if self.past else 0).tolist()
        return sizes[0] if len(set(sizes)) == 1 else Extent(sizes)

    def apart(self) -> list[Value]:
        pairs = (self.q, self.count), (self.k, self.key_count), (self.v, self.key_count)
        return [x.reshape(0, 0, count, -1).transpose(0, 2, 1, 3) for x, count in pairs]

    def hand_on(self, present: list[Value]) -> None:
        for new, old in zip(present, self.past):
            if self.is_state:
                self.g.keep(new, old)
            elif self.g.chance():
                self.g.output(new)

    def visible(self, rank: int) -> Value:
        """A mask that is an input. It leaves each query its first key."""
        g = self.g
        shape = [g.pick(1, self.q.shape[0]), g.pick(1, self.count), self.q.shape[1], self.keys][-rank:]
        return g.drawn(shape, lambda each: (g.numbers.random(each) < 0.7) | (np.arange(each[-1]) == 0))

    def bias(self, rank: int) -> Value:
        visible = self.visible(rank)
        hidden = self.g.pick(None, -np.inf, -1e4, float(np.finfo(np.float32).min))
        if hidden is None:
            return self.g.input(*visible.shape)
        if self.g.chance():
            return self.g.node("Where", visible, 0.0, hidden)
        return self.g.given([np.where(each, 0, hidden).astype(np.float32) for each in visible.samples])


def past_length(g: Sketch, added: int) -> tuple[int, bool]:
    """The length of a cache, and whether it is a state that grows from call to call."""
    if g.setup.has_states and not g.depth and g.chance(0.7):
        *lengths, total = itertools.accumulate(sizes_of(added), initial=0)
        return g.symbol(lengths, f"0..{total + g.pick(0, 5)}"), True
    if g.setup.has_ranges and g.chance():
        most = g.pick(*EDGES[3:])
        return g.symbol(g.shuffled([0, g.between(0, most - 2) | 1, most]), f"0..{most}"), False
    return g.pick(*EDGES), False


def heads_of(g: Sketch, x: Value, shares_keys: bool, is_self: bool = False, depths: tuple[int, ...] = ()) -> Heads:
    tokens = as_tokens(x, g.pick(1, 40, 40, 70))
    key_count = g.pick(1, 2, 3)
    count, depth = key_count * (g.pick(1, 2, 3) if shares_keys else 1), g.pick(*depths or EDGES[:18])
    depths = (depth, depth if is_self else g.nearly(depth, *EDGES[:18]))
    batch, length = tokens.shape[:2]
    if g.chance(0.4):
        k, v = (dense(g, tokens, key_count * each) for each in depths)
    else:
        length = length if is_self else g.pick(length, g.pick(*EDGES))
        k, v = (g.input(batch, length, key_count * each) for each in depths)
    heads = Heads(g, dense(g, tokens, count * depth), k, v, count, key_count, [], False)
    if g.chance(0.4):
        past, heads.is_state = past_length(g, length)
        require(is_fixed(batch) or not heads.is_state)
        heads.past = [(g.state if heads.is_state else g.input)(batch, key_count, past, each) for each in depths]
    return heads


def finished(g: Sketch, y: Value) -> Value:
    """Takes the heads apart or together."""
    if y.rank == 4:
        y = (epilogue(g, y) if g.chance(0.3) else y).transpose(0, 2, 1, 3).reshape(0, 0, -1)
    return from_tokens(epilogue(g, y))


def causal(g: Sketch, scores: Value) -> Value:
    """Each query sees the keys up to its own, counting from the last."""
    queries, keys = (g.extents([extent]).then("Squeeze") for extent in scores.shape[2:])
    if g.chance():
        ones = g.node("Expand", np.asarray(True), list(scores.shape[2:]))
        return ones.then("Trilu", keys - queries, upper=0)
    rows = g.node("Range", keys - queries, keys, np.int64(1)).then("Unsqueeze", [1])
    return rows.then("GreaterOrEqual", g.node("Range", np.int64(0), keys, np.int64(1)))


def cached_in_halves(g: Sketch, like: Value) -> Value:
    """Keys or values that join a float16 cache. They are numbers that it holds exactly."""
    old = g.drawn([*like.shape[:2], 5, like.shape[3]], lambda each: np.float16(g.weights(*each)))
    new = g.drawn(like.shape, lambda each: np.float32(np.float16(g.weights(*each))))
    whole = g.node("Concat", old.cast(np.float32), new, axis=2)
    g.output(whole.cast(np.float16))
    return whole


@motif("sequence", share=4)
def attention_spelled_out(g: Sketch, x: Value) -> Value:
    heads = heads_of(g, x, shares_keys=g.chance())
    q, k, v = heads.apart()
    if heads.past:
        k, v = (g.node("Concat", old, new, axis=2) for old, new in zip(heads.past, (k, v)))
        heads.hand_on([k, v])
    elif g.chance(0.2):
        k, v = (cached_in_halves(g, y) for y in (k, v))
        heads.past = [k.slice(2, 0, 5)]
    if heads.count != heads.key_count:
        repeats = [1, 1, heads.count // heads.key_count, 1, 1]
        k, v = (y.then("Unsqueeze", [2]).then("Expand", repeats).reshape(0, heads.count, *y.shape[2:]) for y in (k, v))
    scale, turned = heads.depth**-0.5, k.transpose(0, 1, 3, 2)
    scores = g.pick(
        lambda: q.then("MatMul", turned) * scale,
        lambda: (q * scale**0.5).then("MatMul", turned * scale**0.5),
        lambda: q.then("Einsum", k, equation="bhqd,bhkd->bhqk") / (1 / scale),
    )()
    scores = g.pick(
        lambda: scores,
        lambda: scores + heads.bias(g.between(2, 4)),
        lambda: scores + g.node("Where", causal(g, scores).then("And", heads.visible(4)), 0.0, -3e38),
        lambda: g.node("Where", heads.visible(g.between(2, 4)), scores, g.pick(-np.inf, -1e9)),
        lambda: g.node("Where", causal(g, scores), scores, -np.inf),
        lambda: (scores / 3.0).then("Tanh") * 3.0 + g.node("Where", causal(g, scores), 0.0, -np.inf),
    )()
    return finished(g, scores.then("Softmax", axis=-1).then("MatMul", v))


@motif("sequence", share=4)
def attention_operator(g: Sketch, x: Value) -> Value:
    require(g.setup.opset >= 23)
    is_causal = g.chance(0.4)
    heads = heads_of(g, x, shares_keys=True, is_self=is_causal)
    mask = g.pick(lambda rank: None, heads.visible, heads.bias)(g.between(2, 4))
    if g.chance(0.3):
        queries, keys = (g.extents([extent]).then("Squeeze") for extent in (heads.q.shape[1], heads.keys))
        own = g.node("Range", np.int64(0), queries, np.int64(1)).then("Unsqueeze", [1])
        mask = own.then(g.pick("Greater", "GreaterOrEqual"), g.node("Range", np.int64(0), keys, np.int64(1)))
    attributes = {"is_causal": int(is_causal), "scale": g.nearly(None, 0.3), "softcap": g.pick(None, None, None, 2.0)}
    operands = heads.apart() if g.chance() else [heads.q, heads.k, heads.v]
    if operands[0].rank == 3:
        attributes |= {"q_num_heads": heads.count, "kv_num_heads": heads.key_count}
    y, *present = g.results(1 + len(heads.past), "Attention", *operands, mask, *heads.past, **attributes)
    heads.hand_on(present)
    return finished(g, y)


@motif("sequence", share=1.5)
def multi_head_attention(g: Sketch, x: Value) -> Value:
    is_causal = g.chance(0.3)
    heads = heads_of(g, x, shares_keys=False, is_self=is_causal)
    bias = g.pick(None, g.weights(sum(each.shape[2] for each in (heads.q, heads.k, heads.v))))
    kept = g.drawn(
        [heads.q.shape[0], heads.keys], lambda each: np.int32((g.weights(*each) < 0.5) | (np.arange(each[1]) == 0))
    )
    operands = [heads.q, heads.k, heads.v, bias, g.pick(None, kept), heads.bias(4) if g.chance(0.3) else None]
    attributes = {"num_heads": heads.count, "unidirectional": int(is_causal)}
    y, *present = g.results(
        1 + len(heads.past), "com.microsoft.MultiHeadAttention", *operands, *heads.past, **attributes
    )
    heads.hand_on(present)
    return finished(g, y)


@motif("sequence", share=2)
def grouped_query_attention(g: Sketch, x: Value) -> Value:
    rotates = g.chance(0.4)
    heads = heads_of(g, x, shares_keys=True, is_self=True, depths=(16, 32) if rotates else (8, 16, 24))
    require(is_fixed(x.shape[0]))
    totals = sizes_of(heads.keys)
    last = g.given([np.full(x.shape[0], total - 1, np.int32) for total in totals])
    operands = (
        [heads.q, heads.k, heads.v] if g.chance() else [g.node("Concat", heads.q, heads.k, heads.v, axis=2), None, None]
    )
    operands += [*(heads.past or (None, None)), last, g.given([np.asarray(total, np.int32) for total in totals])]
    angles = g.weights(max(totals) + 80, heads.depth // 2) * 3
    tables = [g.given(each) if g.setup.narrows_weights else each for each in (np.cos(angles), np.sin(angles))] * rotates
    attributes = {"num_heads": heads.count, "kv_num_heads": heads.key_count, "local_window_size": g.nearly(-1, 3)}
    attributes |= {"do_rotary": int(rotates), "rotary_interleaved": g.between(0, rotates)}
    y, *present = g.results(3, "com.microsoft.GroupQueryAttention", *operands, *tables, **attributes)
    heads.hand_on(present)
    return finished(g, y)


@motif("sequence", share=1)
def one_position(g: Sketch, x: Value) -> Value:
    """As the last token's logits, or the first token's class."""
    y = epilogue(g, dense(g, as_tokens(x, g.pick(2, 40)), g.pick(*EDGES[2:])))
    y = dense(g, y.then("LayerNormalization", g.weights(y.shape[2])) if g.chance() else y, g.pick(*EDGES))
    return from_tokens(y.slice(1, *g.pick((-1, 1 << 40), (0, 1), (0, 2))))
