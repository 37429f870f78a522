"""The limit on a tensor's size is for those that are stored."""

import pytest

from tests.support import assert_agree, build, graph, random_inputs, reference, refusal

OPERANDS = "float[1,8,n,16] q, float[1,8,n,16] k, float[1,8,n,16] v"
SCORES = "t = Transpose<perm=[0,1,3,2]>(k) s = MatMul(q, t) p = Softmax(s)"


@pytest.mark.parametrize("body", ["y = Attention(q, k, v)", f"{SCORES} y = MatMul(p, v)"])
def test_scores_that_attention_never_stores_have_no_limit(body):
    model = graph(f"({OPERANDS}) => (y) {{ {body} }}", 23)
    inputs = random_inputs(model, n=37)
    program = build(model, "--dim", "n=1..65536")
    assert_agree(program.run(inputs), reference(model, inputs))


def test_scores_that_are_stored_have():
    message = refusal(graph(f"({OPERANDS}) => (p) {{ {SCORES} }}"), "--dim", "n=1..65536")
    assert "larger than the limit of 64 GiB" in message
    assert "--dim" in message
