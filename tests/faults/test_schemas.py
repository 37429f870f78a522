"""Whatever an operator's schema allows a file to say must be understood, or refused for a reason."""

import itertools

import numpy as np
import onnx
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

from tests.operators import listing
from tests.support import Case, check_all, generate, graph, random_array, refusal
from tests.support.compiler import Generated

SOME_VALUE = {"INT": 1, "FLOAT": 1.0, "STRING": "x", "INTS": [1], "FLOATS": [1.0], "STRINGS": ["x"]}


def with_everything_stated(schema):
    """A node with all the inputs and attributes that the schema has. It need not make sense."""
    node = onnx.helper.make_node(schema.name, ["x"] * len(schema.inputs), ["y"], domain=schema.domain)
    for name, attribute in schema.attributes.items():
        if attribute.type.name in SOME_VALUE:
            node.attribute.append(onnx.helper.make_attribute(name, SOME_VALUE[attribute.type.name]))
    model = graph("(float[1,1,1] x) => (y) { y = Identity(x) }", domains={schema.domain: schema.since_version})
    model.graph.node[0].CopyFrom(node)
    return model


def runtime_s_own(schema):
    return schema.domain == "com.microsoft" or not (schema.domain or onnx.defs.has(schema.name))


def standard(schema):
    """But for Constant, whose other attributes hold strings."""
    return schema.domain == "ai.onnx.ml" or (
        not schema.domain and schema.since_version >= 6 and schema.name != "Constant"
    )


@pytest.mark.parametrize(
    "schemas",
    [
        lambda: filter(runtime_s_own, get_all_operator_schema()),
        pytest.param(lambda: filter(standard, onnx.defs.get_all_schemas_with_history()), marks=pytest.mark.wide),
    ],
    ids=["onnxruntime", "onnx"],
)
def test_every_attribute_and_input_of_a_supported_operator_is_known(schemas):
    supported = {row[0] for row in listing.operators()}
    chosen = [schema for schema in schemas() if f"{schema.domain}.{schema.name}".lstrip(".") in supported]
    chosen = {(each.domain, each.name, len(each.inputs), *sorted(each.attributes)): each for each in chosen}.values()
    assert len(chosen) > 30
    messages = [Generated(with_everything_stated(schema), ["--target", "portable"]).stderr for schema in chosen]
    unknown = [text for text in messages if "unknown attribute" in text or "takes at most" in text]
    assert not unknown, "".join(unknown)


def grouped_attention(attributes, sinks=""):
    text = f"""(float[1,3,32] q, float[1,3,16] k, float[1,3,16] v, float[1,2,2,8] pk, float[1,2,2,8] pv) => (y, a, b) {{
        y, a, b = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2, {attributes}>
            (q, k, v, pk, pv, last, total {sinks}) }}"""
    return graph(text, last=np.array([4], np.int32), total=np.int32(5), sinks=random_array([4]))


def test_defaults_may_be_written_out():
    settings = ["smooth_softmax=0", "smooth_softmax=-1", "smooth_softmax=1", "causal=1", "causal=0", "qk_output=0"]
    settings += ['k_quant_type="NONE", v_quant_type="NONE", kv_cache_bit_width=0, sliding_window_cache=0']
    cases = [Case(each, grouped_attention(each)) for each in settings]
    cases.append(Case("sinks", grouped_attention("softcap=2.0", ", , , , , sinks")))
    text = "(float[1,2,8] x) => (y) { y = com.microsoft.RotaryEmbedding<is_packed_batching=0>(x, p, c, s) }"
    cases.append(Case("rotary", graph(text, p=[[0, 1]], c=random_array([4, 2]), s=random_array([4, 2], seed=1))))
    text = """(float[1,32] x) => (y) {
        y = com.microsoft.MatMulNBits<K=32, N=2, block_size=32, weight_prepacked=0>(x, w, s) }"""
    cases.append(Case("blocks", graph(text, w=random_array([2, 1, 16], np.uint8, 0, 255), s=[0.1, 0.2])))
    check_all(cases)


def test_another_value_is_refused_by_name():
    assert 'attribute "sliding_window_cache" is "1"' in refusal(grouped_attention("sliding_window_cache=1"))


@pytest.mark.parametrize("domain", ["", "ai.onnx.ml"])
def test_a_newer_opset_gets_a_note(domain):
    newest = max(each.since_version for each in onnx.defs.get_all_schemas_with_history() if each.domain == domain)
    for version in (newest, newest + 1):
        model = graph("(float[2] x) => (y) { y = Relu(x) }", domains={domain: version})
        assert (f"uses opset {version}" in generate(model, "--target", "portable").stderr) == (version > newest)


def narrow_weights(name, is_node, reader):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, name.upper()))
    least = -(2 ** (int(name[-1]) - 1)) * name.startswith("int")
    codes = np.resize(least + np.arange(2 ** int(name[-1])), 17)
    model = graph(f"(float[17] x) => (y) {{ d = {reader} y = Add(x, d) }}", 25, one=1.0)
    tensor = onnx.numpy_helper.from_array(codes.astype(dtype), "w")
    if is_node:
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["w"], value=tensor))
    else:
        model.graph.initializer.append(tensor)
    return Case(f"{reader} of {name}", model, {"x": np.zeros(17, np.float32)}, {"y": codes.astype(np.float32)})


def test_integers_under_8_bits_may_be_initializers_or_constants():
    types, readers = ["int4", "uint4", "int2", "uint2"], ["DequantizeLinear(w, one)", "Cast<to=1>(w)"]
    check_all([narrow_weights(*each) for each in itertools.product(types, [0, 1], readers)])
    assert "has type int2" in refusal(narrow_weights("int2", True, "QuantizeLinear(x, one, w)").model)
