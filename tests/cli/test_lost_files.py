"""No command destroys what it reads, and a signal leaves nothing behind."""

import os
import signal
import subprocess
import time

import numpy as np
import onnx
import pytest

from tests.support import AOTC, aotc, graph, random_array


@pytest.fixture
def folder(tmp_path, monkeypatch):
    model = graph("(float[2,64] x) => (y) { y = MatMul(x, w) }", w=random_array([64, 64]))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    np.save(tmp_path / "y.npy", random_array([2, 64]))
    (tmp_path / "mine.lua").write_text("")
    (tmp_path / "link").symlink_to("m.onnx")
    (tmp_path / "here").symlink_to(".")
    (tmp_path / "hard.h").hardlink_to(tmp_path / "m.data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CFLAGS", "-O0")
    assert aotc("calibrate", "m.onnx", "--data", "y.npy", "-o", "table").returncode == 0
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize(
    "words",
    [
        "inspect m.onnx --html m.onnx",
        "inspect link --html here/m.onnx",
        "inspect m.onnx --html m.data",
        "inspect m.onnx --rules mine.lua --html mine.lua",
        "inspect m.onnx --shape x=2,3 --quantize table --html table",
        "calibrate m.onnx --data y.npy -o m.onnx",
        "calibrate m.onnx --data . -o y.npy",
        "run m.onnx y.npy -o . --target portable",
        "run m.onnx --input x=y.npy -o here --target portable",
        "m.onnx -o net.c --quantize table --depfile table",
        "m.onnx -o net.c --quantize table --quantize-data y.npy --depfile y.npy",
        "m.onnx -o net.c --rules . --depfile mine.lua",
        "m.onnx -o net.c --const x=y.npy --depfile ./y.npy",
        "m.onnx -o hard.c",
    ],
)
def test_what_is_read_is_not_replaced(folder, words):
    before = contents(folder)
    done = aotc(*words.split())
    assert done.returncode == 2 and "which this command reads" in done.stderr
    assert contents(folder) == before


def test_two_outputs_do_not_share_a_file(folder):
    done = aotc("m.onnx", "-o", "net.c", "--depfile", "here/net.h")
    assert done.returncode == 2 and "two outputs would go to net.h" in done.stderr


def start(number, *words, **options):
    """A test that runs in the background, or under nohup, would hand the signal down as ignored."""
    return subprocess.Popen([AOTC, *words], preexec_fn=lambda: signal.signal(number, signal.SIG_DFL), **options)


def wait_for(process, condition):
    while not condition():
        assert process.poll() is None
        time.sleep(0.001)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_while_writing_leaves_no_drafts(tmp_path, number):
    onnx.save(graph("(float[4000000] x) => (y) { y = Add(x, b) }", b=random_array([4000000])), tmp_path / "m.onnx")
    process = start(number, "m.onnx", "-o", "net.c", "--target", "portable", cwd=tmp_path)
    wait_for(process, lambda: len(os.listdir(tmp_path)) > 1)
    process.send_signal(number)
    process.wait()
    assert sorted(os.listdir(tmp_path)) == ["m.onnx", "net.c", "net.h"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_ends_the_c_compiler_and_removes_the_folder(folder, number):
    (folder / "temporary").mkdir()
    (folder / "slow.sh").write_text("echo $$ > draft; mv draft started; exec sleep 600")
    environment = {**os.environ, "TMPDIR": str(folder / "temporary"), "CC": "sh slow.sh"}
    process = start(number, "verify", "m.onnx", "--target", "portable", env=environment)
    wait_for(process, (folder / "started").exists)
    process.send_signal(number)
    assert process.wait() == -number
    assert not os.listdir(folder / "temporary")
    with pytest.raises(ProcessLookupError):
        os.kill(int((folder / "started").read_text()), signal.SIGKILL)
