"""aotc verify, run and bench: building with the user's compiler, data from files, and finding the wrong kernel."""

import re

import numpy as np
import onnx
import pytest

from tests.support import ROOT, aotc, assert_close, graph, random_array, reference

L1_RULES = (ROOT / "examples" / "rules" / "l1_normalize.lua").read_text()
WHOLE_LAST_VECTOR = L1_RULES.replace('%     y:store("quotient", at, count)', "vec_store(${y:at(at)}, quotient);")
NETWORK = graph(
    """(float[n,19] x, float[19] b) => (y, z) {
        h = MatMul(x, w)  a = Abs(h)  s = ReduceSum(a, axes)  q = Div(h, s)
        t = MatMul(q, w)  y = Add(t, b)  z = Transpose(h) }""",
    w=random_array([19, 19]),
    axes=[1],
)
INPUTS = {"x": random_array([4, 19]), "b": random_array([19])}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Commands run here, build quickly and strictly, and must leave no temporary file."""
    temporary = tmp_path / "it's a $folder"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setenv("CFLAGS", "-O0 -std=c99 -Wall -Wextra -pedantic -Werror")
    monkeypatch.chdir(tmp_path)
    onnx.save(NETWORK, "model.onnx")
    yield tmp_path
    assert not list(temporary.iterdir())


def command(name, *words, status=0):
    done = aotc(name, "model.onnx", "--target", "portable", *words)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def verify_with(folder, rules):
    (folder / "mine.lua").write_text(rules)
    return command("verify", "--dim", "n=4", "--rules", "mine.lua", status=1)


def test_seeded_input_at_two_sizes():
    report = command("verify", "--dim", "n=1..40", "--rules", ROOT / "examples" / "rules" / "l1_normalize.lua")
    assert re.findall(r"seeded input, n = (\d+), on portable", report) == ["40", "7"]
    assert len(re.findall(r'"[yz]" float32\[.*\]: right', report)) == 4
    assert re.findall(r"n = (\d+)", command("verify", "--dim", "n=1..40", "--size", "n=3")) == ["3"]
    assert "not in its range" in command("verify", "--dim", "n=1..40", "--size", "n=41", status=2)


def test_seeded_indices_reach_the_whole_table(folder):
    onnx.save(graph("(int64[64] i) => (y) { y = Gather(table, i) }", table=random_array([40])), "model.onnx")
    (folder / "mine.lua").write_text("""rule "r" { match = Gather { const "t", "i" },
      rewrite = function(m) return not m.i.producer and Gather { m.t, Min { m.i, 30 } } end }""")
    command("verify")
    command("verify", "--rules", "mine.lua", status=1)


def test_a_planted_kernel_is_named(folder):
    report = verify_with(folder, L1_RULES.replace("vec_reduce_add(sums)", "vec_reduce_add(sums) * 1.01f"))
    assert re.search(r'"y" float32\[4,19\]: WRONG: element \[\d, \d+\]', report)
    assert '"z" float32[19,4]: right' in report
    assert re.search(r"The first kernel that departs: step 1, net_custom_\d \(L1Normalize\)\n  for Div q:", report)


def test_a_kernel_that_crashes_is_named(folder):
    report = verify_with(
        folder, L1_RULES.replace("vec sums = vec_zero();", "vec sums = vec_zero(); __builtin_abort();")
    )
    assert re.search(r"departs: step 1, .*\(L1Normalize\)\n.*\n  the program ended by signal 6", report)


def test_a_kernel_with_no_reference_is_the_suspect(folder):
    report = verify_with(folder, re.sub(r"  expand = .*\n", "", L1_RULES).replace("vec_abs(", "("))
    assert re.search(r"but for 1 that the reference cannot follow.\nThe first of those: step 1, .*L1Normalize", report)


def test_a_wrong_rule_is_told_from_a_wrong_kernel(folder):
    report = verify_with(folder, 'rule "r" { match = Abs { "x" }, rewrite = function(m) return Exp { m.x } end }')
    assert "but the graph that the rules made is not" in report


def test_a_kernel_that_goes_wrong_in_a_later_turn_of_a_loop(folder):
    text = """(float[3] x, int64 k) => (y) { n = Add(k, three)
        y = Loop(n, "", x) <body = turn (int64 i, bool c, float[3] v) => (bool d, float[3] u) {
            d = Identity(c)  e = Exp(v)  u = Add(e, v) }> }"""
    onnx.save(graph(text, three=3), "model.onnx")
    (folder / "mine.lua").write_text("""
        operator "CappedExp" { inputs = "x", expand = function(n) return Exp { n.x } end,
          kernel = "for (int i = 0; i < 3; i++) y[i] = expf(fminf(x[i], 1));" }
        rule "r" { match = Exp { "x" }, rewrite = function(m) return CappedExp { m.x } end }""")
    assert re.search(r"departs: .*\(CappedExp\)", command("verify", "--rules", "mine.lua", status=1))


def test_expected_outputs_from_npz_and_onnx_test_folders(folder):
    answers = reference(NETWORK, INPUTS)
    np.savez_compressed("good.npz", **INPUTS, **answers)
    assert "good.npz, on portable" in command("verify", "good.npz")
    np.savez("bad.npz", **INPUTS, y=answers["y"] + 0.01)
    assert "the data's outputs with neither" in command("verify", "bad.npz", status=1)
    assert "agrees" in command("verify", "bad.npz", "--tolerance", "0.1")

    for number, rows in enumerate((2, 5)):
        inputs = {**INPUTS, "x": random_array([rows, 19])}
        (folder / "sets" / f"test_data_set_{number}").mkdir(parents=True)
        for side, tensors in (("input", inputs), ("output", reference(NETWORK, inputs))):
            for i, array in enumerate(tensors.values()):
                onnx.save_tensor(onnx.numpy_helper.from_array(array), f"sets/test_data_set_{number}/{side}_{i}.pb")
    assert re.findall(r"test_data_set_\d, n = (\d)", command("verify", "sets")) == ["2", "5"]


def test_data_that_does_not_fit():
    np.savez("misnamed.npz", X=INPUTS["x"], b=INPUTS["b"])
    assert "belongs to no input or output" in command("verify", "misnamed.npz", status=1)
    np.save("narrow.npy", random_array([4, 18]))
    message = command("verify", "--input", "x=narrow.npy", status=1)
    assert 'input "x" is float32[4,18], where the model takes float32[4,19]' in message
    np.savez("partial.npz", x=INPUTS["x"], y=INPUTS["x"])
    assert 'has an expected output, but no input "b"' in command("verify", "partial.npz", status=1)


def test_a_runner_and_another_compiler(monkeypatch):
    monkeypatch.setenv("CC", "aarch64-linux-gnu-gcc")
    monkeypatch.setenv("LDFLAGS", "-static")
    assert "on neon" in command("verify", "--dim", "n=2", "--target", "neon", "--runner", "qemu-aarch64")
    assert "cannot be started" in command("verify", "--dim", "n=2", "--runner", "./absent", status=1)
    monkeypatch.setenv("CC", "false")
    assert "the C compiler, false, ended with status 1" in command("verify", "--dim", "n=2", status=1)


def test_states_threads_and_external_weights():
    text = "(float[1,3] x, float[t,3] past) => (y, now) { now = Concat <axis=0> (past, x) y = MatMul(now, w) }"
    onnx.save(graph(text, w=random_array([3, 2])), "model.onnx")
    flags = ("--dim", "t=0..8", "--state", "now=past", "--threads", "2", "--weights", "external")
    assert '"y" float32[1,2]: right' in command("verify", *flags, "--self-test")
    assert "2 threads" in command("bench", *flags, "--seconds", "0.01")


def test_flags_that_change_the_inputs_or_the_arithmetic():
    onnx.save(graph("(float[1,3,8,8] x) => (y) { y = Conv(x, w) }", w=random_array([64, 3, 7, 7])), "model.onnx")
    np.save("x.npy", random_array([1, 3, 8, 8]))
    command("calibrate", "--data", "x.npy", "-o", "table")
    for flags in (
        ("--image", "x=nv12", "--frame", "x=20x12", "--type", "y=float16", "--layout", "y=nhwc"),
        ("--weight-type", "int8"),
        ("--quantize", "table"),
    ):
        assert "agrees" in command("verify", *flags, "--self-test")


def test_run_writes_what_numpy_reads(folder):
    np.save("x.npy", INPUTS["x"].astype(np.float64))
    np.save("b.npy", INPUTS["b"])
    assert 'input "b" has no data' in command("run", "--input", "x=x.npy", "-o", "out", status=2)
    report = command("run", "--input", "x=x.npy", "--input", "b=b.npy", "-o", "out", "--keep", "kept")
    assert 'out/z.npy: "z" float32[19,4]' in report
    for name, expected in reference(NETWORK, INPUTS).items():
        assert_close(np.load(f"out/{name}.npy"), expected)
    assert (folder / "kept" / "net.c").exists()


def test_run_with_integers_sizes_from_data_and_a_status(folder):
    text = "(int32[n] i) => (found, y) { found = NonZero(i) y = Gather(table, i) }"
    onnx.save(graph(text, table=np.array([True, False, True])), "model.onnx")
    np.save("i.npy", np.array([0, 2, 0, 1]))
    command("run", "i.npy", "-o", "out")
    assert np.load("out/found.npy").tolist() == [[1, 3]]
    assert np.load("out/y.npy").tolist() == [True, True, True, False]
    np.save("i.npy", np.array([3]))
    assert "NET_ERROR_INDEX" in command("run", "i.npy", "-o", "other", status=1)
    assert not (folder / "other").exists()
    np.save("i.npy", np.array([0.5]))
    assert 'holds 0.5, and "i" is int32' in command("run", "i.npy", "-o", "other", status=1)


def test_bench_reports_latency_and_every_kernel():
    report = command("bench", "--dim", "n=1..8", "--seconds", "0.02")
    assert "target portable, 1 thread, n = 8\n" in report
    scale = {"us": 1, "ms": 1e3, "s": 1e6}
    times = [
        float(number) * scale[unit] for number, unit in re.findall(r"([\d.]+) (us|ms|s)\b", report.splitlines()[1])
    ]
    median, fastest, *tail = times
    assert 0 < fastest <= median <= tail[0] <= tail[1] <= tail[2]
    rows = re.findall(r"^ *(\d+) +[\d.]+ \w+ +([\d.]+)%", report, re.M)
    kernel_count = int(re.search(r"(\d+) kernels out", command("inspect", "--dim", "n=1..8"))[1])
    assert sorted(int(step) for step, _ in rows) == list(range(kernel_count))
    assert sum(float(share) for _, share in rows) == pytest.approx(100, abs=1)


def test_a_bare_array_goes_to_the_one_input_that_needs_data():
    text = "(float[3] past, float[3] x, float k) => (y, now) { now = Add(past, x) y = Mul(now, k) }"
    onnx.save(graph(text), "model.onnx")
    np.save("x.npy", [1, 2, 3])
    command("run", "x.npy", "--state", "now=past", "--const", "k=2", "-o", "out")
    assert np.load("out/y.npy").tolist() == [2, 4, 6]


def test_a_state_that_grows_starts_from_the_data():
    text = """(float[2,1,3] x, int64[t1] rows, float[2,t,3] past) => (y, now) {
        now = Concat<axis=1>(past, x) y = Gather<axis=1>(now, rows) }"""
    model = graph(text)
    onnx.save(model, "model.onnx")
    flags = ("--dim", "t=0..8", "--dim", "t1=t+1", "--state", "now=past")
    inputs = {"x": random_array([2, 1, 3]), "rows": np.array([3, 0, 2, 1]), "past": random_array([2, 3, 3])}
    np.savez("all.npz", **inputs)
    command("run", "all.npz", *flags, "-o", "out")
    assert_close(np.load("out/y.npy"), reference(model, inputs)["y"])
    assert "agrees" in command("verify", "all.npz", *flags)
    for length in (0, 3):
        np.savez("call.npz", x=inputs["x"], rows=np.arange(length + 1))
        assert f"from t = {length}\n" in command("bench", "call.npz", *flags, "--seconds", "0.01")


def with_kernel(folder, statements, graph_text="h = Neg(x) g = Exp(h) t = Transpose(g) y = MatMul(t, h)", fields=""):
    """Verifies a model whose Exp is this C, after the right answer has been stored."""
    onnx.save(graph(f"(float[3,5] x) => (y) {{ {graph_text} }}"), "model.onnx")
    (folder / "mine.lua").write_text(f"""
        operator "Mine" {{ inputs = "x", expand = function(n) return Exp {{ n.x }} end, {fields}
          kernel = [[
            % for i = 0, 2 do for j = 0, 4 do
              y[${{i * y.strides[1] + j * y.strides[2]}}] = expf(x[${{i * x.strides[1] + j * x.strides[2]}}]);
            % end end
            {statements}
          ]] }}
        rule "r" {{ match = Exp {{ "x" }}, rewrite = function(m) return Mine {{ m.x }} end }}""")
    return aotc("verify", "model.onnx", "--target", "portable", "--rules", "mine.lua").stdout


@pytest.mark.parametrize(
    "statements, reason",
    [
        ("y[15] = 0;", 'it reaches past the end of "y"'),
        ("y[16] = 0;", 'it reaches past the end of "y"'),
        ("y[4000] = 0;", 'it reaches past the end of "y"'),
        ("y[-1] = 0;", 'it writes before the start of "y"'),
        ("y[0] += 0 * *(volatile const float *)&x[15];", 'it reaches past the end of "x", which it is given to read'),
        ("(void)*(volatile const float *)&x[-1];", 'it reaches before the start of "x"'),
        ("((float *)x)[2] = 7;", 'it writes into "x", which it is given to read'),
        ("scratch[64] = 1;", 'it reaches past the end of "scratch"'),
        ("*(volatile int *)8 = 1;", "the program ended by signal 11"),
    ],
)
def test_a_kernel_that_leaves_its_operands_in_the_workspace_is_named(folder, statements, reason):
    report = with_kernel(folder, statements, fields="scratch = function() return 64 end,")
    assert re.search(rf"departs: step 1, net_custom_\d \(Mine\)\n.*\n  {reason}", report), report


def test_a_kernel_that_writes_into_its_neighbours_part_of_a_buffer_is_named(folder):
    joined = "g = Exp(x) h = Neg(x) y = Concat<axis=1>(g, h)"
    assert "agrees" in with_kernel(folder, "", joined, "strided = true,")
    assert 'it writes between the elements of "y"' in with_kernel(folder, "y[5] = 0;", joined, "strided = true,")


def test_a_template_that_stores_a_whole_last_vector(folder):
    (folder / "mine.lua").write_text(WHOLE_LAST_VECTOR)
    done = aotc("verify", "model.onnx", "--dim", "n=4", "--target", "native", "--rules", "mine.lua")
    assert done.returncode == 1 and re.search(r'\(L1Normalize\)\n.*\n  it reaches past the end of "y"', done.stdout)


def test_overruns_are_found_where_pages_cannot_be_protected(folder, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O0 -U__unix__")
    assert 'it writes past the end of "y"' in with_kernel(folder, "y[15] = 0;")


@pytest.mark.parametrize(
    "rules, fault",
    [
        (
            WHOLE_LAST_VECTOR,
            r'is wrong:\n.*\n.*\n.*, width = 7:\n.*\n.*\(L1Normalize\)\n.*\n +it reaches past the end of "y"',
        ),
        (L1_RULES.replace("vec_abs(", "("), r'is wrong:\n.*\n +"y1" float32\[3,16\]: WRONG: element'),
        (L1_RULES.replace("vec sums =", "vector sums ="), "cannot be run:\n  the C compiler"),
    ],
    ids=["overrun", "answer", "syntax"],
)
def test_rules_test_runs_templates(folder, rules, fault):
    (folder / "mine.lua").write_text(rules)
    done = aotc("rules", "--test", "mine.lua")
    assert done.returncode == 1 and "failures: 1" in done.stdout
    assert re.search(f'rule "fuse_l1_normalize", example 1: its generated code {fault}', done.stdout), done.stdout


def test_rules_test_builds_only_templates_unless_asked(folder, monkeypatch):
    softplus, l1_normalize = (ROOT / "examples" / "rules" / f"{name}.lua" for name in ("softplus", "l1_normalize"))
    assert aotc("rules", "--test", "--build-all", softplus, l1_normalize).returncode == 0
    monkeypatch.setenv("CC", "false")
    assert aotc("rules", "--test", softplus).returncode == 0
    assert aotc("rules", "--test", "--build-all", softplus).returncode == 1
    monkeypatch.setenv("CC", "./absent")
    done = aotc("rules", "--test", l1_normalize)
    assert done.returncode == 0 and "no template was run" in done.stderr


@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_run_of_bands_is_guarded_as_a_whole(folder, threads):
    text = "(float[1,8,h,64] x) => (y) { a = Conv<pads=[1,1,1,1]>(x, w) b = Relu(a) y = Conv<pads=[1,1,1,1]>(b, v) }"
    onnx.save(graph(text, w=random_array([32, 8, 3, 3]), v=random_array([8, 32, 3, 3])), "model.onnx")
    flags = ("--dim", "h=5..64", "--optimize", "size", "--threads", threads, "--keep", "kept")
    assert "agrees" in command("verify", *flags)
    assert re.search(r"net_bands_\d+_buffers\[0\] =", (folder / "kept" / "net.c").read_text())
