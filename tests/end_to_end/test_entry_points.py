"""Several models in one pair of files."""

import re

import numpy as np
import onnx
import pytest

from tests.support import NATIVE, aotc, assert_close, graph, random_array, reference
from tests.support.compiler import succeed

W, V = random_array([24, 24]), random_array([24, 24], seed="v")
ENCODER = graph("(float[2,n,24] x) => (k, peak) { h = MatMul(x, w) k = Tanh(h) peak = ReduceMax(h) }", w=W)
DECODER = graph(
    """(float[2,1,24] x, float[2,m,24] k) => (y) {
        q = MatMul(x, w)  t = Transpose<perm=[0,2,1]>(k)  s = MatMul(q, t)  p = Softmax(s)  y = MatMul(p, k) }""",
    w=W,
)
PREFILL = graph("(float[2,n,24] x) => (now_k, now_v) { now_k = MatMul(x, w) now_v = MatMul(x, v) }", w=W, v=V)
STEP = graph(
    """(float[2,1,24] x, float[2,t,24] past_k, float[2,t,24] past_v) => (y, now_k, now_v) {
        k = MatMul(x, w)  now_k = Concat<axis=1>(past_k, k)  u = MatMul(x, v)  now_v = Concat<axis=1>(past_v, u)
        y = Mul(now_k, now_v) }""",
    w=W,
    v=V,
)
MODELS = {"encoder": ENCODER, "decoder": DECODER, "prefill": PREFILL, "next": STEP}

PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
#include "net.h"
#define EXPECT(status, call) if ((call) != (status)) return fprintf(stderr, "%s", #call), 1
static char workspace[NET_WORKSPACE_SIZE];
static float x[2 * 9 * 24], y[2 * 12 * 24], z[2 * 9 * 24];
static void put(const float *data, size_t count) { fwrite(data, sizeof *data, count, stdout); }
int main(void) {
    if (!fread(x, sizeof x, 1, stdin)) return 1;
    (void)z;
    BODY
    return 0;
}
"""
X = random_array([2 * 9 * 24])


def rows(count):
    return X[: 2 * count * 24].reshape(2, count, 24)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name, model in MODELS.items():
        onnx.save(model, tmp_path / f"{name}.onnx")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def compile_models(words, status=0):
    done = aotc(*words.split(), "-o", "net.c", "--target", "native", "--verify-ir")
    assert done.returncode == status, done.stderr
    return done.stderr


def run(folder, body):
    (folder / "main.c").write_text(PROGRAM.replace("BODY", body))
    succeed([*NATIVE.command, "main.c", NATIVE.compile(folder / "net.c"), "-lm", "-pthread", "-o", "main"], folder)
    return np.frombuffer(succeed([folder / "main"], stdin=X.tobytes()), np.float32)


def figures(summary):
    return [int(re.search(rf"{name}: +(\d+)", summary)[1]) for name in ("weights", "workspace")]


def test_equal_weights_and_kernels_are_written_once(folder):
    alone = figures(compile_models("encoder.onnx --dim n=1..9"))
    kernels = (folder / "net.c").read_text().count("_KERNEL void")
    assert figures(compile_models("a=encoder.onnx b=encoder.onnx --dim n=1..9")) == alone
    assert (folder / "net.c").read_text().count("_KERNEL void") == kernels > 0
    compile_models("a=encoder.onnx b=encoder.onnx --dim a:n=1..9 --dim b:n=1..4")
    assert (folder / "net.c").read_text().count("_KERNEL void") > kernels


def test_each_entry_point_has_its_structs_and_flags(folder):
    flags = "--dim n=1..9 --shape decoder:k=2,5,24 --rename encoder:x=audio --output encoder:k --threads 2 --profile"
    compile_models(f"encoder.onnx decoder.onnx {flags} --self-test")
    body = """
        net_encoder_inputs a = {.audio = x, .n = 5};
        net_encoder_outputs b = {.k = z};
        net_decoder_inputs c = {.x = x, .k = z};
        net_decoder_outputs d = {.y = y};
        EXPECT(NET_OK, net_encoder_self_test(malloc(NET_ENCODER_SELF_TEST_SIZE)));
        EXPECT(NET_OK, net_decoder_self_test(malloc(NET_DECODER_SELF_TEST_SIZE)));
        EXPECT(NET_OK, net_encoder_run(workspace, &a, &b));
        EXPECT(NET_OK, net_decoder_run(workspace, &c, &d));
        EXPECT(1, net_encoder_info()->input_count);
        EXPECT(2, net_decoder_info()->input_count);
        put(y, NET_DECODER_OUT_Y_COUNT);"""
    k = reference(ENCODER, {"x": rows(5)})["k"]
    assert_close(run(folder, body), reference(DECODER, {"x": rows(1), "k": k})["y"].ravel())


def test_a_flag_goes_to_the_models_that_have_its_subject(folder):
    compile_models("prefill.onnx decoder.onnx --dim n=1..9 --dim m=5 --stream n --type now_*=float16 --last y")
    header = (folder / "net.h").read_text()
    assert '"now_v": float16[2, n, 24]' in header and "STREAM_DELAY" in header


@pytest.mark.parametrize("words", ["encoder.onnx decoder.onnx", "decoder.onnx encoder.onnx --dim m=1..9"])
def test_a_tensor_is_handed_over_with_its_length(folder, words):
    compile_models(f"{words} --dim n=1..9 --state encoder:k=decoder:k")
    body = """
        static net_state state;
        net_decoder_inputs c = {.x = x, .state = &state};
        net_decoder_outputs d = {.y = y};
        EXPECT(NET_ERROR_SIZE, net_decoder_run(workspace, &c, &d));
        for (int n = 9; n > 0; n -= 4) {
            net_encoder_inputs a = {.x = x, .n = n, .state = &state};
            net_encoder_outputs b = {.peak = z};
            EXPECT(NET_OK, net_encoder_run(workspace, &a, &b));
            EXPECT(n, state.m);
            EXPECT(NET_OK, net_decoder_run(workspace, &c, &d));
            EXPECT(NET_OK, net_decoder_run(workspace, &c, &d));
            put(y, NET_DECODER_OUT_Y_COUNT);
        }"""
    handed = [reference(ENCODER, {"x": rows(n)})["k"] for n in (9, 5, 1)]
    assert_close(run(folder, body), np.ravel([reference(DECODER, {"x": rows(1), "k": k})["y"] for k in handed]))


@pytest.mark.parametrize(
    "words, start",
    [
        ("prefill.onnx --state prefill:now_*=next:past_*", ".x = x, .n = 5"),
        (
            "prefill=next.onnx --shape prefill:x=2,5,24 --state prefill:now_*=past_* --state prefill:now_*=next:past_*",
            ".x = x",
        ),
    ],
    ids=["writes it", "grows it too"],
)
def test_a_cache_that_one_fills_and_another_grows(folder, words, start):
    compile_models(f"next.onnx --dim t=0..7 --state next:now_*=past_* {words}" + " --dim n=1..9" * (".n" in start))
    body = f"""
        static net_state state;
        net_prefill_inputs a = {{{start}, .state = &state}};
        net_prefill_outputs b = {{{"0" if ".n" in start else ".y = y"}}};
        net_next_inputs c = {{.x = x, .state = &state}};
        net_next_outputs d = {{.y = y}};
        EXPECT(sizeof state, sizeof(int64_t) + 2 * sizeof(float[2][7][24]));
        EXPECT(NET_OK, net_prefill_run(workspace, &a, &b));
        EXPECT(NET_OK, net_next_run(workspace, &c, &d));
        EXPECT(NET_OK, net_next_run(workspace, &c, &d));
        EXPECT(NET_ERROR_FULL, net_next_run(workspace, &c, &d));
        put(y, 2 * 7 * 24);"""
    whole = np.concatenate([rows(5), rows(1), rows(1)], axis=1)
    assert_close(run(folder, body), ((whole @ W) * (whole @ V)).ravel())


def test_the_calls_in_the_header_can_be_pasted(folder):
    compile_models("encoder.onnx decoder.onnx --dim n=4 --state encoder:k=decoder:k --type k=float16")
    calls = "\n".join(re.findall(r"^ \*     (.*)", (folder / "net.h").read_text(), re.MULTILINE))
    body = calls.partition("\n")[2] + "\nEXPECT(NET_OK, status); (void)y; put(decoder_out_y, 48);"
    assert run(folder, body).tolist() == [0] * 48


def test_a_path_with_an_equals_sign_is_a_path(folder):
    (folder / "encoder.onnx").rename("lr=3.onnx")
    compile_models("lr=3.onnx --dim n=2")
    assert " net_run(" in (folder / "net.h").read_text()
    compile_models("only=lr=3.onnx --dim only:n=2 --depfile net.d")
    assert " net_only_run(" in (folder / "net.h").read_text() and "lr=3.onnx" in (folder / "net.d").read_text()


@pytest.mark.parametrize(
    "words, status, message",
    [
        ("encoder.onnx ./encoder.onnx", 2, 'would both be the entry point "encoder"'),
        ("encoder.onnx model=decoder.onnx", 2, 'cannot be named "model"'),
        ("encoder.onnx absent.onnx", 1, "absent.onnx: cannot read"),
        ("encoder.onnx decoder.onnx --dim n=2", 1, 'decoder.onnx: input "k" has no size'),
        ("encoder.onnx decoder.onnx --dim n=2 --shape decoder:kk=1", 2, "decoder: --shape: the model has no input"),
        ("encoder.onnx decoder.onnx --dim n=2 --dim m=2 --dim q=2", 2, 'no input has a dimension named "q"'),
        ("encoder.onnx decoder.onnx --output k", 2, "as in --output encoder:k"),
        ("encoder.onnx decoder.onnx --target encoder:sse2", 2, "holds for the whole file"),
        ("encoder.onnx decoder.onnx --state encoder:kk=decoder:k", 2, "there is no such output"),
        ("encoder.onnx decoder.onnx --state encoder:k=decoder:kk", 2, 'decoder has no input "kk"'),
        ("encoder.onnx decoder.onnx --dim n=3 --dim m=4 --state k=k", 1, '"encoder:k" is float32[2,3,24], and "dec'),
        ("encoder.onnx decoder.onnx --dim n=1..3 --state k=k --self-test", 2, "cannot be empty"),
        ("prefill.onnx decoder.onnx --dim n=3 --state now_*=decoder:k", 1, "they would be one array"),
    ],
)
def test_mistakes_are_explained(folder, words, status, message):
    assert message in compile_models(words, status)
    assert not (folder / "net.c").exists()


def test_formats_mix(folder):
    (folder / "pool.prototxt").write_text("""input: "x" input_shape { dim: 1 dim: 1 dim: 2 dim: 2 }
        layer { name: "p" type: "Pooling" bottom: "x" top: "y" pooling_param { pool: AVE kernel_size: 2 } }""")
    compile_models("encoder.onnx pool.prototxt --dim n=2")
    body = """
        net_pool_inputs a = {.x = x};
        net_pool_outputs b = {.y = y};
        EXPECT(NET_OK, net_pool_run(workspace, &a, &b));
        put(y, 1);"""
    assert_close(run(folder, body), X[:4].mean(keepdims=True))
