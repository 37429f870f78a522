"""The command line's flags, exit statuses and files."""

import re

import numpy as np
import onnx
import pytest

from tests.support import AOTC, ROOT, aotc, check, generate, graph, random_array, refusal
from tests.support.compiler import execute, succeed

RELU = graph("(float[2,3] x) => (y) { y = Relu(x) }")
CHAIN = graph(
    """(float[2] x, float[2] bias, string[N] words) => (y, counts) {
        inner = Exp(x)
        [last] y = Add(inner, bias)
        counts = Unknown(words)
    }"""
)


@pytest.fixture
def folder(tmp_path):
    onnx.save(RELU, tmp_path / "model.onnx")
    return tmp_path


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_the_manual_has_every_flag():
    done = aotc("--help")
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    flags = re.findall(r"^  (--[a-z-]+)", done.stdout, re.MULTILINE)
    assert done.returncode == 0 and "--shape" in flags
    assert [flag for flag in flags if flag not in manual] == []


def test_version():
    assert re.fullmatch(r"aotc \d+\.\d+\.\d+\n", aotc("--version").stdout)


@pytest.mark.parametrize(
    "words, message",
    [
        ("", "no model was named"),
        ("model.onnx", "no output was named"),
        ("model.onnx net.c", "no output was named"),
        ("model.onnx -o", "-o needs a value"),
        ("model.onnx --name --no-rules -o net.c", "--name needs a value"),
        ("model.onnx -o net", "ends in .c"),
        ("model.onnx -o net.c --shapes x=1", 'did you mean "--shape"'),
        ("model.onnx -o net.c --no-rules=1", "takes no value"),
        ("model.onnx -o net.c --name 7up", "not a C identifier"),
        ("model.onnx -o net.c --weights far", "embed|incbin|external"),
        ("model.onnx -o net.c --threads 0", "above 0"),
        ("model.onnx -o net.c --threads 65", "the limit is 64"),
        ("model.onnx -o net.c --target vax", "avx2"),
        ("model.onnx -o net.c --dump nothing", "the stages: type, state, resolve"),
        ("model.onnx -o net.c --shape 2,3", 'there is no "="'),
        ("model.onnx -o net.c --rename x=a --rename x=b", "two values"),
        ("model.onnx -o net.c --rename z=a", 'no input, output or run-time size "z"'),
        ("model.onnx -o net.c --rename x=int", "a keyword"),
        ("model.onnx -o net.c --rename x=a.b", "not a C identifier"),
    ],
)
def test_bad_usage(folder, words, message):
    done = aotc(*words.split(), folder=folder)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("aotc: error: ") and message in done.stderr
    assert names(folder) == ["model.onnx"]


def test_flags_go_anywhere_in_either_form(folder):
    done = aotc("--name=tiny", "-o", "my-model.c", "model.onnx", "--target", "portable", folder=folder)
    assert (done.returncode, done.stdout) == (0, "")
    assert re.search(r"1 node in, 1 kernel out\n  weights: +0 bytes\n  workspace: +\d+ bytes", done.stderr)
    assert names(folder) == ["model.onnx", "my-model.c", "my-model.h"]
    assert "int tiny_run(" in (folder / "my-model.h").read_text()
    assert not re.search(
        r"\b(net|NET|rt|RT|vec|VEC)_", re.sub(r"(?s)/\*.*?\*/", "", (folder / "my-model.c").read_text())
    )


def test_the_name_defaults_to_the_stem():
    assert "int my_model_run(" in generate(RELU, name="my-model").header


def test_dumps_need_no_output(folder):
    done = aotc("model.onnx", "--dump", "resolve", "--verify-ir", folder=folder)
    assert "%y: float32[2,3] = Relu(%x)" in done.stdout
    assert names(folder) == ["model.onnx"]


def test_the_edits_of_flags_are_passes(folder):
    text = "(float[1,3,4,4] x, float[2] past) => (y, now) { y = Conv(x, w) now = Neg(past) }"
    onnx.save(graph(text, w=random_array([8, 3, 1, 1])), folder / "model.onnx")
    np.savez(folder / "x.npz", x=random_array([1, 3, 4, 4]), past=random_array([2]))
    succeed([AOTC, "calibrate", "model.onnx", "--data", "x.npz", "-o", "table"], folder)
    flags = ["--type=y=float16", "--state=now=past", "--image=x=rgb", "--layout=y=nhwc", "--quantize=table"]
    report = succeed([AOTC, "model.onnx", *flags, "--dump=all", "--time-passes", "--verify-ir"], folder).decode()
    dumps = dict(re.findall(r"^# after (\S+)\n(.*?)^\S+ +[\d.]+ s$", report, re.M | re.S))
    assert list(dumps)[:5] == ["type", "state", "resolve", "image", "port-layout"]
    assert "Cast" in dumps["type"]
    assert "aotc.Image" in dumps["image"] and "aotc.Image" not in dumps["resolve"]
    assert "float16[1,4,4,8]" in dumps["port-layout"] and "float16[1,4,4,8]" not in dumps["image"]
    assert (
        "int8" in dumps["quantize"].replace("uint8", "").partition("the error")[0] and " int8[" not in dumps["simplify"]
    )
    plain = succeed([AOTC, "model.onnx", "--time-passes"], folder).decode()
    assert {"type", "state", "image", "port-layout", "quantize"}.isdisjoint(plain.split())


def test_a_failed_write_leaves_the_old_files(folder):
    onnx.save(graph("(float[9000] x) => (y) { y = Add(x, b) }", b=random_array([9000])), folder / "model.onnx")
    for name in ("net.c", "net.h"):
        (folder / name).write_text("old")
    done = execute(["sh", "-c", 'ulimit -f 32; exec "$0" model.onnx -o net.c', AOTC], folder)
    assert done.returncode == 1 and b"cannot write net.c" in done.stderr
    assert names(folder) == ["model.onnx", "net.c", "net.h"]
    assert (folder / "net.c").read_text() == (folder / "net.h").read_text() == "old"


def test_outputs_that_cannot_be_written(folder):
    assert "its folder does not exist" in aotc("model.onnx", "-o", "absent/net.c", folder=folder).stderr
    (folder / "net.c").mkdir()
    assert "not a regular file" in aotc("model.onnx", "-o", "net.c", folder=folder).stderr
    assert names(folder) == ["model.onnx", "net.c"]


def test_renames_come_before_automatic_names():
    model = graph('(float[N] a, float[N] "b.1") => (y) { y = Add(a, "b.1") }')
    header = generate(model, "--dim=N=1..9", "--rename=b.1=a", "--rename=N=length", "--rename=y=sum").header
    for text in (
        "*a_2;",
        "*a;",
        "int64_t length;",
        "*sum;",
        "sum_shape[1];",
        '"y": float32[length]',
        "NET_OUT_SUM_COUNT 9",
    ):
        assert text in header


def test_names_like_the_generated_code_s_own():
    fields = ["net_run", "rt_min", "vec", "NET_OK", "NULL", "size", "in", "x", "X", "y_shape"]
    inputs = ", ".join(f"float[vec_size] {name}" for name in fields)
    model = graph(f"({inputs}) => (y, y_shape_) {{ y = Sum({', '.join(fields)}) y_shape_ = Neg(y) }}")
    program = check(model, "--dim", "vec_size=1..4", "--rename", "y_shape_=y_shape")
    assert "NET_IN_X_2_COUNT" in program.generated.header and "y_shape_2[1]" in program.generated.header


def test_output_drops_what_it_does_not_need():
    header = generate(CHAIN, "--output", "inner", "--shape", "bias=2").header
    assert "*inner;" in header and "bias" not in header and "words" not in header
    header = generate(CHAIN, "--output", "y", "--output", "inner").header
    assert header.index("*y;") < header.index("*inner;")


def test_output_helps_to_find_the_tensor():
    assert 'did you mean "inner"' in refusal(CHAIN, "--output", "iner", status=2)
    assert 'its result is "y"' in refusal(CHAIN, "--output", "last", status=2)
