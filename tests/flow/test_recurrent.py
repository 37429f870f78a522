"""RNN, GRU and LSTM in their variants."""

import numpy as np
import pytest

from tests.support import Case, assert_agree, build, check_all, graph, random_array, random_inputs, reference, refusal

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
BATCH, FEATURES, SIZE = 3, 5, 6


def layer(op, attributes="", given="", steps=4, dtype=np.float32):
    """`given` names the optional inputs that are there, of: b lengths h c p."""
    directions = 2 if "bidirectional" in attributes else 1
    width, element = GATES[op] * SIZE, "double" if dtype == np.float64 else "float"
    is_batch_first = "layout = 1" in attributes
    x = f"{element}[{BATCH},{steps},{FEATURES}] x" if is_batch_first else f"{element}[{steps},{BATCH},{FEATURES}] x"
    state = f"{element}[{BATCH},{directions},{SIZE}]" if is_batch_first else f"{element}[{directions},{BATCH},{SIZE}]"
    declared = {"lengths": f"int32[{BATCH}]", "h": state, "c": state}
    shapes = {"w": [width, FEATURES], "r": [width, SIZE], "b": [2 * width], "p": [3 * SIZE]}
    present = ["w", "r", *given.split()]
    names = [name if name in present else '""' for name in ["w", "r", "b", "lengths", "h", "c", "p"]]
    outputs = "y, last, memory" if op == "LSTM" else "y, last"
    inputs = ", ".join([x, *(f"{declared[name]} {name}" for name in present if name in declared)])
    operands = ", ".join(names if op == "LSTM" else names[:5])
    attributes += f"{attributes and ', '}hidden_size = {SIZE}"
    return graph(
        f"({inputs}) => ({outputs}) {{ {outputs} = {op}<{attributes}>(x, {operands}) }}",
        **{name: random_array([directions, *shapes[name]], dtype, seed=name) for name in present if name in shapes},
    )


BOTH = 'direction = "bidirectional"'
ODD_ACTIVATIONS = {
    "RNN": '"LeakyRelu", "Relu"], activation_alpha = [0.3',
    "GRU": '"HardSigmoid", "Softsign", "Sigmoid", "ScaledTanh"], '
    "activation_alpha = [0.3, 0.8], activation_beta = [0.4, 0.6",
    "LSTM": '"Sigmoid", "Elu", "Softplus", "Sigmoid", "Affine", "Tanh"], '
    "activation_alpha = [0.7, 0.5], activation_beta = [0.1",
}
VARIANTS = [
    *((op, attributes, given) for op in GATES for attributes, given in [
        ("", ""), ('direction = "reverse"', "b h"), (BOTH, "b h"), (BOTH, "b lengths h"), ("clip = 0.4", "b"),
        (f"{BOTH}, activations = [{ODD_ACTIVATIONS[op]}]", "b"),
    ]),
    ("GRU", "linear_before_reset = 1", ""),
    ("GRU", f"{BOTH}, linear_before_reset = 1", "b h"),
    ("GRU", "linear_before_reset = 1", "b lengths h"),
    ("LSTM", BOTH, "b h c p"),
    ("LSTM", "input_forget = 1", "b h c"),
]  # fmt: skip


def test_variants():
    lengths = {"lengths": np.array([4, 0, 2], np.int32)}
    check_all(Case(str(variant), layer(*variant), lengths if "lengths" in variant[2] else {}) for variant in VARIANTS)


@pytest.mark.parametrize("op", GATES)
def test_what_onnx_runtime_lacks(op):
    """Both variants must give what the plain layer does."""
    plain = layer(op, BOTH, "b h")
    inputs = random_inputs(plain)
    expected = reference(plain, inputs)

    def batch_first(tensors):
        return {name: np.moveaxis(value, -2, 0) for name, value in tensors.items()}

    def double(tensors):
        return {name: value.astype(np.float64) for name, value in tensors.items()}

    check_all(
        [
            Case("batch first", layer(op, f"{BOTH}, layout = 1", "b h"), batch_first(inputs), batch_first(expected)),
            Case("double", layer(op, BOTH, "b h", dtype=np.float64), double(inputs), double(expected)),
        ]
    )


def test_steps_chosen_at_run_time():
    model = layer("LSTM", BOTH, "b h c", steps="T")
    program = build(model, "--dim", "T=1..7")
    for steps in (1, 7):
        inputs = random_inputs(model, T=steps)
        assert_agree(program.run(inputs), reference(model, inputs))


def test_length_beyond_the_steps_gives_a_status():
    model = layer("GRU", "", "lengths")
    assert build(model).status(random_inputs(model, given={"lengths": np.array([1, 5, 1], np.int32)})) != 0


def test_unknown_activation_is_refused():
    assert "swirl" in refusal(layer("RNN", 'activations = ["Swirl"]'))
