"""libaotc and libaotc_rt, linked as a user links them."""

import numpy as np
import onnx
import pytest

from tests.support import AOTC, PORTABLE, ROOT, aotc, check, generate, graph
from tests.support.compiler import execute, succeed

LIBRARIES = AOTC.parent / "lib"


def pattern(*shape):
    return (np.arange(np.prod(shape)) % 7 / 8 - 0.25).astype(np.float32).reshape(shape)


def example_as_onnx():
    text = """(float[1,16,16,3] image) => (scores) {
        [features] x = Transpose<perm=[0,3,1,2]>(image)
        [features] w = Transpose<perm=[0,3,1,2]>(filter)
        [features] a = Conv<pads=[1,1,1,1]>(x, w, bias)
        [features] b = Transpose<perm=[0,2,3,1]>(a)
        [features] features = Relu(b)
        [pooled] c = Transpose<perm=[0,3,1,2]>(features)
        [pooled] d = GlobalAveragePool(c)
        [pooled] pooled = Transpose<perm=[0,2,3,1]>(d)
        flat = Flatten(pooled)
        logits = MatMul(flat, dense)
        scores = Softmax(logits)
    }"""
    return graph(text, filter=pattern(8, 3, 3, 3), bias=pattern(8), dense=pattern(8, 4))


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    program = tmp_path_factory.mktemp("builder") / "build_network"
    source = ROOT / "examples" / "builder" / "build_network.c"
    dependencies = succeed(["pkg-config", "--libs", "lua5.4", "libprotobuf-c", "zlib", "jansson"]).decode().split()
    sanitizers = ["-fsanitize=address,undefined"] * (b"__asan" in succeed(["nm", "-u", LIBRARIES / "libaotc.a"]))
    libraries = [LIBRARIES / "libaotc.a", *dependencies, "-lm"]
    succeed([*PORTABLE.command, *sanitizers, "-I", ROOT / "include", source, *libraries, "-o", program])
    return program


def test_the_builder_gives_the_same_c_as_onnx(example, tmp_path):
    (tmp_path / "read").mkdir()
    onnx.save(example_as_onnx(), tmp_path / "tiny classifier", format="protobuf")
    assert aotc("tiny classifier", "-o", "read/net.c", folder=tmp_path).returncode == 0
    succeed([example, "-o", "net.c"], tmp_path)
    for name in ("net.c", "net.h"):
        assert (tmp_path / name).read_text() == (tmp_path / "read" / name).read_text()
    model = example_as_onnx()
    for node in model.graph.node:
        node.name = ""  # the reference wants no two alike
    check(model)


def test_the_library_exports_only_its_header():
    symbols = [
        line.split()[-1]
        for line in succeed(["nm", "-g", "--defined-only", LIBRARIES / "libaotc.a"]).decode().splitlines()[2:]
    ]
    header = (ROOT / "include" / "aotc.h").read_text()
    assert "aotc_compile" in symbols and [name for name in symbols if f"{name}(" not in header] == []
    succeed(
        ["g++", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", "-x", "c++", ROOT / "include" / "aotc.h"]
    )


TWO_MODELS = """
#include <stdio.h>
#include "top.h"
#include "low.h"
int main(void) {
    static char workspace[TOP_WORKSPACE_SIZE + LOW_WORKSPACE_SIZE];
    float x[] = {3, 9, 1, 5}, most[2], least[2];
    int64_t places[2];
    if (top_run(workspace, &(top_inputs){.x = x}, &(top_outputs){.y = most, .i = places})) return 1;
    if (low_run(workspace, &(low_inputs){.x = x}, &(low_outputs){.y = least, .i = places})) return 1;
    printf("%g %g %g %g", most[0], most[1], least[0], least[1]);
}
"""


def test_models_share_the_linked_runtime(tmp_path):
    models = [
        generate(
            graph(f"(float[4] x) => (y, i) {{ y, i = TopK<largest={largest}>(x, k) }}", k=[2]),
            "--runtime=link",
            "--target=portable",
            name=name,
        )
        for name, largest in (("top", 1), ("low", 0))
    ]
    (tmp_path / "main.c").write_text(TWO_MODELS)
    objects = [PORTABLE.compile(model.folder / f"{model.name}.c") for model in models]
    command = ["cc", *(f"-I{model.folder}" for model in models), "main.c", *objects, "-o", "main"]
    assert b"_rt_top_k" in execute([*command, "-lm"], tmp_path).stderr
    succeed([*command, f"-L{LIBRARIES}", "-laotc_rt", "-lm"], tmp_path)
    assert succeed(["./main"], tmp_path) == b"9 5 1 3"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_runtime_s_source_is_strict_c99(tmp_path, compiler):
    assert aotc("runtime", "-o", tmp_path / "rt.c").returncode == 0
    PORTABLE.but("-O0", compiler=compiler).compile(tmp_path / "rt.c")
