"""Classifiers whose classes are strings give an index into the names that the header lists."""

import re

import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn import ensemble, linear_model, multiclass, naive_bayes, neighbors, neural_network, tree

from tests.support import assert_close, build, graph, random_array, reference, refusal

pytestmark = pytest.mark.filterwarnings("ignore")

FEATURES, SAMPLES = random_array([60, 4], seed="features"), random_array([9, 4])
NAMES = np.array(["oak", "ash", "yew"])[np.digitize(FEATURES[:, 0] + FEATURES[:, 1], [-0.4, 0.4])]
VOTERS = [("a", linear_model.LogisticRegression()), ("b", tree.DecisionTreeClassifier(random_state=0))]
ESTIMATORS = {
    "perceptron": neural_network.MLPClassifier([8], random_state=0),
    "neighbours": neighbors.KNeighborsClassifier(3),
    "neighbours_by_cdist": neighbors.KNeighborsClassifier(5),
    "soft_votes": ensemble.VotingClassifier(VOTERS, voting="soft", flatten_transform=False),
    "hard_votes": ensemble.VotingClassifier(VOTERS, flatten_transform=False),
    "bayes": naive_bayes.GaussianNB(),
    "one_against_the_rest": multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
    "linear": linear_model.LogisticRegression(),
}


def names_in(program, output, places):
    listed = re.search(rf"#define NET_\w*{output.upper()}_LABELS {{(.*?)}}", program.generated.header, re.DOTALL)[1]
    return np.array(re.findall('"(.*?)"', listed))[places].tolist()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_scikit_learn(name):
    estimator = ESTIMATORS[name].fit(FEATURES, NAMES)
    model = to_onnx(estimator, SAMPLES, options={"optim": "cdist"} if "cdist" in name else None)
    program = build(model, "--shape", "X=1..9,4")
    (output, places), (_, scores) = program.run({"X": SAMPLES}).items()
    labels, wanted = reference(model, {"X": SAMPLES}).values()
    assert names_in(program, output, places) == labels.tolist()
    assert_close(scores, wanted)


def test_strings_are_picked_compared_and_looked_up():
    model = graph("""(int64[4] i) => (string[?] joined, string[4] mapped, same, numbers, hot)
        <string[3] trees = {"oak", "ash", "oak"}> {
        picked = Gather(trees, i)
        mapped = ai.onnx.ml.CategoryMapper<cats_int64s = [2, 1], cats_strings = ["elm", "ash"],
                                           default_string = "oak">(i)
        more = Constant<value_strings = ["yew"]>()
        joined = Concat<axis = 0>(more, mapped, picked)
        same = Equal(picked, mapped)
        numbers = ai.onnx.ml.LabelEncoder<keys_strings = ["fir", "elm", "oak"], values_floats = [1.0, 2.0, 3.0]>(joined)
        hot = ai.onnx.ml.OneHotEncoder<cats_strings = ["ash", "fir", "elm"]>(mapped)
    }""")
    inputs, program = {"i": np.array([0, 1, 2, -1])}, build(model)
    actual = program.run(inputs)
    for name, wanted in reference(model, inputs).items():
        got = names_in(program, name, actual[name]) if wanted.dtype == object else actual[name].tolist()
        assert got == wanted.tolist()


def test_an_index_is_never_taken_for_the_string():
    model = graph('(int64[1] i) => (y) <string[2] s = {"7", "5"}> { p = Gather(s, i) y = Cast<to = 7>(p) }')
    assert '"y" (Cast): cannot take strings' in refusal(model)
