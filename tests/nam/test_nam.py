"""The .nam reader, against player.py."""

import copy
import json
import os
from pathlib import Path

import numpy as np
import pytest

from tests.stream.streaming import Timing, feed, random_blocks
from tests.support import NATIVE, PORTABLE, assert_close, build, generate, random_array, refusal

from .player import FILMS, play


def file_of(architecture, **config):
    return {"version": "0.7.0", "architecture": architecture, "config": config, "sample_rate": 400}


def array(inputs, channels, outputs, **settings):
    usual = {"condition_size": 1, "kernel_size": 3, "dilations": [1, 7], "activation": "Tanh", "head_bias": True}
    return {**usual, "input_size": inputs, "channels": channels, "head_size": outputs, **settings}


CLASSIC = file_of("WaveNet", layers=[array(1, 4, 3, head_bias=False), array(4, 3, 1, gated=True)], head=None)
LSTM = file_of("LSTM", input_size=1, hidden_size=5, num_layers=2)
ACTIVATIONS = [
    *("ReLU", "Sigmoid", "SiLU", "Softsign", "Hardswish", "Hardtanh", "Fasttanh", "LeakyReLU"),
    {"type": "PReLU", "negative_slopes": [0.1, 0.7]},
    {"type": "LeakyHardtanh", "min_val": -0.1, "max_val": 0.2, "min_slope": 0.3, "max_slope": 0.5},
]
FILMED = {f"{name}_film": {"shift": i % 2 == 0, "groups": 1 + i // 4} for i, name in enumerate(FILMS.split())}
FILMED |= {"gating_mode": ["blended", "gated"], "secondary_activation": "Softsign", "kernel_sizes": [2, 4]}
FILMED |= {"head1x1": {"active": True, "out_channels": 6, "groups": 2}, "bottleneck": 2, "groups_input": 2}
FILES = {
    "classic": CLASSIC,
    "lstm": LSTM,
    "activations": file_of(
        "WaveNet",
        layers=[array(1, 2, 3, dilations=[1] * len(ACTIVATIONS), activation=ACTIVATIONS)],
        head={"channels": 2, "out_channels": 2, "kernel_sizes": [2, 1], "activation": "Tanh"},
    ),
    "films": file_of(
        "WaveNet",
        condition_dsp=file_of("WaveNet", layers=[array(1, 2, 2, layer1x1={"active": False, "groups": 1})]),
        layers=[array(1, 4, 1, condition_size=2, head={"out_channels": 1, "kernel_size": 5, "bias": True}, **FILMED)],
    ),
    "container": file_of("SlimmableContainer", submodels=[{"model": CLASSIC}, {"model": LSTM}]),
}


def saved(folder, file, change=None):
    play(file, np.zeros([1, 1]))
    file = copy.deepcopy(file)
    if change:
        change(file)
    (folder / "amp.nam").write_text(json.dumps(file))
    return folder / "amp.nam"


def check_file(path, toolchain):
    program = build(path, "--verify-ir", toolchain=toolchain)
    blocks = random_blocks(Timing.of(program.generated.header), 5000)
    x = random_array([1, 1, sum(blocks)])
    y = np.concatenate([call["y"] for call in feed(program, {"x": x}, {"x": 2}, blocks)], 2)
    assert_close(y[0], play(json.loads(path.read_text()), x[0]), "y")


@pytest.mark.parametrize("name", FILES)
def test_a_model_starts_warm(name, tmp_path):
    check_file(saved(tmp_path, FILES[name]), NATIVE if name == "lstm" else PORTABLE.but("-O0"))


@pytest.mark.wide
@pytest.mark.parametrize(
    "path",
    [path for folder in os.environ.get("MODELS", "").split(":") if folder for path in Path(folder).glob("*.nam")],
)
def test_a_real_file(path):
    check_file(path, NATIVE)


def test_no_product_takes_a_time_that_depends_on_the_sound(tmp_path):
    path = saved(tmp_path, file_of("WaveNet", layers=[array(1, 24, 1, activation="ReLU", kernel_size=2)], head=None))
    forced = ("--choose=algorithm=direct", "--choose=algorithm=sparse", "--choose=runs=none")  # no thin layers
    assert '"sparse_' not in generate(path, "--target=avx2", *forced).source


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_an_editor_saves_it(encoding, tmp_path):
    path = saved(tmp_path, LSTM)
    plain = generate(path).header
    path.write_text("\n" + json.dumps(LSTM, indent=2), encoding, newline="\r\n")
    assert generate(path).header == plain
    assert "#define NET_STREAM_SAMPLE_RATE 400 " in plain


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file.update(architecture="ConvNet"), 'architecture is "ConvNet"'),
        (lambda file: file.update(version="0.4.0"), 'version is "0.4.0"'),
        (lambda file: file.pop("architecture"), "no model of Neural Amp Modeler"),
        (lambda file: file["weights"].pop(), "the config needs more"),
        (lambda file: file["weights"].append(0), "but the config needs"),
        (lambda file: file["weights"].insert(3, "1"), "weights[3] must be a number"),
        (lambda file: file["weights"].insert(3, float("nan")), "line 1, column"),
        (lambda file: file["config"]["layers"][1].update(channels=-3), "config.layers[1].channels must be"),
        (lambda file: file["config"]["layers"][1].update(input_size=5), "input_size must be 4"),
        (lambda file: file["config"]["layers"][0].update(activation="Tanhh"), '"Tanh"'),
        (lambda file: file["config"]["layers"][0].update(kernel_sizes=[3]), "has 1 items, for 2 layers"),
    ],
)
def test_refusals(change, message, tmp_path):
    assert message in refusal(saved(tmp_path, CLASSIC, change))
