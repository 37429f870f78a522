"""aotc.exe under wine."""

import os
import re
import shutil
import subprocess

import onnx
import pytest

from tests.caffe.tiny import PLAIN, write
from tests.end_to_end import samples
from tests.platforms.test_platforms import WINE
from tests.support import AOTC, ROOT, aotc, graph, listed_models, random_array
from tests.support.compiler import execute, succeed

pytestmark = pytest.mark.platforms

PROGRAM = AOTC.parent / "windows" / "aotc.exe"
AWKWARD = "модель 模型 é"
REAL = ("yolox_nano.onnx", "mlperf_vww_qdq.onnx", "gtcrn.onnx")


@pytest.fixture(scope="module", autouse=True)
def running_wine():
    """While one program waits, the others start at once."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["env", "LC_ALL=C.UTF-8", *WINE, "cmd"], stdin=subprocess.PIPE, **quiet) as shell:
        yield
        shell.communicate(b"exit\r\n")


def on_drive(path):
    """Wine shows the whole file system as drive Z."""
    return "Z:" + str(path).replace("/", "\\")


def windows(*words, folder=None, variables=()):
    return execute(["env", "LC_ALL=C.UTF-8", *variables, *WINE, PROGRAM, *words], folder)


def check_same_files(model, folder, *flags):
    """The model is copied to a folder, and the files are written to another, with names that are not ASCII."""
    ours, theirs, copy = folder / "linux", folder / f"out {AWKWARD}", folder / AWKWARD
    for made in (ours, theirs, copy):
        made.mkdir()
    for part in model.parent.glob(f"{model.stem}.*"):
        shutil.copy(part, copy)
    assert aotc(model, "-o", ours / "net.c", *flags).returncode == 0
    (theirs / "net.c").write_text("an older file")
    done = windows(on_drive(copy / model.name), "-o", on_drive(theirs / "net.c"), *flags)
    assert done.returncode == 0, done.stderr
    assert sorted(os.listdir(theirs)) == sorted(os.listdir(ours))
    for path in ours.iterdir():
        assert (theirs / path.name).read_bytes() == path.read_bytes(), path.name


@pytest.mark.parametrize(
    ("make", "flags"),
    [
        (samples.detector, ["--weights", "external", "--self-test"]),
        (lambda: samples.with_fixed_sizes(samples.encoder()), ["--threads", "2", "--weight-type", "int8"]),
        (samples.brancher, ["--optimize", "size"]),
    ],
    ids=["detector", "encoder", "brancher"],
)
def test_the_same_bytes_as_on_linux(tmp_path, make, flags):
    path = tmp_path / f"{AWKWARD}.onnx"
    onnx.save(make(), path, save_as_external_data=True, location=f"{AWKWARD}.data", size_threshold=256)
    check_same_files(path, tmp_path, *flags)


@pytest.mark.parametrize("model", [m for m in listed_models() if m.path.name in REAL], ids=lambda model: model.name)
def test_the_same_bytes_for_real_models(tmp_path, model):
    check_same_files(model.path, tmp_path, *model.flags)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_the_same_bytes_for_caffe_in_utf16(tmp_path, encoding):
    check_same_files(write(tmp_path, "\ufeff# \U0001f600\n" + PLAIN, encoding=encoding), tmp_path)


def test_rule_folders_with_relative_and_long_paths(tmp_path):
    deep = tmp_path.joinpath(*[AWKWARD * 4] * 6)
    (deep / "lib").mkdir(parents=True)
    (deep / "lib" / "factor.lua").write_text("return 3 -- 三")
    (deep / "règle.lua").write_text(
        '\ufefflocal k = import "factor"\r\nrule "é" { match = Neg { "x" }, rewrite = function(m) return m.x * k end }',
    )
    onnx.save(graph("(float[3] x) => (y) { y = Neg(x) }"), deep / "m.onnx")
    relative = str(deep.relative_to(tmp_path)).replace("/", "\\")
    done = windows(f"{relative}\\m.onnx", "--rules", relative, "--report-rules", "-o", "Z:net.c", folder=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.decode() == "rules that fired:\n      1  é\n"
    assert (tmp_path / "net.h").read_text().startswith("/* m.onnx,")


def test_errors_leave_files_whole(tmp_path):
    model = graph("(float[300] x) => (y) { y = Add(x, w) }", w=random_array([300]))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="net.bin")
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    for words, status, message in (
        (["m.onnx", "-o", "NET.c", "--weights", "external"], 2, "would destroy"),
        ([f"{AWKWARD}.onnx", "-o", "net.c"], 1, f"{AWKWARD}.onnx: cannot read the file: No such file"),
        (["m.onnx", "-o", "Q:\\net.c"], 1, "its folder does not exist"),
        ([".", "-o", "net.c"], 1, "it is a folder"),
    ):
        done = windows(*words, folder=tmp_path)
        assert done.returncode == status and message in done.stderr.decode(), done.stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


COPIER = r"""
#include <wchar.h>
#include <windows.h>
int wmain(int count, wchar_t **words) {
    for (int i = 1; i + 1 < count; i++)
        if (wcscmp(words[i], L"-o") == 0) return !CopyFileW(L"built.exe", words[i + 1], FALSE);
    return 1;
}
"""


def test_verify_builds_and_runs_through_the_shell(tmp_path):
    """Debian has no C compiler that runs on Windows, so CC copies a program that was cross-compiled beforehand."""
    words = ["verify", shutil.copy(ROOT / "examples/digits/digits.onnx", tmp_path), "--target", "sse2"]
    mingw = "x86_64-w64-mingw32-gcc"
    execute(["env", f"CC={mingw}", AOTC, *words, "--keep", "kept", "--runner", "false"], tmp_path)
    shutil.copy(tmp_path / "kept/harness.exe", tmp_path / "built.exe")
    succeed([mingw, "-municode", "-x", "c", "-", "-o", "my cc.exe"], tmp_path, COPIER.encode())
    scratch = tmp_path / f"keep {AWKWARD}"
    for flags in ([], ["--keep", on_drive(scratch)]):
        done = windows(*words, *flags, folder=tmp_path, variables=['CC="my cc.exe"'])
        assert done.returncode == 0 and re.search(rb"on sse2", done.stdout), done.stdout + done.stderr
    assert not list((ROOT / "build" / "wine").glob("drive_c/users/*/**/Temp/aotc-*"))
