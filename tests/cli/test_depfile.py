"""--depfile, as make and ninja read it."""

import os
import shlex

import numpy as np
import onnx
import pytest

from tests.support import AOTC, graph, random_array
from tests.support.compiler import execute, succeed

MODEL = graph("(float[300] x, float[300] k) => (y) { s = Add(x, b) y = Mul(s, k) }", b=random_array([300]))


def lay_out(root, folder, output="out"):
    """Returns a script that compiles the model, and the files that it reads."""
    for name in (folder, output, "rules"):
        (root / name).mkdir()
    model = onnx.ModelProto.FromString(MODEL.SerializeToString())
    onnx.save(model, root / folder / "m.onnx", save_as_external_data=True, location="data")
    np.save(root / "k.npy", random_array([300]))
    (root / "rules" / "none.lua").write_text("")
    flags = ["-o", f"{output}/net.c", "--depfile", "net.d", "--const", "k=k.npy", "--target", "portable"]
    (root / "compile.sh").write_text(shlex.join([str(AOTC), f"{folder}/m.onnx", *flags]) + ' "$@"\n')
    return [root / folder / "m.onnx", root / folder / "data", root / "k.npy"]


def assert_each_triggers(paths, is_stale):
    assert not is_stale()
    for path in paths:
        before = path.stat().st_mtime
        os.utime(path, (before + 1000, before + 1000))
        assert is_stale(), path
        os.utime(path, (before, before))


@pytest.mark.parametrize("flags", ["", "--rules rules"])
@pytest.mark.parametrize("folder", ["my $#model", "epoch=9-step=100", "a;b", "a|b", "100%=all", "c:d", "a+=b"])
def test_make(tmp_path, folder, flags):
    sources = lay_out(tmp_path, folder) + [tmp_path / "rules" / "none.lua", tmp_path / "rules"] * bool(flags)
    (tmp_path / "Makefile").write_text(f"out/net.c:\n\tsh compile.sh {flags}\n-include net.d\n")
    succeed(["make"], tmp_path)
    assert_each_triggers(sources, lambda: [False, True][execute(["make", "-q"], tmp_path).returncode])


def test_make_goes_on_without_a_file_that_was_removed(tmp_path):
    sources = lay_out(tmp_path, "models")
    (tmp_path / "Makefile").write_text("out/net.c:\n\tsh compile.sh\n-include net.d\n")
    succeed(["make"], tmp_path)
    sources[1].unlink()
    assert b"compile.sh" in succeed(["make", "-n"], tmp_path)


def test_an_output_that_make_cannot_name_gets_a_note(tmp_path):
    lay_out(tmp_path, "models", output="lr=0.1")
    assert b"but make cannot" in execute(["sh", "compile.sh"], tmp_path).stderr


@pytest.mark.parametrize("folder, output", [("my $#model", "out"), ("epoch=9", "out"), ("100%", "lr=0.1")])
def test_ninja(tmp_path, folder, output):
    sources = lay_out(tmp_path, folder, output)
    rule = "rule aotc\n  command = sh compile.sh\n  depfile = net.d\n"
    (tmp_path / "build.ninja").write_text(f"{rule}build {output}/net.c: aotc\n")
    succeed(["ninja"], tmp_path)
    assert_each_triggers(sources, lambda: b"no work" not in succeed(["ninja", "-n"], tmp_path))
