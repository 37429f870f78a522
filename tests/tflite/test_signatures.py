"""--signature: a TFLite file's other graphs, alone or as entry points."""

import re

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.support import assert_close, build, generate, graph, random_array, refusal
from tests.tflite.litert import Graph, open_model, options


def sign(net, key, **aliases):
    def listed(indices):
        return [schema.TensorMapT(name, tensor.index) for name, tensor in aliases.items() if tensor.index in indices]

    made = schema.SignatureDefT(listed(net.source.inputs), listed(net.source.outputs), key, net.index)
    net.model.signatureDefs = [*(net.model.signatureDefs or []), made]


def two_signatures():
    first, weights = Graph(), random_array([40, 32])
    for net, key, rows in [(first, "prefill", 5), (first.subgraph(), "decode", 3)]:
        x = net.input([rows, 32])
        y = net.add("FULLY_CONNECTED", x, net.constant(weights), None, given=options("FullyConnected"))
        sign(net, key, rows=x, scores=net.add("TANH" if rows == 3 else "ABS", y))
    return first


def test_a_signature_has_its_own_graph_and_names(tmp_path):
    path, rows = two_signatures().save(tmp_path), random_array([3, 32])
    expected = open_model(path).get_signature_runner("decode")(rows=rows)["scores"]
    assert_close(build(path, "--signature", "decode").run({"rows": rows})["scores"], expected)
    assert '--signature takes any of "prefill", "decode"' in generate(path).stderr
    assert 'it has "prefill", "decode"' in refusal(path, "--signature", "encode", status=2)


def test_several_are_entry_points_with_one_copy_of_the_weights(tmp_path):
    generated = generate(two_signatures().save(tmp_path), "--signature", "prefill", "--signature", "decode")
    assert re.findall(r"int net_(\w+)_run\(", generated.header) == ["prefill", "decode"]
    assert "NET_DECODE_IN_ROWS_DIM0 3" in generated.header
    assert generated.weight_bytes < 1.5 * 40 * 32 * 4


def test_entry_points_cannot_share_variables(tmp_path):
    first = two_signatures()
    net = first.subgraph()
    handle = net.tensor("handle", [], object)
    net.operator("VAR_HANDLE", [], [handle], options("VarHandle", sharedName="total"))
    net.returns(net.add("READ_VARIABLE", handle, dtype=np.float32))
    sign(net, "read")
    assert 'the variable "total"' in refusal(first.save(tmp_path), "--signature", "decode", "--signature", "read")


def test_other_formats_have_none():
    model = graph("(float[2] x) => (y) { y = Abs(x) }")
    assert "only a TFLite model" in refusal(model, "--signature", "main", status=2)
