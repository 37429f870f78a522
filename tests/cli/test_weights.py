"""The three ways in which weights reach the program."""

import re

import numpy as np
import onnx
import pytest

from tests.support import NEON, PORTABLE, aotc, build, check, generate, graph, random_array, random_inputs
from tests.support.compiler import succeed

WRONG_WEIGHTS = 6
CLANG = PORTABLE.but(compiler="clang")


def product(seed=0):
    return graph("(float[3,70] x) => (y) { y = MatMul(x, w) }", w=random_array([70, 40], seed=seed))


@pytest.mark.parametrize("mode", ["embed", "incbin", "external"])
@pytest.mark.parametrize("toolchain", [PORTABLE, CLANG, NEON], ids=str)
def test_every_mode_agrees(mode, toolchain):
    program = check(product(), "--weights", mode, toolchain=toolchain)
    assert (program.folder / "net.bin").exists() == (mode != "embed")


@pytest.mark.parametrize("mode", ["incbin", "external"])
def test_a_model_without_weights(mode):
    check(graph("(float[3] x) => (y) { y = Neg(x) }"), "--weights", mode)


def test_every_pair_of_bytes_survives_embedding():
    pairs = np.arange(1 << 16, dtype=np.uint16)
    program = build(graph("() => (w) {}", w=pairs), toolchain=CLANG)
    np.testing.assert_array_equal(program.run({})["w"], pairs)


def test_equal_weights_are_stored_once():
    w = random_array([1000])
    summary = generate(graph("(float[1000] x) => (y) { s = Sub(x, a) y = Max(s, b) }", a=w, b=w), "--no-rules").stderr
    assert 4000 <= int(re.search(r"weights: +(\d+)", summary)[1]) < 4200


def test_another_model_s_weights_give_a_status():
    program = build(product(), "--weights", "external", toolchain=PORTABLE)
    other = generate(product(seed=1), "--weights", "external", "--target", "portable")
    (other.folder / "net.bin").replace(program.folder / "net.bin")
    assert program.status(random_inputs(product())) == WRONG_WEIGHTS


def test_incbin_builds_from_any_folder_and_can_move(tmp_path):
    onnx.save(product(), tmp_path / "model.onnx")
    home, elsewhere = tmp_path / 'a "b" \\ é', tmp_path / "elsewhere"
    home.mkdir()
    elsewhere.mkdir()
    assert aotc("../model.onnx", "-o", "net.c", "--weights=incbin", "--target=portable", folder=home).returncode == 0
    succeed(["clang", "-c", home / "net.c"], elsewhere)
    (home / "net.bin").replace(elsewhere / "moved.bin")
    succeed(["gcc", '-DNET_WEIGHTS_FILE="moved.bin"', "-c", home / "net.c"], elsewhere)


@pytest.mark.parametrize("triple", ["arm64-apple-macos", "x86_64-w64-windows-gnu", "i686-w64-windows-gnu"])
def test_incbin_assembles_for_other_object_formats(triple):
    generated = generate(product(), "--weights", "incbin")
    section = generated.source.split("======== Weights ======== */")[1].split("/* ========")[0]
    (generated.folder / "part.c").write_text(section + "const char *first(void) { return net_weights; }\n")
    succeed(["clang", "-target", triple, "-Werror", "-c", "part.c"], generated.folder)
    assert (generated.folder / "net.bin").read_bytes() in (generated.folder / "part.o").read_bytes()


def test_large_weights_suggest_incbin():
    model = graph("() => (w) {}", w=np.full(33_000_000, ord("a"), np.uint8))
    assert "--weights incbin" in generate(model, "--target", "portable").stderr


def test_the_model_s_own_data_is_never_overwritten(tmp_path):
    onnx.save(product(), tmp_path / "net.onnx", save_as_external_data=True, location="net.bin")
    before = (tmp_path / "net.bin").read_bytes()
    done = aotc("net.onnx", "-o", "net.c", "--weights", "external", folder=tmp_path)
    assert done.returncode == 2 and "writing net.bin would destroy" in done.stderr
    assert (tmp_path / "net.bin").read_bytes() == before
