"""aotc verify, run and bench on streams."""

import re
import wave

import numpy as np
import onnx
import pytest

from tests.support import aotc, assert_close, graph, random_array, reference

LOOKS_AHEAD = graph(
    """(float[1,2,n] x, float[1] gain) => (y, z) {
        h = Conv<pads = [4, 2], dilations = [3]>(x, w)  t = Tanh(h)  y = Mul(t, gain)
        z = MaxPool<kernel_shape = [2], strides = [2]>(t) }""",
    w=random_array([2, 2, 3]),
)
GAIN = np.float32([0.5])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O0 -std=c99 -Wall -Wextra -pedantic -Werror")
    monkeypatch.chdir(tmp_path)
    onnx.save(LOOKS_AHEAD, "model.onnx")
    np.save("gain.npy", GAIN)


def command(name, *words, status=0):
    done = aotc(name, "model.onnx", "--target", "portable", "--stream", "n", *words)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def write_wav(frames, width=2):
    with wave.open("in.wav", "wb") as file:
        file.setparams((frames.shape[1], width, 8000, 0, "NONE", ""))
        file.writeframes(frames.astype("<i4").view(np.uint8).reshape(-1, 4)[:, :width].tobytes())


def test_verify_compares_random_blocks_with_the_offline_model():
    assert re.search(
        r'random blocks, against the offline model:\n  "y" .*: right.*\n  "z" .*: right', command("verify")
    )


@pytest.mark.parametrize("error", [0, 1])
def test_verify_takes_a_recording_and_its_outputs(error):
    inputs = {"x": random_array([1, 2, 300]), "gain": GAIN}
    y = reference(LOOKS_AHEAD, inputs)["y"]
    y[0, 1, 250] += error
    np.savez("data.npz", **inputs, y=y)
    assert ("WRONG: element [0, 1, 252]" in command("verify", "data.npz", "--dim", "n=2..16", status=error)) == error


def test_run_streams_a_long_array_and_takes_the_delay_out():
    inputs = {"x": random_array([1, 2, 1301]), "gain": GAIN}
    np.savez("data.npz", **inputs)
    command("run", "data.npz", "-o", "out")
    for name, expected in reference(LOOKS_AHEAD, inputs).items():
        assert_close(np.load(f"out/{name}.npy"), expected, name)


@pytest.mark.parametrize("width", [2, 3])
def test_run_turns_a_wav_into_a_wav(width):
    full = 1 << 8 * width - 1
    frames = (random_array([700, 2]) * 0.4 * full).astype(np.int32)
    write_wav(frames, width)
    command("run", "--input", "x=in.wav", "--input", "gain=gain.npy", "--dim", "n=64", "-o", "out")
    header, data = np.split(np.fromfile("out/y.wav", np.uint8), [46])
    assert header[20:28].view("<u2").tolist() == [3, 2, 8000, 0]
    expected = reference(LOOKS_AHEAD, {"x": np.float32(frames.T[None] / full), "gain": GAIN})
    assert_close(data.view("<f4").reshape(-1, 2).T[None], expected["y"], "y")
    assert_close(np.load("out/z.npy"), expected["z"], "z")


@pytest.mark.parametrize(("up", "down", "block", "rate"), [(1, 1, "4*n", 8000), (4, 2, "2*n", 16000), (3, 2, "n", 0)])
def test_a_wav_keeps_its_duration_or_is_an_array(up, down, block, rate):
    text = f"(float[1,1,t] x) => (y) {{ u = ConvTranspose<strides=[{up}]>(x, a)  y = Conv<strides=[{down}]>(u, b) }}"
    onnx.save(graph(text, a=random_array([1, 1, up]), b=random_array([1, 1, down])), "model.onnx")
    write_wav(np.ones([400, 1]))
    command("run", "in.wav", "--shape", f"x=1,1,{block}", "--dim", "n=2..8/2", "-o", "out")
    if rate:
        assert np.fromfile("out/y.wav", "<u4", 1, offset=24) == rate
    else:
        assert np.load("out/y.npy").shape == (1, 1, 600)


def test_a_wav_that_does_not_fit_is_refused():
    write_wav(np.zeros([10, 1]))
    words = ["--input", "x=in.wav", "--input", "gain=gain.npy", "-o", "out"]
    assert 'in.wav has 1 channels, and "x" has 2' in command("run", *words, status=1)
    np.fromfile("in.wav", np.uint8)[:30].tofile("in.wav")
    assert 'in.wav has no "data" chunk' in command("run", *words, status=1)


def test_bench_gives_the_time_of_a_sample():
    text = command("bench", "--size", "n=32", "--seconds", "0.02", "--sample-rate", "16000")
    sample, multiple = re.search(r"([\d.]+) ns a sample, ([\d.]+) times real time at 16000 Hz", text).groups()
    assert float(sample) * float(multiple) == pytest.approx(1e9 / 16000, 0.02)
