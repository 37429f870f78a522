"""python -m aotc, and its subcommand compare."""

import re
import subprocess
import sys

import numpy as np
import onnx

from tests.support import ROOT, graph, random_array


def command(folder, *words):
    return subprocess.run([sys.executable, "-m", "aotc", *words], cwd=folder, capture_output=True, text=True)


def compare(folder, model, *words):
    onnx.save(model, folder / "model.onnx")
    return command(folder, "compare", *words, "model.onnx", "--seconds", "0.01")


def test_it_checks_and_times(tmp_path):
    done = command(tmp_path, "compare", ROOT / "examples/digits/digits.onnx", "--seconds=0.01")
    assert done.returncode == 0, done.stderr
    assert re.search(
        r"agrees, to .*\n.*\n  aotc, \w+ +[\d.]+ [um]s\n  ONNX Runtime [\d.]+ +[\d.]+ [um]s\n", done.stdout
    )


def test_data_constants_and_state_reach_both(tmp_path):
    text = """(float[1,n] x, float[2] k, float[1,n] sum) => (y, next) {
        next = Add(sum, x)  top = ReduceMax(k)  y = Mul(next, top) }"""
    np.save(tmp_path / "x.npy", random_array([1, 7], np.float64))
    done = compare(tmp_path, graph(text), "--input", "x=x.npy", "--const", "k=2,3", "--state=next=sum")
    assert done.returncode == 0, done.stderr
    assert '"x" float32[1, 7]: your data' in done.stdout and '"y" float32[1, 7]: agrees' in done.stdout


def test_a_wrong_answer_fails(tmp_path):
    (tmp_path / "wrong.lua").write_text(
        'rule "wrong" { match = Sin { "x" }, rewrite = function(m) return Cos { m.x } end }'
    )
    done = compare(tmp_path, graph("(float[9] x) => (y) { y = Sin(x) }"), "--rules", "wrong.lua")
    assert done.returncode == 1 and "WRONG: element [0]" in done.stdout and " us" not in done.stdout, done.stderr


def test_bad_usage_has_no_traceback(tmp_path):
    model = graph("(float[1,n] x) => (y) { y = Sin(x) }")
    for words, message in (
        ([], "--shape x=1,"),
        (["--input", "x=absent.npy"], "cannot read absent.npy"),
        (["--type", "x=uint8"], "aotc verify checks such a model"),
        (["--last", "y"], "aotc verify checks such a model"),
        (["--const", "x=0.."], "aotc verify checks such a model"),
    ):
        done = compare(tmp_path, model, *words)
        assert done.returncode and message in done.stderr and "Traceback" not in done.stderr, done.stderr
    assert "aotc compare MODEL" in command(tmp_path, "--help").stdout
    assert command(tmp_path, "--no-such-flag").returncode == 2
