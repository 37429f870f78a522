"""ai.onnx.ml, as the real exporters write it and in the forms that they leave out."""

import numpy as np
import onnx
import pytest
from skl2onnx import to_onnx
from sklearn import ensemble, impute, linear_model, pipeline, preprocessing, svm, tree

from tests.support import (
    NATIVE,
    PORTABLE,
    Case,
    assert_agree,
    build,
    check,
    check_all,
    graph,
    random_array,
    reference,
    refusal,
)

pytestmark = pytest.mark.filterwarnings("ignore")

FEATURES = random_array([120, 5], seed="features")
AMOUNTS = FEATURES @ random_array([5]) + FEATURES[:, 0] * FEATURES[:, 1]
TARGETS = {
    "two classes": np.where(AMOUNTS > 0, 7, 3),
    "four classes": np.digitize(AMOUNTS, np.quantile(AMOUNTS, [0.25, 0.5, 0.75])),
    "amounts": AMOUNTS,
}
SAMPLES = random_array([24, 5], seed="samples")


def with_gaps(features):
    return np.where(random_array(features.shape, seed="gaps") > 0.7, np.nan, features).astype(np.float32)


def exported_case(name, model, samples=SAMPLES):
    """Cases share a model only if all their sizes are fixed."""
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = len(samples)
    return Case(name, model, {model.graph.input[0].name: samples})


def fitted_case(estimator, target, features=FEATURES, samples=SAMPLES):
    return exported_case(
        f"{estimator} on {target}", to_onnx(estimator.fit(features, TARGETS[target]), samples), samples
    )


@pytest.mark.parametrize("target", ["two classes", "four classes"])
def test_scikit_learn_classifiers(target):
    estimators = [
        tree.DecisionTreeClassifier(random_state=0),
        ensemble.RandomForestClassifier(11, random_state=0),
        ensemble.GradientBoostingClassifier(n_estimators=9, random_state=0),
        linear_model.LogisticRegression(),
        svm.LinearSVC(),
        svm.SVC(),
        svm.SVC(kernel="poly", coef0=1, probability=True, random_state=0),
        svm.SVC(kernel="sigmoid"),
    ]
    check_all(fitted_case(estimator, target) for estimator in estimators)


def test_scikit_learn_regressors_and_transformers():
    estimators = [
        ensemble.ExtraTreesRegressor(9, random_state=0),
        ensemble.GradientBoostingRegressor(n_estimators=20, random_state=0),
        linear_model.Ridge(),
        svm.SVR(),
        svm.SVR(kernel="linear"),
        svm.OneClassSVM(),
        preprocessing.StandardScaler(),
        preprocessing.Binarizer(threshold=0.2),
        *(preprocessing.Normalizer(norm) for norm in ("l1", "l2", "max")),
    ]
    imputing = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.RobustScaler(), linear_model.Lasso(0.01))
    categories = [random_array([count, 2], np.int64, 0, most) for count, most in ((120, 3), (9, 4))]
    check_all(
        [
            *(fitted_case(estimator, "amounts") for estimator in estimators),
            fitted_case(imputing, "amounts", with_gaps(FEATURES), with_gaps(SAMPLES)),
            fitted_case(preprocessing.OneHotEncoder(handle_unknown="ignore"), "amounts", *categories),
        ]
    )


@pytest.mark.parametrize(("library", "prefix"), [("xgboost", "XGB"), ("lightgbm", "LGBM")])
def test_boosting_libraries(library, prefix):
    module, tools = pytest.importorskip(library), pytest.importorskip("onnxmltools")
    types = [("x", tools.convert.common.data_types.FloatTensorType([None, 5]))]
    cases = []
    for name, target in TARGETS.items():
        is_regressor = name == "amounts"
        estimator = getattr(module, prefix + ("Regressor" if is_regressor else "Classifier"))(n_estimators=10, n_jobs=1)
        estimator.fit(with_gaps(FEATURES), target if is_regressor else np.unique(target, return_inverse=True)[1])
        model = getattr(tools, f"convert_{library}")(estimator, initial_types=types)
        cases.append(exported_case(name, model, with_gaps(SAMPLES)))
    check_all(cases)


def test_named_classes_give_indices_and_reach_the_header():
    names = np.array(["ant", "bee", "cat", "dog"])
    model = to_onnx(linear_model.LogisticRegression().fit(FEATURES, names[TARGETS["four classes"]]), SAMPLES)
    program = build(model, "--shape", "X=1..30,5")
    actual, expected = program.run({"X": SAMPLES}), reference(model, {"X": SAMPLES})
    assert_agree(actual, expected | {"output_label": np.searchsorted(names, expected["output_label"].astype(str))})
    assert all(name in program.generated.header for name in names)


EDGES = np.array([[np.nan], [-np.inf], [-1], [-0.0], [0], [1e-45], [0.5], [2], [np.inf]], np.float32)


def stumps(**changes):
    """Two trees of one test each, with two targets."""
    attributes = {
        "n_targets": 2,
        "nodes_treeids": [4, 4, 4, 2, 2, 2], "nodes_nodeids": [0, 1, 2] * 2, "nodes_featureids": [0] * 6,
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"] * 2, "nodes_values": [0.0, 0, 0, 0.5, 0, 0],
        "nodes_truenodeids": [1, 0, 0] * 2, "nodes_falsenodeids": [2, 0, 0] * 2, "target_treeids": [4, 4, 2, 2],
        "target_nodeids": [1, 2, 1, 2], "target_ids": [0, 0, 0, 1], "target_weights": [0.1, 0.2, 0.4, 0.8],
    } | changes  # fmt: skip
    model = graph(f"(float[{len(EDGES)},1] x) => (y) {{ y = ai.onnx.ml.TreeEnsembleRegressor(x) }}")
    model.graph.node[0].attribute.extend(onnx.helper.make_attribute(*item) for item in attributes.items())
    return model


@pytest.mark.parametrize("algorithm", ["walk", "scan"])
def test_every_comparison_aggregate_and_transform(algorithm):
    changes = [
        *(
            {
                "nodes_modes": [f"BRANCH_{mode}", "LEAF", "LEAF"] * 2,
                "nodes_missing_value_tracks_true": [1, 0, 0, 0, 0, 0],
            }
            for mode in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")
        ),
        *({"aggregate_function": name} for name in ("AVERAGE", "MIN", "MAX")),
        *({"post_transform": name} for name in ("SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO")),
        {"post_transform": "PROBIT", "target_ids": [0, 0, 1, 1], "base_values": [0.1, 0.05]},
    ]
    cases = (Case(str(change), stumps(**change), {"x": np.where(EDGES == 1e-45, 1e-30, EDGES)}) for change in changes)
    check_all(cases, "--choose", f"algorithm={algorithm}")


@pytest.mark.parametrize(
    ("leaves", "toolchain"), [(256, NATIVE), (256, PORTABLE.but("-U__SSE2__")), (257, NATIVE)], ids=str
)
def test_many_samples_give_the_bits_that_each_gives_alone(leaves, toolchain):
    """Trees of up to 256 leaves are scanned, with more thresholds to a feature than a byte can rank."""
    features = random_array([600, 5])
    forest = ensemble.ExtraTreesRegressor(11, max_leaf_nodes=leaves, random_state=0).fit(features, features[:, :2])
    model, samples = to_onnx(forest, SAMPLES), with_gaps(random_array([300, 5]))
    model.graph.output[0].type.tensor_type.ClearField("shape")
    flags = ["--shape", "X=1..300,5", "--threads", "2", "--choose", "algorithm=scan"]
    program = build(model, *flags, toolchain=toolchain)
    assert ("rt_forest_scan_samples" in program.generated.source) == (leaves == 256)
    together = program.run({"X": samples})
    assert_agree(together, reference(model, {"X": samples}))
    for row in (0, 127, 128, 299):
        assert (program.run({"X": samples[row : row + 1]})["variable"] == together["variable"][row]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [0] * 6}, "cycle"),
        ({"nodes_falsenodeids": [9] * 6}, "has no node 9"),
        ({"nodes_featureids": [1] * 6}, "reads feature 1 of 1"),
        ({"target_ids": [0, 0, 0, 2]}, "target 2 of 2"),
        ({"nodes_values": [0.0]}, "has 1 entries, but needs 6"),
    ],
)
def test_broken_trees_are_refused(change, message):
    assert message in refusal(stumps(**change))


def test_tree_ensemble_with_sets():
    model = graph(
        """(double[6,1] x) => (y) { y = ai.onnx.ml.TreeEnsemble<
            n_targets = 2, tree_roots = [0, 2], nodes_modes = uint8[3] {6, 1, 6}, nodes_featureids = [0, 0, 0],
            nodes_splits = double[3] {0, 2.5, 0}, membership_values = double[6] {1, 3, 4, nan, 2, nan},
            nodes_truenodeids = [0, 1, 3], nodes_trueleafs = [1, 1, 1], nodes_falsenodeids = [1, 2, 4],
            nodes_falseleafs = [0, 1, 1], leaf_targetids = [0, 1, 0, 1, 1], leaf_weights = double[5] {1, 2, 4, 8, 16}
        >(x) }""",
        domains={"ai.onnx.ml": 5},
    )
    check(model, inputs={"x": np.arange(6.0).reshape(6, 1)})


def test_encoders():
    texts = [
        "LabelEncoder<keys_int64s = [3, 1], values_floats = [0.5, 2.5], default_float = -1.0>(k)",
        "LabelEncoder<keys_floats = [0.5, nan], values_int64s = [4, 9]>(x)",
        "OneHotEncoder<cats_int64s = [3, 0, 1, 2], zeros = 0>(k)",
        "Imputer<imputed_value_int64s = [7, 8], replaced_value_int64 = 1>(k)",
        "ArrayFeatureExtractor(x, picks)",
        "FeatureVectorizer<inputdimensions = [2, 1]>(x, x)",
    ]
    inputs = {"x": EDGES, "k": np.array([[0, 1], [1, 3]])}
    signature = f"(float[{len(EDGES)},1] x, int64[2,2] k) => (y)"
    check_all(
        Case(text, graph(f"{signature} {{ y = ai.onnx.ml.{text} }}", domains={"ai.onnx.ml": 4}, picks=[0, 0]), inputs)
        for text in texts
    )


def test_unknown_category_gives_a_status():
    model = graph("(int64[1] k) => (y) { y = ai.onnx.ml.OneHotEncoder<cats_int64s = [3, 0], zeros = 0>(k) }")
    assert build(model).status({"k": np.array([1])}) != 0
