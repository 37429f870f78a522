"""aotc.compile, and calls of what it returns."""

import concurrent.futures
import multiprocessing
import threading
import tracemalloc

import aotc
import ml_dtypes
import numpy as np
import onnx
import pytest

from tests.support import ROOT, assert_close, generate, graph, random_array, reference


def masked():
    text = "(float[n,4] x, float[m] mask) => (y, total) { y = MatMul(x, w)  total = ReduceSum <keepdims=0> (mask) }"
    return graph(text, w=random_array([4, 3]))


def feed_of(n):
    return {"x": random_array([n, 4]), "mask": random_array([2 * n + 1])}


def compile_masked(**flags):
    return aotc.compile(masked(), shape={"x": "n:2..8/2,4", "mask": "2*n+1"}, **flags)


def check_answers(model, proto, feed):
    expected = reference(proto, feed)
    for tensor, actual in zip(model.get_outputs(), model.run(None, feed), strict=True):
        assert_close(actual, expected[tensor.name])


def test_ranges_and_the_ways_to_hold_an_input():
    model = compile_masked()
    assert [(t.name, t.type, t.shape) for t in model.get_inputs() + model.get_outputs()] == [
        ("x", "tensor(float)", ["n", 4]),
        ("mask", "tensor(float)", ["2*n + 1"]),
        ("y", "tensor(float)", ["n", 3]),
        ("total", "tensor(float)", []),
    ]
    for n in (2, 8, 8, 2):
        check_answers(model, masked(), feed_of(n))
    feed = feed_of(4)
    x, (y,) = feed["x"], model.run(["y"], feed)
    misaligned = np.frombuffer(b"." + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    read_only = np.frombuffer(x.tobytes(), np.float32).reshape(x.shape)
    for same in (np.asfortranarray(x), np.repeat(x, 2, 1)[:, ::2], x.astype(">f4"), x.tolist(), misaligned, read_only):
        total, again = model.run(["total", "y"], feed | {"x": same})
        assert total.shape == () and again is not y
        np.testing.assert_array_equal(again, y)


def test_a_wrong_call_is_named():
    model, good = compile_masked(), feed_of(4)
    wrong = {
        'no input "maks"\n  did you mean "mask"': {"x": good["x"], "maks": good["mask"]},
        'no input "other"\n  the inputs: "x", "mask"': good | {"other": 1},
        r'"mask", float32\[2\*n \+ 1\], is missing': {"x": good["x"]},
        '"x" is float64, and the model takes float32': good | {"x": np.zeros((4, 4))},
        '"x" is int32': good | {"x": np.zeros((4, 4), np.int32)},
        '"x" is object': good | {"x": None},
        '"x" cannot be read as': good | {"x": [[1], [1, 2]]},
        r'"x" has shape \[16\], and the model takes float32\[n, 4\]': good | {"x": good["x"].ravel()},
        r'"x" has shape \[4, 3\]': good | {"x": good["x"][:, :3]},
        "so n is 3; the model was compiled for 2 to 8 in steps of 2": feed_of(3),
        "so n is 10;": feed_of(10),
        r'"mask" has shape \[5\], .* which in this call is \[9\]': good | {"mask": good["mask"][:5]},
        "must be a dict": [good["x"], good["mask"]],
    }
    for message, feed in wrong.items():
        model.run(None, good)
        with pytest.raises(aotc.InputError, match=message):
            model.run(None, feed)
    with pytest.raises(aotc.InputError, match='no output "totl"\n  did you mean "total"'):
        model.run(["totl"], good)


def test_errors_and_notes_are_the_compilers(tmp_path, monkeypatch):
    with pytest.raises(aotc.CompileError, match="there is no flag --shap.*\n.*--shape"):
        aotc.compile(masked(), shap={"x": "1,4"})
    with pytest.raises(aotc.CompileError, match="absent.onnx"):
        aotc.compile(tmp_path / "absent.onnx")
    with pytest.raises(aotc.CompileError, match="not a int"):
        aotc.compile(3)
    with pytest.warns(aotc.Note, match='dimension "n" has no size') as caught:
        aotc.compile(masked(), dim={"m": 3})
    assert caught[0].filename == __file__
    for compiler, message in (("false", "ended with status 1"), ("no-such-cc", "no-such-cc, cannot be found")):
        monkeypatch.setenv("CC", compiler)
        with pytest.raises(aotc.CompileError, match=message):
            compile_masked()


def test_sizes_from_the_data_and_statuses():
    proto = graph(
        "(float[2,3] x, int64 i) => (first, places) { first = Gather(table, i)  places = NonZero(x) }",
        table=random_array([5, 2]),
    )
    model = aotc.compile(proto.SerializeToString())
    assert model.get_outputs()[1].shape == [2, None]
    for x in (np.eye(2, 3), np.ones((2, 3)), np.zeros((2, 3))):
        check_answers(model, proto, {"x": x.astype(np.float32), "i": np.array(4)})
    with pytest.raises(aotc.RunError, match="an index is outside its table") as caught:
        model.run(None, {"x": np.ones((2, 3), np.float32), "i": 5})
    assert caught.value.status == 5


@pytest.mark.filterwarnings("ignore::aotc.Note")
def test_a_seed_goes_among_the_inputs():
    model, x = aotc.compile(graph("(float[9] x) => (y) { y = RandomUniformLike(x) }")), np.zeros(9, np.float32)
    draws = [model.run(None, {"x": x} | seed)[0].tolist() for seed in ({}, {"seed": 5}, {}, {"seed": 5})]
    assert draws[0] == draws[2] != draws[1] == draws[3]


def test_a_state_that_grows():
    text = """(float[n] x, float[p] past, float[m] mask) => (y, present) {
        present = Concat <axis=0> (past, x)  y = Mul(present, mask) }"""
    shape = {"x": "n:1..2", "past": "p:0..4", "mask": "p+n"}
    model = aotc.compile(graph(text), shape=shape, state={"present": "past"})
    assert model.run(None, {"x": [1, 2], "mask": [1, 1]})[0].tolist() == [1, 2]
    with pytest.raises(aotc.InputError, match=r"which in this call is \[4\]"):
        model.run(None, {"x": np.float32([3, 4]), "mask": np.float32([1, 1])})
    assert model.run(None, {"x": [3, 4], "mask": [1, 0, 1, 1]})[0].tolist() == [1, 0, 3, 4]
    with pytest.raises(aotc.RunError, match="the state is full"):
        model.run(None, {"x": [5], "mask": [1] * 5})
    assert model.state.p == 4
    model.reset()
    assert model.run(None, {"x": [5], "mask": [2]})[0].tolist() == [10]


def test_entry_points_hand_over_a_state():
    prefill = graph("(float[n] x) => (now) { now = Neg(x) }")
    step = graph("(float[1] x, float[n] past) => (y, now) { now = Concat <axis=0> (past, x)  y = Abs(now) }")
    model = aotc.compile(
        {"prefill": prefill, "next": step},
        dim={"prefill:n": "1..3", "next:n": "0..5"},
        state={"prefill:now": "next:past", "next:now": "past"},
    )
    for start in ([1, 2, 3], [4]):
        assert model["prefill"].run(None, {"x": start}) == []
        assert model["next"].run(None, {"x": [7]})[0].tolist() == [*start, 7]
        assert model["next"].run(None, {"x": [8]})[0].tolist() == [*start, 7, 8]
    with pytest.raises(aotc.InputError, match=r'name one: model\["prefill"]'):
        model.run(None, {"x": [1]})
    with pytest.raises(aotc.InputError, match='did you mean "next"'):
        model["nxet"]


def test_threads_take_turns_at_a_state():
    proto = graph("(float[1] x, float[1] sum) => (y, next) { next = Add(sum, x)  y = Neg(next) }")
    model, feed = aotc.compile(proto, state={"next": "sum"}), {"x": np.float32([1])}
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: -model.run(None, feed)[0][0], range(500)))
    assert sorted(answers) == list(range(1, 501))


def test_calls_overlap_without_the_interpreters_lock(tmp_path, monkeypatch):
    """The operator returns only when two calls are inside it at once."""
    (tmp_path / "meet.lua").write_text(
        'operator "test.Meet" { inputs = "x", shape = function(n) return n.x end, call = "meet" }'
    )
    (tmp_path / "meet.c").write_text("""#include <time.h>
        #include "net.h"
        static _Atomic int inside;
        int meet(const aotc_rt_call *call) {
            inside++;
            for (time_t end = time(0) + 60; inside < 2;) if (time(0) > end) return 7;
            *(float *)call->outputs[0].data = *(float *)call->inputs[0].data;
            return 0;
        }""")
    monkeypatch.setenv("LDLIBS", str(tmp_path / "meet.c"))
    proto = graph("(float[1] x) => (y) { a = Neg(x)  b = test.Meet(a)  y = Add(b, a) }", domains={"test": 1})
    model, answers = aotc.compile(proto, rules=[tmp_path / "meet.lua"]), {}
    threads = [threading.Thread(target=lambda x=x: answers.update({x: model.run(None, {"x": [x]})})) for x in (1, 2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert {x: y[0][0] for x, y in answers.items()} == {1: -2, 2: -4}


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_pool_works_after_a_fork():
    proto = graph("(float[256,256] x) => (y) { y = MatMul(x, w) }", w=random_array([256, 256]))
    model, feed = aotc.compile(proto, threads=2), {"x": random_array([256, 256])}
    check_answers(model, proto, feed)
    (y,) = model.run(None, feed)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(model.run(None, feed)[0], y), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_inputs_are_not_copied():
    model = aotc.compile(graph("(float[1000000] x) => (y) { y = ReduceSum(x) }"))
    feed = {"x": np.ones(1000000, np.float32)}
    tracemalloc.start()
    answers = [model.run(None, feed)[0][0] for _ in range(2)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert answers == [1000000] * 2 and peak < 400000


def test_keywords_types_and_names():
    proto = graph("(bfloat16[n] x, float[2] k, bool flip) => (y) { f = Cast <to=1> (x)  y = Where(flip, k, f) }")
    proto.graph.input[0].name = proto.graph.node[0].input[0] = 'a": [é] */'
    model = aotc.compile(
        proto, dim={"n": 2}, const={"k": np.float32([5, 6]), "flip": False}, type={"y": np.float16}, strict_math=True
    )
    (y,) = model.run(None, {'a": [é] */': np.array([1, 2], ml_dtypes.bfloat16)})
    assert y.dtype == np.float16 and y.tolist() == [1, 2]


def test_names_and_formulas_that_are_too_long_for_a_line():
    name, size = "a_long_name" * 13, "a_long_size" * 6
    proto = graph(f"(float[{size}] x, float[m] {name}) => (y_{name}) {{ y_{name} = Concat <axis=0> (x, {name}) }}")
    model = aotc.compile(proto, dim={size: "1..3"}, shape={name: f"max({size},2)+{size}*{size}"})
    check_answers(model, proto, {"x": random_array([2]), name: random_array([6])})
    with pytest.raises(aotc.InputError, match=r"which in this call is \[3]"):
        model.run(None, {"x": random_array([1]), name: random_array([6])})


def test_nv12_takes_two_planes():
    model = aotc.compile(
        graph("(float[1,3,4,6] x) => (y) { y = Neg(x) }"), image={"x": "nv12"}, yuv={"x": "bt601-full"}
    )
    luma = random_array([4, 6], np.uint8, 0, 255)
    (y,) = model.run(None, {"x": luma, "x_chroma": np.full((2, 3, 2), 128, np.uint8)})
    assert_close(y, np.broadcast_to(-luma.astype(np.float32), (1, 3, 4, 6)))


def test_a_frame_and_a_crop_of_it():
    model = aotc.compile(graph("(float[1,3,4,6] x) => (y) { y = Neg(x) }"), image={"x": "rgb"})
    picture = random_array([9, 9, 3], np.uint8, 0, 255)
    for frame in (picture[2:6, 1:7], picture[:4, :6].copy(), picture[5:1:-1, :6, ::-1]):
        assert_close(model.run(None, {"x": frame})[0], -frame.transpose(2, 0, 1)[None].astype(np.float32))
    with pytest.raises(aotc.InputError, match="another size or format"):
        model.run(None, {"x": picture[:, :, 0]})


def test_the_cache_is_by_content(tmp_path):
    def built():
        return {path.name: path.stat().st_mtime_ns for path in (tmp_path / "cache").iterdir()}

    def answer(factor):
        onnx.save(graph("(float[2] x) => (y) { y = Mul(x, k) }", k=np.float32([factor, 1])), tmp_path / "model.onnx")
        return aotc.compile(tmp_path / "model.onnx").run(None, {"x": [1, 1]})[0][0]

    assert answer(2) == 2
    first = built()
    assert answer(2) == 2 and built() == first and len(first) == 1
    assert answer(3) == 3


def test_switches_of_saved_files_leave_the_next_keyword_alone(tmp_path):
    digits = ROOT / "examples/digits/digits.onnx"
    model = aotc.compile(digits, strict_math=True, optimize="size", firmware=True)
    model.save(tmp_path / "net.c", strict_math=False)
    assert (tmp_path / "net.c").read_text() == generate(digits, "--optimize", "size").source
    assert (tmp_path / "library.properties").exists()


def test_save_writes_what_the_command_does(tmp_path, monkeypatch):
    digits = tmp_path / "digits.onnx"
    digits.write_bytes((ROOT / "examples/digits/digits.onnx").read_bytes())
    monkeypatch.chdir(tmp_path)
    model = aotc.compile("digits.onnx", optimize="size", name="first")
    monkeypatch.chdir(tmp_path / "cache")
    model.save("net.c", name="net")
    assert (tmp_path / "cache/net.c").read_text() == generate(digits, "--optimize", "size").source
    digits.unlink()
    with pytest.raises(aotc.CompileError, match="digits.onnx has changed"):
        model.save("other.c")
