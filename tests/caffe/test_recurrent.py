"""Caffe's recurrent layers, against NumPy."""

import numpy as np
import pytest

from tests.caffe.nets import Net
from tests.support import ERROR_INDEX, assert_agree, assert_close, generate, random_array, refusal

STEPS, STREAMS, FEATURES, SIZE = 4, 2, 6, 3
X = random_array([STEPS, STREAMS, FEATURES])
ZEROS = np.zeros((STREAMS, SIZE), np.float32)
WHOLE = np.float32([[0, 0], [1, 1], [1, 1], [1, 1]])
LSTM_WEIGHTS = [4 * SIZE, FEATURES], [4 * SIZE], [4 * SIZE, SIZE]
PLAIN = f"recurrent_param {{ num_output: {SIZE} }}"
EXPOSED = f"recurrent_param {{ num_output: {SIZE} expose_hidden: true }}"


def lstm(sums, recurrence, cont, h=ZEROS, c=ZEROS):
    hidden = []
    for step, keep in zip(sums, cont[..., None]):
        gates = np.split(step + keep * h @ recurrence.T, 4, -1)
        entry, forget, out = (1 / (1 + np.exp(-gate)) for gate in gates[:3])
        c = keep * forget * c + entry * np.tanh(gates[3])
        h = out * np.tanh(c)
        hidden.append(h)
    return np.stack(hidden), h[None], c[None]


def net_with(**inputs):
    net = Net()
    for name, array in inputs.items():
        net.input(name, array)
    return net


def test_a_sequence_may_start_at_any_step_but_not_in_the_last_call(tmp_path):
    cont = np.float32([[0, 0], [1, 1], [0, 1], [1, 0]])
    net = net_with(x=X.reshape(STEPS, STREAMS, 2, 3), cont=cont)
    net.add("LSTM", "x cont", "y", PLAIN, *LSTM_WEIGHTS)
    weights, bias, recurrence = net.weights["y"]
    program = net.build(tmp_path)
    assert_close(program.run(net.inputs)["y"], lstm(X @ weights.T + bias, recurrence, cont)[0])
    assert program.status(net.inputs | {"cont": cont[::-1].copy()}) == ERROR_INDEX
    assert "pass the state with expose_hidden" in refusal(net.write(tmp_path), "--const", "cont=1,1,1,1,1,1,1,1")
    ranges = "--shape", "x=steps:1..9,2,2,3", "--shape", "cont=steps:1..9,2"
    assert "needs a fixed number of steps" in refusal(net.write(tmp_path), *ranges)


def test_lstm_with_a_static_input_and_exposed_state(tmp_path):
    h, c = random_array([2, 1, STREAMS, SIZE])
    cont, static = np.float32([[1, 0], [1, 1], [1, 1], [0, 1]]), random_array([STREAMS, 5])
    net = net_with(x=X, cont=cont, static=static, h=h, c=c)
    net.add("LSTM", "x cont static h c", "y h1 c1", EXPOSED, *LSTM_WEIGHTS[:2], [4 * SIZE, 5], LSTM_WEIGHTS[2])
    weights, bias, static_weights, recurrence = net.weights["y_h1_c1"]
    expected = lstm(X @ weights.T + bias + static @ static_weights.T, recurrence, cont, h[0], c[0])
    assert_agree(net.build(tmp_path).run(net.inputs), dict(zip(["y", "h1", "c1"], expected)))
    net.text = net.text.replace("true", "false")
    assert "do not agree" in refusal(net.write(tmp_path))


def test_rnn(tmp_path):
    h, hidden = random_array([1, STREAMS, SIZE]), []
    net = net_with(x=X, cont=1 - WHOLE[::-1] / 2, h=h)
    net.add("RNN", "x cont h", "y h1", EXPOSED, [SIZE, FEATURES], [SIZE], [SIZE, SIZE], [SIZE, SIZE], [SIZE])
    weights, bias, recurrence, output, output_bias = net.weights["y_h1"]
    for step, keep in zip(X, net.inputs["cont"][..., None]):
        h = np.tanh(step @ weights.T + bias + keep * h @ recurrence.T)
        hidden.append(h)
    expected = {"y": np.tanh(np.concatenate(hidden) @ output.T + output_bias), "h1": h}
    assert_agree(net.build(tmp_path).run(net.inputs), expected)


@pytest.mark.parametrize("kind", ["LSTM", "Lstm"])
def test_whole_sequences_are_one_loop(kind, tmp_path):
    net = net_with(x=X)
    if kind == "LSTM":
        settings = f"continuation_indicator_param {{ time_step: {STEPS} batch_size: {STREAMS} }}"
        net.add("ContinuationIndicator", "", "cont", settings)
        net.add(kind, "x cont", "y", PLAIN, *LSTM_WEIGHTS)
        weights, bias, recurrence = net.weights["y"]
    else:
        net.add(kind, "x", "y", f"lstm_param {{ num_output: {SIZE} }}", *(LSTM_WEIGHTS[i] for i in (0, 2, 1)))
        weights, recurrence, bias = net.weights["y"]
    assert_close(net.build(tmp_path).run(net.inputs)["y"], lstm(X @ weights.T + bias, recurrence, WHOLE)[0])
    dump = generate(net.write(tmp_path), "--dump", "resolve")
    assert (dump.stdout + dump.stderr).count("aotc.Recurrent") == 1
