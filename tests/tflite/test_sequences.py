"""TensorFlow Lite's LSTMs that run on the recurrent kernel, against LiteRT."""

from tests.support import aotc
from tests.tflite.litert import Graph, check, options
from tests.tflite.test_state import TANH, lstm_weights


def test_projection_peepholes_and_clipping(tmp_path, monkeypatch):
    net = Graph()
    for given, batch, size, cell_clip, projection_clip in [
        ("projection", 1, 2, 0, 0),
        ("projection peepholes", 7, 19, 0.6, 0.9),
        ("projection coupled", 2, 33, 0.3, 0),
    ]:
        cell = [*lstm_weights(net, 5, size, given), net.variable([batch, 3]), net.variable([batch, size])]
        settings = {"fusedActivationFunction": TANH, "cellClip": cell_clip, "projClip": projection_clip}
        x = net.input([batch, 4, 5])
        net.add("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *cell, given=options("UnidirectionalSequenceLSTM", **settings))
    assert check(net, tmp_path, calls=2).source.count(', "recurrent_') == 3
    monkeypatch.setenv("CFLAGS", "-O0")
    evaluated = aotc("verify", tmp_path / "model.tflite", "--target", "portable", "--strict-math")
    assert evaluated.returncode == 0, evaluated.stdout + evaluated.stderr
