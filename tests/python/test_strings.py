"""Inputs of strings, from C and from Python."""

import aotc
import numpy as np
import onnx
import pytest
from skl2onnx import to_onnx
from skl2onnx.common.data_types import DictionaryType, FloatTensorType, StringTensorType
from sklearn import compose, feature_extraction, linear_model, pipeline, preprocessing

from tests import support
from tests.operators import conformance
from tests.support import assert_close, generate, graph, random_array, refusal
from tests.support.compiler import succeed

pytestmark = pytest.mark.filterwarnings("ignore")

COMPARES = graph("""(string[n] a, string[n] b) => (same, number) {
    same = Equal(a, b)
    number = ai.onnx.ml.LabelEncoder<keys_strings = ["oak", "", "ash"], values_int64s = [1, 2, 3]>(a)
}""")
MAIN = r"""#include <stdio.h>
#include "net.h"

int main(void) {
    static char workspace[NET_WORKSPACE_SIZE];
    const char line[] = {'o', 'a', 'k', 's', 0, 'o', 'a', 'k', 's'};
    net_string a[] = {{line, 3}, {line, 4}, {line, 5}, {NULL, 0}};
    net_string b[] = {{"oak", 3}, {line + 5, 4}, {line, 4}, {"", 0}};
    uint8_t same[4];
    int64_t number[4];
    net_inputs in = {.a = a, .b = b, .n = 4};
    net_outputs out = {.same = same, .number = number};
    printf("%d:", net_run(workspace, &in, &out));
    for (int i = 0; i < 4; i++) printf(" %d %d,", same[i], (int)number[i]);
    a[3].length = 1;
    printf(" %d %d", net_run(workspace, &in, &out), net_info()->inputs[0].type);
    return 0;
}
"""


def test_a_string_is_a_pointer_and_a_length():
    folder = (generated := generate(COMPARES, "--dim", "n=0..4", "--target", "portable")).folder
    (folder / "main.c").write_text(MAIN)
    flags = ["-O2", "-std=c99", "-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined"]
    succeed(["gcc", *flags, "net.c", "main.c", "-lm", "-o", "main"], generated.folder)
    assert succeed(["./main"], folder).decode() == "0: 1 1, 1 -1, 0 -1, 1 2, 7 8"
    assert "static net_string in_" in generated.header


def test_a_pipeline_over_a_table_with_unseen_categories():
    def table(count, colours, towns):
        columns = [
            np.array(names, object)[random_array([count], int, 0, len(names) - 1, names[0])]
            for names in (colours, towns)
        ]
        return np.column_stack([*columns, random_array([count]).astype(object)])

    rows = table(80, ["red", "green", "blue"], ["Zürich", "Oslo", "", "Lima"])
    steps = [
        ("colour", preprocessing.OneHotEncoder(handle_unknown="ignore"), [0]),
        ("town", preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), [1]),
        ("size", preprocessing.StandardScaler(), [2]),
    ]
    fitted = pipeline.make_pipeline(compose.ColumnTransformer(steps), linear_model.LogisticRegression())
    fitted.fit(rows, (rows[:, 0] == "red").astype(int) + (rows[:, 1] == "Oslo") + (rows[:, 2] > 0))
    kinds = {"colour": StringTensorType, "town": StringTensorType, "size": FloatTensorType}
    model = to_onnx(fitted, initial_types=[(name, kind([None, 1])) for name, kind in kinds.items()])
    session = aotc.compile(model, shape=dict.fromkeys(kinds, "rows:1..30,1"), target="native")
    assert [tensor.type for tensor in session.get_inputs()] == ["tensor(string)", "tensor(string)", "tensor(float)"]
    for count in (30, 30, 1):
        rows = table(count, ["blue", "mauve", "red", "re"], ["Oslo", "Zürich", "Zurich", ""])
        labels, scores = session.run(
            None, {"colour": rows[:, :1], "town": rows[:, 1:2].tolist(), "size": np.float32(rows[:, 2:])}
        )
        assert labels.tolist() == fitted.predict(rows).tolist()
        assert_close(scores, np.float32(fitted.predict_proba(rows)))
    with pytest.raises(aotc.InputError, match='"town" cannot be read'):
        session.run(None, {"colour": [["red"]], "town": [[3]], "size": [[0.0]]})


def test_dictionaries():
    fitted = feature_extraction.DictVectorizer().fit([{"oak": 1.0, "ash": 2.0}, {"yew": 3.0}])
    kind = DictionaryType(StringTensorType([1]), FloatTensorType([1]))
    session = aotc.compile(to_onnx(fitted, initial_types=[("x", kind)]), dim={"x_length": "0..4"}, target="native")
    for row in ({"yew": 5.0, "fir": 9.0, "ash": -1.5}, {}):
        (got,) = session.run(None, {"x": list(row), "x_values": list(row.values())})
        assert got.tolist() == fitted.transform([row]).toarray().tolist()
    by_number = graph("(map(int64, double) x) => (y) { y = ai.onnx.ml.DictVectorizer<int64_vocabulary = [7, 3]>(x) }")
    session = aotc.compile(by_number, dim={"x_length": 2}, target="native")
    assert session.run(None, {"x": [3, 4], "x_values": [0.5, 2.0]})[0].tolist() == [[0, 0.5]]


def test_tokens():
    model = graph("""(string[2,4] tokens) => (counts) {
        counts = TfIdfVectorizer<mode = "TF", min_gram_length = 1, max_gram_length = 2, max_skip_count = 0,
            ngram_counts = [0, 2], ngram_indexes = [0, 1, 2], pool_strings = ["to", "be", "to", "be"]>(tokens)
    }""")
    feed = {"tokens": np.array([["to", "be", "or", "to"], ["be", "to", "be", "be"]])}
    assert aotc.compile(model, target="native").run(None, feed)[0].tolist() == [[2, 1, 1], [1, 3, 1]]


@pytest.mark.wide
def test_the_node_tests_of_onnx():
    makers = {"RegexFullMatch", "StringConcat", "StringNormalizer", "StringSplit"}
    for test in conformance.node_tests().values():
        ports, (given, answers) = test.model.graph, test.data_sets[0]
        if onnx.TensorProto.STRING not in [port.type.tensor_type.elem_type for port in [*ports.input, *ports.output]]:
            continue
        if refused := makers.intersection(node.op_type for node in ports.node):
            assert refused.pop() in refusal(test.model)
            continue
        feed = conformance.as_tensors([port.name for port in ports.input], given)
        for got, wanted in zip(aotc.compile(test.model, target="native").run(None, feed), answers, strict=True):
            assert_close(got, wanted, test.name)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--const", "a=1"], "cannot take an input of strings"),
        (["--type", "a=int32"], "cannot take an input of strings"),
        (["--state", "number=a"], '"a" holds strings'),
    ],
)
def test_strings_are_not_numbers(flags, message):
    assert message in refusal(COMPARES, "--dim", "n=4", *flags, status=2)


@pytest.mark.parametrize("command", ["bench", "verify", "--self-test -o net.c"])
def test_the_commands_that_make_up_data_refuse(command):
    generated = generate(COMPARES, "--dim", "n=4")
    done = support.aotc(*command.split(), "model.onnx", "--dim", "n=4", folder=generated.folder)
    assert done.returncode == 1 and '"a" holds strings' in done.stderr
