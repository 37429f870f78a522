"""Model files: what is read, what is refused, and the limits."""

import io
import pickle
import struct
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.support import assert_agree, build, check, generate, graph, random_array, refusal
from tests.support.compiler import succeed

B = random_array([4])


def adder():
    return graph("(float[4] x) => (y) { y = Add(x, b) }", b=B)


def zipped():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("archive/data.pkl", "")
    return archive.getvalue()


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "the file is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS pointer"),
        (zipped(), "PyTorch checkpoint"),
        (pickle.dumps({}, protocol=2), "PyTorch checkpoint"),
        (struct.pack("<Q", 8) + b'{"a": 1}', "safetensors"),
        (b"<!DOCTYPE html>", "a web page"),
        (b"Some notes about the model.\n", "not an ONNX model"),
        (adder().SerializeToString()[:60], "truncated: it has 60 bytes of at least"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named(tmp_path, content, message):
    (tmp_path / "a.onnx").write_bytes(content)
    said = refusal(tmp_path / "a.onnx")
    assert said.startswith(f"aotc: error: {tmp_path}/a.onnx: ") and message in said


def test_paths_that_are_not_files(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.onnx")
    assert "it is a folder" in refusal(tmp_path)


@pytest.mark.parametrize(
    "text, message",
    [
        ("(float[2] x) => (y) { a = Neg(y) y = Add(x, a) }", "has a cycle"),
        ("(float[2] x) => (y) { y = Add(x, z) }", 'reads "z", which the model does not define'),
        ("(float[2] x) => (y) { y = Neg(x) y = Exp(x) }", 'defines tensor "y" twice'),
        ("(float[2] x) => (z) { y = Neg(x) }", 'computes output "z"'),
        ("(string[2] x) => (y) { y = Identity(x) }", 'output "y" passes on an input'),
        ("(float8e5m2[2] x) => (y) { y = Identity(x) }", "type float8e5m2"),
        ("(float[2] x) => (y) <int4[2] w = {1}> { y = Identity(w) }", 'initializer "w" has type int4'),
        ("(map(int64, float) x) => (y) { y = Identity(x) }", 'input "x" holds a map'),
        ("(float[2] x) => (y) <float[2] w = {1, 2, 3}> { y = Add(x, w) }", "has 3 elements, but its shape needs 2"),
        ("(float[1,1,1,1,1,1,1,1,1,1,1] x) => (y) { y = Neg(x) }", "rank 11, over the limit of 10"),
        ("(float[4294967296,4294967296] x) => (y) { y = Neg(x) }", "over the limit of 64 GiB"),
    ],
)
def test_faults_are_named(text, message):
    assert message in refusal(graph(text))


def test_names_cannot_command_the_terminal():
    model = adder()
    model.graph.node[0].input[1] = "\x1b[2J"
    assert 'reads "\\x1b[2J"' in refusal(model)


def test_typed_fields_of_every_type():
    kinds = ["BOOL", "INT8", "UINT8", "INT16", "UINT16", "INT32", "UINT32", "INT64", "UINT64", "FLOAT16", "DOUBLE"]
    model = graph(f"() => ({', '.join(kinds)}) {{}}")
    expected = {}
    for kind in kinds:
        number = getattr(TensorProto, kind)
        expected[kind] = np.array([0, 1, -2, 100]).astype(helper.tensor_dtype_to_np_dtype(number))
        model.graph.initializer.append(helper.make_tensor(kind, number, [4], expected[kind].tolist()))
    for name, array in build(model).run({}).items():
        np.testing.assert_array_equal(array, expected[name], strict=True)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializers(indices):
    model = graph("(float[2,3] x) => (y) { y = Add(x, w) }")
    parts = numpy_helper.from_array(np.float32([7, 8]), "w"), numpy_helper.from_array(np.int64(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    assert build(model).run({"x": np.zeros((2, 3), np.float32)})["y"].tolist() == [[0, 7, 0], [0, 0, 8]]
    model.graph.sparse_initializer[0].dims[1] = 2
    assert "an index outside its shape" in refusal(model)
    model.graph.sparse_initializer[0].dims[1] = 1 << 30
    assert "over the limit of 1 GiB" in refusal(model)


def test_a_subgraph_reads_a_node_that_comes_later():
    text = """(float[2] x, bool c) => (y) {
        y = If(c) <then_branch = a () => (float[2] t) { t = Neg(late) },
                   else_branch = b () => (float[2] e) { e = Add(late, w) }>
        late = Exp(x)
    }"""
    check(graph(text, w=[1.0, 2.0]))


def test_functions_with_attributes_and_defaults():
    text = """(float[3] x) => (y) { a = local.Leak<slope=0.5>(x) y = local.Leak(a) }
        <domain: "local", opset_import: ["": 21]>
        Leak<slope: float = 0.25>(v) => (w) { w = LeakyRelu<alpha: float = @slope>(v) }"""
    assert build(graph(text, domains={"local": 1})).run({"x": np.float32([-8, 0, 8])})["y"].tolist() == [-1, 0, 8]


def nested(depth):
    body = "y0 = Neg(x)"
    for level in range(depth):
        branches = (
            f"then_branch = t () => (float y{level}) {{ {body} }}, else_branch = e () => (float z) {{ z = Abs(x) }}"
        )
        body = f"y{level + 1} = If(c) <{branches}>"
    return graph(f"(float x, bool c) => (y{depth}) {{ {body} }}")


def test_the_limit_on_nesting(tmp_path):
    generate(nested(20), "--target", "portable")

    def field(number, payload):  # protobuf's own library refuses to nest this deep
        length, digits = len(payload), b""
        while length > 127:
            length, digits = length >> 7, digits + bytes([length & 127 | 128])
        return bytes([number << 3 | 2]) + digits + bytes([length]) + payload

    body = output = field(12, field(1, b"y"))
    for _ in range(5000):
        body = field(1, field(2, b"y") + field(4, b"If") + field(5, field(1, b"then_branch") + field(6, body))) + output
    (tmp_path / "deep.onnx").write_bytes(b"\x08\x0a" + field(7, body) + field(8, b"\x10\x15"))
    assert "nested over the limit of 32" in refusal(tmp_path / "deep.onnx")


def summing(count):
    inputs = [f"x{i}" for i in range(count)]
    return graph(f"({', '.join(f'float[2] {x}' for x in inputs)}) => (y) {{ y = Sum({', '.join(inputs)}) }}")


def test_the_limit_on_inputs():
    check(summing(128))
    assert "1025 inputs, over the limit of 1024" in refusal(summing(1025))


def test_the_limit_on_nodes(tmp_path):
    empty_nodes = b"\x0a\x00" * (1 << 20)
    (tmp_path / "many.onnx").write_bytes(adder().SerializeToString() + b"\x3a\x80\x80\x80\x01" + empty_nodes)
    assert "over the limit of 1000000 nodes" in refusal(tmp_path / "many.onnx")


def move_out(tensor, location, **entries):
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))


def save_external(path, location, **entries):
    model = adder()
    move_out(model.graph.initializer[0], location, **entries)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def assert_adds(path):
    assert_agree(build(path).run({"x": B}), {"y": 2 * B})


def test_external_data_at_an_odd_offset(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "w.bin").write_bytes(b"abc" + B.tobytes())
    assert_adds(save_external(tmp_path / "model.onnx", "data/w.bin", offset=3, length=16))


def test_external_data_in_a_cache_of_links(tmp_path):
    save_external(tmp_path / "blobs" / "1234", "w.bin")
    (tmp_path / "blobs" / "5678").write_bytes(B.tobytes())
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot" / "model.onnx").symlink_to("../blobs/1234")
    (tmp_path / "snapshot" / "w.bin").symlink_to("../blobs/5678")
    assert_adds(tmp_path / "snapshot" / "model.onnx")


def test_external_data_stays_in_the_model_s_folder(tmp_path):
    model, outside = tmp_path / "model" / "model.onnx", tmp_path / "model-other.bin"
    outside.write_bytes(B.tobytes())
    assert "absolute path" in refusal(save_external(model, outside))
    assert '".." in its path' in refusal(save_external(model, "../model-other.bin"))
    (model.parent / "link.bin").symlink_to(outside)
    assert "leads outside" in refusal(save_external(model, "link.bin"))


def test_external_data_that_is_missing_or_short(tmp_path):
    model = tmp_path / "model.onnx"
    assert f"put it at {tmp_path}/w.bin" in refusal(save_external(model, "w.bin"))
    (tmp_path / "w.bin").write_bytes(B.tobytes())
    assert "truncated" in refusal(save_external(model, "w.bin", offset=4))
    assert "truncated" in refusal(save_external(model, "w.bin", offset=2**63 - 1))
    assert "as the offset" in refusal(save_external(model, "w.bin", offset=-4))
    assert "its shape needs 16" in refusal(save_external(model, "w.bin", length=8))
    (tmp_path / "w.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "Git LFS pointer" in refusal(save_external(model, "w.bin"))


@pytest.mark.wide
def test_a_model_over_two_gigabytes(tmp_path):
    rows, width = 530_000, 1024
    model = graph("(int64[1] row) => (y) { y = Gather(table, row) }")
    move_out(model.graph.initializer.add(name="table", data_type=TensorProto.FLOAT, dims=[rows, width]), "table.bin")
    onnx.save(model, tmp_path / "model.onnx")
    last = random_array([1, width])
    with open(tmp_path / "table.bin", "wb") as file:  # sparse, where the file system can
        file.seek(4 * width * (rows - 1))
        file.write(last.tobytes())
    generated = generate(tmp_path / "model.onnx", "--weights", "external", "--target", "portable")
    assert run_with_mapped_weights(generated, rows - 1) == last.tobytes()


MAPPING_PROGRAM = """
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include "net.h"
int main(void) {
    static char workspace[NET_WORKSPACE_SIZE];
    static float y[NET_OUT_Y_COUNT];
    int64_t row = ROW;
    net_inputs in = {.row = &row, .weights = mmap(0, NET_WEIGHTS_SIZE, PROT_READ, MAP_PRIVATE, open("net.bin", 0), 0)};
    return net_run(workspace, &in, &(net_outputs){.y = y}) || fwrite(y, sizeof y, 1, stdout) != 1;
}
"""


def run_with_mapped_weights(generated, row):
    (generated.folder / "main.c").write_text(MAPPING_PROGRAM)
    succeed(["cc", f"-DROW={row}", "main.c", "net.c", "-lm", "-o", "main"], generated.folder)
    return succeed(["./main"], generated.folder)
