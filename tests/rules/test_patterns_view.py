"""aotc inspect --patterns: what it prints can be pasted into a rule, and fits."""

import re

import onnx
import pytest

from tests.support import aotc, graph, random_array

TEXT = """(float[1,3,n,8] input) => (y, index) {
    end = Conv <pads=[1,1,1,1]> (input, w, b)
    t = Mul(end, a)  s = Sin(t)  p = Pow(s, two)  q = Div(p, a)  snake = Add(end, q)
    c = Clip(snake, "", top)  l = LeakyRelu <alpha=0.3> (c)  pool = MaxPool <kernel_shape=[2,2]> (l)
    value, index = TopK(pool, k)  flat = Flatten <axis=3> (value)  y = Softmax(flat) }"""


def patterns(folder, phase):
    weights = {"w": random_array([4, 3, 3, 3]), "b": random_array([4]), "a": random_array([4, 1, 1], low=1, high=2)}
    onnx.save(graph(TEXT, two=2.0, top=0.7, k=[3], **weights), folder / "model.onnx")
    return aotc("inspect", "model.onnx", "--dim", "n=4..8", "--patterns", phase, folder=folder)


@pytest.mark.parametrize("phase", ["simplify", "layout", "arrange", "lower"])
def test_every_statement_fits(tmp_path, phase):
    shown = patterns(tmp_path, phase).stdout
    names = re.findall(r"^local (\w+) = (?!result)", shown, re.M)
    assert len(names) >= 6 and "= result(2, value)" in shown, shown
    rules = f"""local fitted = {{}}
        for name, match in pairs {{ {", ".join(f"{name} = {name}" for name in names)} }} do
          rule(name) {{ match = match, phase = "{phase}", rewrite = function() table.insert(fitted, name) end }}
        end
        rule "last" {{ match = y, phase = "{phase}", rewrite = function() fail("fitted: %s", fitted) end }}"""
    (tmp_path / "mine.lua").write_text(shown + rules)
    told = aotc("inspect", "model.onnx", "--dim=n=4..8", "--rules=mine.lua", folder=tmp_path).stderr
    assert set(re.search(r"fitted: \[(.*)]", told)[1].split(", ")) == set(names)


def test_a_formula_is_one_pattern(tmp_path):
    assert 'Add { "end_2", Div { Pow { Sin { Mul { "end_2", const "k" } }, 2 }, const "k" } }' in (
        patterns(tmp_path, "simplify").stdout
    )
    done = patterns(tmp_path, "fuse")
    assert done.returncode == 2 and "the phases: simplify|" in done.stderr
