"""The two rule files that every later version of the rule language must still run."""

import re

from tests.support import check, graph, random_array

DOUBLE_NEGATION = """
rule "double_negation" { match = Neg { Neg { "x" } }, rewrite = function(m) return m.x end }
"""

CONV_BATCHNORM = """
rule "conv_batchnorm" {
  doc = "Fold batch normalisation into the convolution before it.",
  match = BatchNormalization {
    Conv { "x", const "w", optional(const "b"), as = "conv" },
    const "scale", const "shift", const "mean", const "var", epsilon = any "eps",
  },
  when = function(m) return m.x.dtype == "float32" end,        -- optional
  rewrite = function(m)
    local k = m.scale / Sqrt { m.var + m.eps }                 -- arithmetic builds nodes; constant ones fold
    return Conv { m.x, m.w * k:along(0, m.w.rank), ((m.b or 0) - m.mean) * k + m.shift, like = m.conv }
  end,
}
"""


def test_both_fire_and_keep_the_answer(tmp_path):
    (tmp_path / "negation.lua").write_text(DOUBLE_NEGATION)
    (tmp_path / "batchnorm.lua").write_text(CONV_BATCHNORM)
    text = """(float[1,3,7,7] x) => (y) {
        a = Conv <pads=[1,0,1,0], strides=[2,1]> (x, w, bias)
        b = BatchNormalization <epsilon=0.25> (a, scale, shift, mean, variance)
        c = Neg(b)
        d = Neg(c)
        e = Conv(d, w)
        y = BatchNormalization(e, scale, shift, mean, variance) }"""
    names = ("bias", "scale", "shift", "mean", "variance")
    vectors = {name: random_array([3], low=0.5, high=2, seed=name) for name in names}
    program = check(graph(text, w=random_array([3, 3, 3, 3]), **vectors), "--rules", tmp_path, "--report-rules")
    report = program.generated.stdout + program.generated.stderr
    for rule, count in {"double_negation": 1, "conv_batchnorm": 2}.items():
        assert re.search(rf"\b{count}\b.*\b{rule}\b|\b{rule}\b.*\b{count}\b", report), report
