"""Recurrent cells, and other layers that carry something from one call to the next."""

from typing import Any

import numpy as np

from ..sketch import Operand, Sketch, Value, is_fixed, require
from .parts import EDGES, as_tokens, conv, epilogue, from_tokens
from .table import motif
from .weights import filters, is_narrowed, unfoldable

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


@motif("sequence", share=4)
def recurrent_cell(g: Sketch, x: Value) -> Value:
    op, hidden, direction = (
        g.pick(*GATES),
        g.pick(*EDGES[:19]),
        g.pick("forward", "forward", "reverse", "bidirectional"),
    )
    steps, ways = as_tokens(x, 12).transpose(1, 0, 2), 1 + (direction == "bidirectional")
    length, batch, depth = steps.shape
    w, r = (filters(g, ways * GATES[op] * hidden, size).reshape(ways, -1, size) for size in (depth, hidden))
    steps = unfoldable(g, steps, 2) if is_narrowed(g, w.size) else steps
    attributes: dict[str, Any] = {"hidden_size": hidden, "direction": direction, "clip": g.nearly(None, 0.8)}
    if op == "GRU":
        attributes["linear_before_reset"] = g.between(0, 1)
    is_state, carried = g.setup.has_states and is_fixed(batch) and g.chance(0.7), 1 + (op == "LSTM")
    first = [(g.state if is_state else g.input)(ways, batch, hidden) for _ in range(carried * (is_state or g.chance()))]
    lengths = g.integers([batch], np.int32, 1, length) if g.chance(0.2) else None
    operands: list[Operand] = [w, r, g.pick(None, g.weights(ways, 2 * GATES[op] * hidden)), lengths, *first]
    if len(first) == 2 and g.chance(0.15):
        operands.append(g.weights(ways, 3 * hidden))
    y, *last = g.results(1 + carried, op, steps, *operands, **attributes)
    for new, old in zip(last, first * is_state):
        g.keep(new, old)
    if not is_state and g.chance(0.3):
        return epilogue(g, g.pick(*last)).then("Unsqueeze", [0])
    return from_tokens(epilogue(g, y.transpose(2, 0, 1, 3).reshape(0, 0, -1)))


@motif("sequence", "edges", share=1.5)
def delay_line(g: Sketch, x: Value) -> Value:
    """A causal convolution over a stream, which keeps its latest inputs."""
    require(is_fixed(*x.shape[:3]))
    taps, dilation = g.between(2, 3), g.pick(1, 2, 5)
    reach = (taps - 1) * dilation
    past = g.state(*x.shape[:3], reach)
    line = g.node("Concat", past, x, axis=3)
    g.keep(line.slice(3, -reach, 1 << 30), past)
    return epilogue(g, conv(g, line, g.pick(*EDGES), taps, dilations=[1, dilation], pads=[taps - 1, 0, 0, 0]))


@motif("sequence")
def spectrum(g: Sketch, x: Value) -> Value:
    """ONNX Runtime's transforms are precise only for powers of two."""
    signals, length = x.slice(1, 0, 3).slice(2, 0, 3).then("Unsqueeze", [4]), g.pick(32, 64, 128)
    require(g.setup.opset >= 20)
    bins = signals.then("DFT", np.int64(length), onesided=g.between(0, 1)).slice(3, 0, length // 2 + 1)
    return (bins.then("DFT", np.int64(length), inverse=1) if g.chance() else bins).reshape(0, 0, 0, -1)


def one_signal(x: Value) -> Value:
    """[1, channels, time]"""
    require(is_fixed(x.shape[1]))
    return as_tokens(x.slice(0, 0, 1), 150).transpose(0, 2, 1)


def over_time(g: Sketch, x: Value, channels: int, taps: int = 1, dilation: int = 1) -> Value:
    """A causal convolution, with a cache of its own."""
    weights, reach = filters(g, channels, x.shape[1], taps), (taps - 1) * dilation
    x = unfoldable(g, x, 1) if is_narrowed(g, weights.size) else x
    if reach:
        past = g.state(1, x.shape[1], reach)
        x = g.node("Concat", past, x, axis=2)
        g.keep(x.slice(2, -reach, 1 << 30), past)
    return x.then("Conv", weights, g.pick(None, g.weights(channels)), dilations=[dilation])


@motif("sequence", "edges", share=2)
def thin_layers(g: Sketch, x: Value) -> Value:
    """WaveNet's, as they are made to stream by hand."""
    signal, channels = one_signal(x), g.pick(*EDGES[:18])
    x = head = over_time(g, signal, channels)
    for _ in range(g.between(1, 2)):
        is_gated = g.chance()
        z = over_time(g, x, channels << is_gated, g.between(2, 4), g.pick(1, 2, 9, 40))
        z = z + over_time(g, signal, g.pick(1, z.shape[1])) if g.chance() else z
        opened = z.slice(1, 0, channels).then(g.pick("Tanh", "Tanh", "LeakyRelu"))
        z = opened * z.slice(1, channels, 2 * channels).then("Sigmoid") if is_gated else opened
        x, head = x + over_time(g, z, channels), head + z
    return epilogue(g, over_time(g, g.pick(x, head), g.pick(1, 1, 5, 24), g.pick(1, 1, 3))).then("Unsqueeze", [2])


@motif("tiny", "edges")
def running_value(g: Sketch, x: Value) -> Value:
    require(is_fixed(*x.shape))
    old = g.state(*x.shape)
    new = g.pick(
        lambda: old * 0.5 + x,
        lambda: conv(g, old + x, x.shape[1], 3, pads=[1] * 4).then("Tanh"),
        lambda: (old + x).then("Softmax", axis=g.between(1, 3)),
        lambda: old.slice(3, -1, -999, -1) - x,
    )()
    g.keep(new, old)
    return g.pick(new, old) + x
