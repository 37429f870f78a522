"""Users' rules in real compilations: order, switches, reports and the numeric check."""

import numpy as np

from tests.rules.test_user_operators import rules
from tests.support import PORTABLE, check, generate, graph, random_array, refusal

NEGATIONS = graph("(float[2,3] x) => (y) { a = Neg(x) b = Neg(a) y = Exp(b) }")
DOUBLE_NEGATION = 'rule "mine" { match = Neg { Neg { "x" } }, rewrite = function(m) return m.x end }'
GEMM_RELU = """rule "mine" {
  match = Relu { Gemm { "a", const "b", optional "c" } },
  rewrite = function(m) return Max { Gemm { m.a, m.b, m.c }, 0 } end,
}"""


def said(generated):
    return generated.stdout + generated.stderr


def test_users_rules_go_first_and_can_be_switched_off(tmp_path):
    flags = (*rules(tmp_path, DOUBLE_NEGATION), "--report-rules")
    assert "      1  mine\n" in said(generate(NEGATIONS, *flags))
    for switch in (["--disable", "mine"], ["--no-rules"]):
        assert "mine" not in said(generate(NEGATIONS, *flags, *switch))
    assert 'did you mean "mine"?' in refusal(NEGATIONS, *flags, "--disable", "mien", status=2)
    required = rules(tmp_path, DOUBLE_NEGATION.replace("match", "required = true, match"))
    assert "      1  mine\n" in said(generate(NEGATIONS, *required, "--no-rules", "--report-rules"))
    assert "is required" in refusal(NEGATIONS, *required, "--disable", "mine", status=2)


def test_a_rule_that_never_fires_is_named(tmp_path):
    assert 'mine.lua:1: rule "mine" never fired' in said(generate(NEGATIONS, *rules(tmp_path, GEMM_RELU)))


def test_explain_gives_each_reason_and_compositions_are_matched_whole(tmp_path):
    text = """(float[3,3] x, float[3,3] v) => (y1, y2, y3, y4, y5, g5) {
        g1 = Gemm(x, w)                 y1 = Relu(g1)
        g2 = Gemm <beta=2.0> (x, w, v)  y2 = Relu(g2)
        g3 = Gemm(v, w)                 r3 = Relu(g3)  y3 = Add(r3, g3)
        g4 = Gemm(x, v)                 y4 = Relu(g4)
        g5 = Gemm(y4, w)                y5 = Relu(g5) }"""
    model = graph(text, w=random_array([3, 3]))
    report = said(check(model, *rules(tmp_path, GEMM_RELU), "--explain", "mine", toolchain=PORTABLE).generated)
    assert 'fired once:\n  at "y1" (Relu)\n' in report
    assert 'at "y2" (Relu): "g2" (Gemm) has attribute beta = 2, which is not in the pattern' in report
    assert 'at "r3" (Relu): "g3" (Gemm) has a result that is also read by "y3" (Add)' in report
    assert 'at "y4" (Relu): input 2 of "g4" (Gemm) is not a constant' in report
    assert 'at "y5" (Relu): "g5" (Gemm) has a result that is also an output of the graph' in report


def test_explain_names_the_attribute_whichever_operand_comes_first(tmp_path):
    text = """rule "mine" { match = Add { LeakyRelu { "x" }, "y" },
      when = function(m) return m.x.rank == 2 end, rewrite = function(m) return m.y + Relu { m.x } end }"""
    model = graph("""(float[3,3] x, float[3] v) => (y1, y2) {
        a1 = LeakyRelu <alpha=0.5> (x) b1 = LeakyRelu(v)            y1 = Add(a1, b1)
        a2 = LeakyRelu <alpha=0.2> (x) n = Neg(v) b2 = LeakyRelu(n) y2 = Add(b2, a2) }""")
    report = said(generate(model, *rules(tmp_path, text), "--explain", "mine"))
    assert 'at "y1" (Add): "a1" (LeakyRelu) has attribute alpha = 0.5, which is not in the pattern; matched' in report
    assert 'at "y2" (Add): "a2" (LeakyRelu) has attribute alpha = 0.2, which is not in the pattern; matched' in report


def test_check_rules_names_the_rule_that_changes_the_answer(tmp_path):
    assert "keep the answer" in said(generate(NEGATIONS, *rules(tmp_path, DOUBLE_NEGATION), "--check-rules"))
    wrong = rules(tmp_path, DOUBLE_NEGATION.replace("return m.x", "return Abs { m.x }"))
    generate(NEGATIONS, *wrong)
    assert 'mine.lua:1: rule "mine" changes the answer at node "b"' in refusal(NEGATIONS, *wrong, "--check-rules")


def test_check_rules_follows_a_rule_that_looks_above_its_match(tmp_path):
    text = """rule "mine" { match = Neg { "x" },
      rewrite = function(m) return m.x.producer and m.x.producer:is(Neg) and m.x.producer.inputs[1] end }"""
    assert "0 could not be run" in said(generate(NEGATIONS, *rules(tmp_path, text), "--check-rules"))


def test_check_rules_computes_weights_that_were_left_unfolded(tmp_path):
    text = """rule "mine" { match = Add { "x", "w" },
      rewrite = function(m) return m.w.producer:is(Expand) and m.x - -m.w.producer.inputs[1] or nil end }"""
    model = graph(
        "(float[600,600] x) => (y) { e = Exp(x) w = Expand(row, dims) y = Add(e, w) }",
        row=random_array([600]),
        dims=[600, 600],
    )
    report = said(generate(model, *rules(tmp_path, text), "--check-rules", "--report-rules"))
    assert "1  mine" in report
    assert "0 could not be run" in report


def test_a_cycle_names_all_its_rules(tmp_path):
    text = """rule "there" { match = Exp { "x" }, rewrite = function(m) return Tanh { m.x } end }
              rule "back" { match = Tanh { "x" }, rewrite = function(m) return Exp { m.x } end }"""
    message = refusal(NEGATIONS, *rules(tmp_path, text))
    assert all(part in message for part in ("cycle", '"there" (', '"back" (', "mine.lua:2"))


def test_a_long_chain_of_rewrites_is_no_cycle(tmp_path):
    text = """rule "sink" { match = Sin { Neg { "x" } }, rewrite = function(m) return -Sin { m.x } end }
              rule "hoist" { match = Abs { Tan { "x" } }, rewrite = function(m) return Tan { Abs { m.x } } end }"""
    operators = ["Neg", *["Sin"] * 700, *["Tan"] * 700, "Abs"]
    nodes = " ".join(f"v{i + 1} = {name}(v{i})" for i, name in enumerate(operators))
    model = graph(f"(float[1] v0) => (v{len(operators)}) {{ {nodes} }}")
    report = said(generate(model, *rules(tmp_path, text), "--report-rules", "--target", "portable"))
    assert "700  sink" in report
    assert "700  hoist" in report


def test_rules_reach_into_subgraphs_but_move_no_work_there(tmp_path):
    text = """(float[3] x, bool c) => (y) {
        outer = Neg(x)
        y = If(c) <
            then_branch = yes () => (float[3] t) { e = Exp(x) a = Neg(e) t = Neg(a) },
            else_branch = no () => (float[3] f) { f = Neg(outer) }> }"""
    flags = (*rules(tmp_path, DOUBLE_NEGATION), "--explain", "mine")
    report = said(check(graph(text), *flags, inputs={"c": np.array(True)}, toolchain=PORTABLE).generated)
    assert 'fired once:\n  at "t" (Neg)' in report
    assert '"outer" (Neg) stands outside the subgraph' in report
