"""Operators from users: compositions, kernel templates and C functions; and the manual's examples."""

import re

import numpy as np
import pytest

from tests.support import (
    EVERY_TARGET,
    PORTABLE,
    ROOT,
    Program,
    aotc,
    assert_agree,
    assert_close,
    build,
    check,
    generate,
    graph,
    random_array,
    reference,
    refusal,
)

EXAMPLES = ROOT / "examples" / "rules"
MANUAL = (ROOT / "docs" / "rules.md").read_text()
L1_NORMALIZE = "a = Abs(x) s = ReduceSum(a, axes) q = Div(x, s)"


def blocks(language, containing=""):
    return [text for text in re.findall(rf"```{language}\n(.*?)```", MANUAL, re.S) if containing in text]


def rules(folder, text):
    (folder / "mine.lua").write_text(text)
    return "--rules", folder / "mine.lua"


def custom(text, **weights):
    return graph(text, domains={"com.example": 1}, **weights)


@pytest.mark.parametrize("number", range(len(blocks("lua"))))
def test_the_manuals_lua_loads_and_passes(tmp_path, number):
    done = aotc("rules", "--test", *rules(tmp_path, blocks("lua")[number]))
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_tutorial_says_what_happens(tmp_path):
    for example in EXAMPLES.glob("*.lua"):
        assert example.read_text() in blocks("lua")
        assert len(example.read_text().splitlines()) < 40
        (tmp_path / example.name).write_text(example.read_text())
    text = f"""(float[4,19] x) => (log_1, sum) {{ {L1_NORMALIZE}
        exp_1 = Exp(q)  add_1 = Add(exp_1, one)  log_1 = Log(add_1)
        exp_2 = Exp(x)  add_2 = Add(one, exp_2)  log_2 = Log(add_2)  sum = Add(log_2, exp_2) }}"""
    (tmp_path / "model.onnx").write_bytes(graph(text, one=1.0, axes=[1]).SerializeToString())
    sessions = re.findall(r"^\$ aotc (.*)\n((?:[^$].*\n)*)", "".join(blocks("console")), re.M)
    assert len(sessions) == 4
    for command, expected in sessions:
        done = aotc(*command.split(), folder=tmp_path)
        assert done.returncode == 0
        assert expected in done.stdout + done.stderr


def test_an_unknown_operator_points_to_all_three_ways():
    message = refusal(custom("(float[3] x) => (y) { y = com.example.Median(x) }"))
    assert all(word in message for word in ("com.example.Median", "--rules", "expand", "kernel", "call"))


def test_composition(tmp_path):
    flags = rules(tmp_path, blocks("lua", "ScaledSum")[0])
    model = custom("(float[5] x) => (y) { t = com.example.ScaledSum(x) y = com.example.ScaledSum <alpha=3.0> (t, x) }")
    x = random_array([5])
    assert_close(build(model, *flags, toolchain=PORTABLE).run({"x": x})["y"], 4 * x)
    for node, message in {
        "(k)": 'node "y" (com.example.ScaledSum): needs a float input, not int64',
        "(x, x, x)": "at most 2 inputs",
        '("", x)': 'input "a" of com.example.ScaledSum is missing',
        "<alpah=1.0> (x)": 'did you mean "alpha"?',
        '<alpha="one"> (x)': "must be of kind float",
    }.items():
        assert message in refusal(
            custom(f"(float[5] x, int64[5] k) => (y) {{ y = com.example.ScaledSum {node} }}"), *flags
        )


def test_a_requirement_on_sizes_is_checked_at_run_time(tmp_path):
    text = """operator "com.example.Even" { inputs = "x", expand = function(n)
      require_equal(n.x.count % 2, 0, "needs an even count, not %s", n.x.count) return -n.x end }"""
    model = custom("(float[n] x) => (y) { y = com.example.Even(x) }")
    assert "needs an even count, not 3" in refusal(model, *rules(tmp_path, text), "--dim", "n=3")
    program = build(model, *rules(tmp_path, text), "--dim", "n=1..8", toolchain=PORTABLE)
    assert [program.status({"x": random_array([n])}) != 0 for n in (3, 4)] == [True, False]


@pytest.mark.parametrize("toolchain", EVERY_TARGET, ids=str)
def test_kernel_with_an_epilogue_on_every_target(toolchain):
    text = f"(float[2,3,width] x, float[width] b) => (y) {{ {L1_NORMALIZE} t = Add(q, b) y = Relu(t) }}"
    model = graph(text, axes=[-1])
    program = build(model, "--rules", EXAMPLES / "l1_normalize.lua", "--dim", "width=1..40", toolchain=toolchain)
    assert re.search(r"\b1 kernel\b", program.generated.stderr)
    for width in (1, 16, 37):
        inputs = {"x": random_array([2, 3, width]), "b": random_array([width], low=-0.1, high=0.1)}
        assert_agree(program.run(inputs), reference(model, inputs))


def test_kernel_between_views_and_on_threads():
    text = f"(float[300,301] v) => (y) {{ x = Transpose(v) {L1_NORMALIZE} y = Transpose(q) }}"
    program = check(graph(text, axes=[-1]), "--rules", EXAMPLES, "--threads", "2", "--report-rules")
    assert "1  fuse_l1_normalize" in program.generated.stdout + program.generated.stderr


PLAIN_KERNEL = """operator "com.example.Pick" {
  inputs = "index unused? parts...",
  attributes = { offsets = { 1, 2 } },
  shape = function(n) return n.parts[1], { dtype = "int32" } end,
  scratch = function(n) return 4 * n.parts[1].count end,
  kernel = [[
    if (*index != 0 && *index != 1) return RT_ERROR_INDEX;
    memcpy(scratch, *index ? parts2 : parts1, sizeof(float) * ${y.dims[1]});
    memcpy(y, scratch, sizeof(float) * ${y.dims[1]});
    *y2 = (int32_t)*index + ${attributes.offsets[2]};
  ]],
}"""
PICK = custom("(int64 i, float[5] a, float[5] b) => (y, k) { t, k = com.example.Pick(i, a, a, b) y = Neg(t) }")


def test_kernel_in_plain_c_with_lists_scratch_two_results_and_a_status(tmp_path):
    program = build(PICK, *rules(tmp_path, PLAIN_KERNEL), toolchain=PORTABLE)
    inputs = {"a": random_array([5], seed="a"), "b": random_array([5], seed="b")}
    assert_agree(program.run({**inputs, "i": np.int64(1)}), {"y": -inputs["b"], "k": np.array(3, np.int32)})
    assert program.status({**inputs, "i": np.int64(2)}) != 0


@pytest.mark.parametrize("mistake", ["${attributes.ofsets[2]}", "${1 +}", "${nothing}", "${y:load(3)}"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_mistake_in_a_template_has_its_file_and_line(tmp_path, mistake, line_end):
    text = PLAIN_KERNEL.replace("${attributes.offsets[2]}", mistake).replace("\n", line_end)
    assert "mine.lua:10: " in refusal(PICK, *rules(tmp_path, text))


def test_c_function(tmp_path):
    model = custom("(float[3,n] x) => (y) { t = Neg(x) m = com.example.Median <gain=2.0> (t) y = Abs(m) }")
    generated = generate(
        model, *rules(tmp_path, blocks("lua", "row_median")[0]), "--dim", "n=0..9", "--target=portable"
    )
    assert "int row_median(const aotc_rt_call *call);" in generated.header
    (generated.folder / "net.c").write_text(generated.source + blocks("c", "row_median")[0])
    program = Program(generated, PORTABLE)
    x = random_array([3, 7])
    assert_close(program.run({"x": x})["y"], np.abs(2 * np.median(x, axis=1)))
    assert program.status({"x": random_array([3, 0])}) != 0
