"""The generator's own parts: its reference, its test of conditioning, and its shrinker."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support import NATIVE, assert_agree, graph, random_array, random_inputs, reference, seed_for

from . import record
from .conditioning import is_settled
from .motifs import MOTIFS
from .problem import Problem
from .reference import BYTE_PRODUCTS, Reference
from .rounds import draw_round
from .setups import Setup
from .shrink import shrunk
from .trial import failure_of, failures_among


def problem_of(model: onnx.ModelProto, **inputs: np.ndarray) -> Problem:
    return Problem(model, [random_inputs(model, given=inputs)], {}, {}, [], [])


def test_a_seed_gives_the_same_graphs_again() -> None:
    first, second = (draw_round(seed_for("again"), [None] * 5) for _ in range(2))
    assert first[0] == second[0]
    assert [each.problem.model for each in first[1]] == [each.problem.model for each in second[1]]


def test_node_by_node_is_the_whole_model() -> None:
    _, graphs = draw_round(seed_for("whole"), MOTIFS, Setup(has_ranges=True))
    for problem in (each.problem for each in graphs):
        if not any(node.op_type in BYTE_PRODUCTS for node in problem.model.graph.node):
            values = Reference(problem).values()[0]
            assert_agree({name: values[name] for name in problem.outputs}, reference(problem.model, problem.calls[0]))


def test_the_reference_does_not_saturate() -> None:
    text = "(uint8[1,64] x) => (y) { y = MatMulInteger(x, w, xz, wz) }"
    model = graph(text, w=np.full([64, 16], 127, np.int8), xz=np.uint8(0), wz=np.int8(0))
    [values] = Reference(problem_of(model, x=np.full([1, 64], 255, np.uint8))).values()
    assert (values["y"] == 64 * 255 * 127).all()


@pytest.mark.parametrize(
    ("body", "x", "settled"),
    [
        ("t = Mul(x, k) y = Floor(t)", 0.5, True),
        ("t = Mul(x, k) y = Floor(t)", 1 / 3, False),
        ("y = Floor(x)", 1, True),
        ("y = QuantizeLinear(x, k)", 4.4, True),
        ("y = QuantizeLinear(x, k)", 4.5, False),
        ("t = Sub(x, k) y = Sqrt(t)", 3, True),
        ("t = Exp(x) u = Sub(t, k) y = Reciprocal(u)", 1.0987, False),
    ],
)
def test_only_what_rounding_could_change_is_unsettled(body: str, x: float, settled: bool) -> None:
    model = graph(f"(float[4] x) => (y) {{ {body} }}", k=3.0)
    assert is_settled(problem_of(model, x=np.full(4, x, np.float32))) == settled


def test_a_failure_is_singled_out_shrunk_and_repeated(tmp_path: Path) -> None:
    rule = tmp_path / "wrong.lua"
    rule.write_text('rule "wrong" { doc = "No.", match = Atan { "x" }, rewrite = function(m) return Tanh { m.x } end }')
    text = "(float[3,5] x) => (y, z) { a = MatMul(x, w) b = Elu(a) c = %s(b) d = Softmax(c) y = Neg(d) z = Abs(a) }"
    right, wrong = (problem_of(graph(text % op, w=random_array([5, 5]) * 3)) for op in ("Sin", "Atan"))
    wrong_flag = ("--rules", str(rule))
    [failure] = failures_among([right, wrong], Setup(NATIVE, (("--threads", "2"), wrong_flag)))

    small = shrunk(failure)
    assert [node.op_type for node in small.problem.model.graph.node] == ["Atan"]
    assert small.setup.flags == (wrong_flag,)

    assert f"REPEAT={tmp_path}" in record.save(small, tmp_path)
    again = failure_of(*record.load(tmp_path))
    assert again and (again.symptom, again.message) == ("difference", small.message)
