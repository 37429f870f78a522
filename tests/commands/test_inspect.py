"""aotc inspect, as text, as JSON and as a page."""

import json
import re

import pytest

from tests.support import aotc, generate, graph, random_array

HOSTILE = '</script><img src=x onerror="document.title=1">\x1b[2J\\ é'


def network(name="conv"):
    text = """(float[batch,3,h,8] x) => (y) {
        c = Conv <pads=[1,1,1,1]> (x, w)  n = BatchNormalization(c, k, k, k, k)  r = Relu(n)
        p = MaxPool <kernel_shape=[2,2]> (r)  e = Relu(p)  y = Softmax(e) }"""
    model = graph(text, w=random_array([16, 3, 3, 3]), k=random_array([16], low=0.5, high=1))
    model.graph.node[0].name = name
    return model


def inspect(folder, model, *flags):
    (folder / "model.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return aotc("inspect", "model.onnx", *flags, folder=folder)


def test_text_and_json_agree_with_a_compilation(tmp_path):
    text = inspect(tmp_path, network(), "--dim", "h=8").stdout
    assert (
        'inputs\n  "x" float32[1,3,8,8]\noutputs\n  "y" float32[1,16,7,7]\noperators\n     2  Relu (opset 21)\n' in text
    )
    facts = json.loads(inspect(tmp_path, network(), "--dim", "h=8", "--json").stdout)
    generated = generate(network(), "--dim", "h=8")
    assert f"#define NET_WORKSPACE_SIZE {facts['workspace_bytes']}\n" in generated.header
    assert [kernel["name"] for kernel in facts["kernels"]] == re.findall(r'NET_STEP\(\d+, "(\w+)"', generated.source)
    assert all(re.search(rf"^ +{i}  {kernel['name']} ", text, re.M) for i, kernel in enumerate(facts["kernels"]))

    convolution = next(kernel for kernel in facts["kernels"] if {"name": "conv", "op": "Conv"} in kernel["nodes"])
    assert convolution["flops"] >= 2 * 8 * 8 * 16 * 27
    assert convolution["weight_bytes"] >= 4 * 16 * 28
    assert [vertex["reads"] for vertex in facts["source_graph"]] == [[], *([i] for i in range(7))]
    assert facts["buffers"]
    for a in facts["buffers"]:
        assert a["from"] <= a["kernel"] <= a["to"]
        assert a["offset"] + a["bytes"] <= facts["workspace_bytes"]


def test_a_model_that_cannot_be_compiled_is_still_described(tmp_path):
    done = inspect(tmp_path, network())
    assert done.returncode == 1
    assert '"x" float32[batch,3,h,8]' in done.stdout
    assert "--shape" in done.stderr or "--dim" in done.stderr
    model = network()
    model.graph.node[2].op_type = "Mystery"
    facts = json.loads(inspect(tmp_path, model, "--json").stdout)
    assert "Mystery (opset 21): 1 node" in facts["problem"]
    assert {"name": "Mystery", "opset": 21, "count": 1} in facts["operators"]
    assert "kernels" not in facts


def test_names_stay_text(tmp_path):
    model = network(HOSTILE + "????").SerializeToString().replace(b"????", b"\xff\xed\xa0\x80")
    assert "\x1b" not in inspect(tmp_path, model, "--dim", "h=8").stdout
    facts = json.loads(inspect(tmp_path, model, "--dim", "h=8", "--json", "--html", "page.html").stdout)
    assert facts["source_graph"][1]["nodes"][0]["name"] == HOSTILE + "\ufffd" * 4
    page = (tmp_path / "page.html").read_text()
    assert json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.S)[1]) == facts
    assert "<img" not in page


def test_json_has_attributes_statistics_and_rewrites(tmp_path):
    facts = json.loads(inspect(tmp_path, network(), "--dim", "h=8", "--json").stdout)
    (part,) = facts["source_graph"][1]["parts"]
    assert part["attributes"] == {"pads": "[1,1,1,1]"}
    assert part["outputs"] == [{"name": "c", "type": "float32[1,16,8,8]"}]
    weights, stated = random_array([16, 3, 3, 3]), part["inputs"][1]
    assert [stated[field] for field in ("min", "max", "mean", "deviation")] == pytest.approx(
        [weights.min(), weights.max(), weights.mean(), weights.std()], rel=1e-4
    )
    folded = next(rewrite for rewrite in facts["rewrites"] if rewrite["rule"] == "conv_batchnorm")
    assert folded["into"] == "conv" and {"name": "n", "op": "BatchNormalization"} in folded["nodes"]
    assert {step for vertex in facts["compiled_graph"] for step in vertex.get("steps", [])} == set(
        range(len(facts["kernels"]))
    )


def test_statistics_leave_out_what_is_not_finite(tmp_path):
    model = graph("(float[12] x) => (y) { y = Add(x, k) }", k=[float("nan"), float("-inf"), 3.0] + [0.0] * 9)
    stated = json.loads(inspect(tmp_path, model, "--json").stdout)["source_graph"][1]["parts"][0]["inputs"][1]
    assert [stated[field] for field in ("not_finite", "zeros", "max", "mean")] == [2, 9, 3, 0.3]
