"""Users' operators that are one vector expression."""

import numpy as np
import pytest

from tests.rules.test_row_operators import check_against, convolutional
from tests.rules.test_user_operators import EXAMPLES, custom, rules
from tests.support import EVERY_TARGET, NATIVE, aotc, assert_close, build, generate, random_array, refusal


@pytest.mark.parametrize("toolchain", EVERY_TARGET, ids=str)
def test_snake_adds_no_kernel(toolchain):
    assert len((EXAMPLES / "snake.lua").read_text().splitlines()) < 15
    program = build(
        convolutional("m = com.example.Snake(c, a)"), "--rules", EXAMPLES / "snake.lua", toolchain=toolchain
    )
    check_against(program, "t = Mul(c, a)  s = Sin(t)  p = Mul(s, s)  q = Div(p, a)  m = Add(c, q)")
    plain = generate(convolutional("m = Identity(c)"), "--target", toolchain.target)
    assert len(program.generated.kernels) == len(plain.kernels)
    assert "note" not in program.generated.stderr


SHRINK = """operator "com.example.Shrink" { inputs = "x k", attributes = { gain = 2.0, shift = 1 }, elementwise = [[
    const vec size = vec_abs(x); /* as C spells it */
    small = vec_less(size, k);
    return vec_select(small, vec_splat(0.25f) * -x, vec_fma(x, gain, shift) - vec_expm1(k / 4));
  ]] }
  rule "spelled_shrink" { match = Mul { Tanh { "x" }, "k" },
    rewrite = function(m) return op "com.example.Shrink" { m.x, 0.5 } * m.k end }
"""


@pytest.mark.parametrize("dtype", ["float", "float16", "double"])
def test_an_expression_broadcasts_folds_and_verifies(tmp_path, dtype):
    kind = {"float": np.float32, "float16": np.float16, "double": np.float64}[dtype]
    text = f"""({dtype}[n,1] x, {dtype}[19] k) => (y) {{
        folded = com.example.Shrink(w, w)  s = com.example.Shrink <gain=3.0> (x, k)  y = Add(s, folded) }}"""
    x, k, w = (random_array(shape, kind, seed=i) for i, shape in enumerate(([5, 1], [19], [19])))
    flags = (*rules(tmp_path, SHRINK), "--dim", "n=1..5")
    program = build(custom(text, w=w), *flags, toolchain=NATIVE)

    def shrink(x, k, gain):
        return np.where(np.abs(x) < k, -0.25 * x, x * gain + 1 - np.expm1(k / 4))

    expected = shrink(x.astype(float), k.astype(float), 3) + shrink(w.astype(float), w.astype(float), 2)
    assert_close(program.run({"x": x, "k": k})["y"], expected.astype(kind), slack=1e-3 if dtype == "float16" else 1e-4)
    if dtype == "float":
        assert len(program.generated.kernels) == 1
        assert aotc("verify", program.generated.folder / "model.onnx", *flags, "--target=native").returncode == 0


def test_a_rule_can_build_an_expression_and_integers_are_refused(tmp_path):
    model = custom("(float[7] x) => (y) { t = Tanh(x)  y = Mul(t, x) }")
    x = random_array([7])
    actual = build(model, *rules(tmp_path, SHRINK), toolchain=NATIVE).run({"x": x})["y"]
    assert_close(actual, (np.where(np.abs(x) < 0.5, -0.25 * x, 2 * x + 1 - np.expm1(0.125)) * x).astype(np.float32))
    assert "int32" in refusal(custom("(int32[7] x) => (y) { y = com.example.Shrink(x, x) }"), *rules(tmp_path, SHRINK))


@pytest.mark.parametrize(
    ("expression", "is_singular"),
    [
        ("vec_sqrt(x) + k", True),
        ("k / x", True),
        ("vec_floor(vec_exp(x)) * k", True),
        ("x / k", False),
        ("k / (1 + vec_exp(x))", False),
    ],
)
def test_inexact_rules_keep_away_from_an_expressions_poles_and_steps(tmp_path, expression, is_singular):
    model = custom(
        "(float[2,8] x, float[8] k) => (y) { p = MatMul(x, w)  s = Mul(p, k0)  y = com.example.A(s, k) }",
        w=random_array([8, 8]),
        k0=random_array([8], low=1, high=2),
    )
    flags = rules(tmp_path, f'operator "com.example.A" {{ inputs = "x k", elementwise = "{expression}" }}')
    assert ("scale_after_product" not in generate(model, *flags, "--report-rules").stdout) == is_singular
