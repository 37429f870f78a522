"""Neural Amp Modeler's models in NumPy, as its player runs them: each convolution starts with zeros, and silence is fed
until that is forgotten. Signals are [channels, time]."""

from collections.abc import Callable
from typing import Any

import numpy as np

Take = Callable[..., np.ndarray]
FILMS = "conv_pre conv_post input_mixin_pre input_mixin_post activation_pre activation_post layer1x1_post head1x1_post"


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def activate(settings, x):
    settings = settings if isinstance(settings, dict) else {"type": settings}
    slopes = np.reshape(settings.get("negative_slopes", settings.get("negative_slope", 0.01)), [-1, 1])
    inside, size = x.clip(settings.get("min_val", -1), settings.get("max_val", 1)), abs(x)
    top = x * (2.45550750702956 * (1 + size) + (0.893229853513558 + 0.821226666969744 * size) * x * x)
    return {
        "Tanh": np.tanh(x),
        "ReLU": x.clip(0),
        "Sigmoid": sigmoid(x),
        "SiLU": x * sigmoid(x),
        "Softsign": x / (1 + size),
        "Hardswish": x * (x + 3).clip(0, 6) / 6,
        "Hardtanh": inside,
        "LeakyReLU": np.where(x < 0, slopes * x, x),
        "PReLU": np.where(x < 0, slopes * x, x),
        "LeakyHardtanh": inside
        + (x - inside) * np.where(x < inside, *(settings.get(f"{end}_slope", 0.01) for end in ("min", "max"))),
        "Fasttanh": top / (2.44506634652299 + (2.44506634652299 + x * x) * abs(x + 0.814642734961073 * x * size)),
    }[settings["type"]]


def convolution(take: Take, inputs: int, outputs: int, has_bias: bool, groups=1, taps=1, dilation=1):
    weights, bias = take(groups, outputs // groups, inputs // groups, taps), take(outputs, 1) if has_bias else 0

    def apply(x):
        padded = np.pad(x, [(0, 0), ((taps - 1) * dilation, 0)]).reshape(groups, inputs // groups, -1)
        parts = (weights[..., tap] @ padded[..., tap * dilation :][..., : x.shape[1]] for tap in range(taps))
        return sum(parts).reshape(outputs, -1) + bias

    return apply


def film(take: Take, settings, channels: int, condition):
    if not settings or not settings.get("active", True):
        return lambda x: x
    shifts = settings.get("shift", True)
    made = convolution(take, len(condition), channels * (1 + shifts), True, settings.get("groups", 1))(condition)
    return lambda x: x * made[:channels] + (made[channels:] if shifts else 0)


def layer(take: Take, own: dict[str, Any], x, condition):
    mode = own.get("gating_mode", "gated" if own.get("gated") else "none")
    channels, narrow = len(x), own.get("bottleneck", len(x))
    wide, taps = narrow * (1 + (mode != "none")), own.get("kernel_sizes") or own["kernel_size"]
    one, head = own.get("layer1x1", {"active": True, "groups": 1}), own.get("head1x1", {"active": False})
    dilated = convolution(take, channels, wide, True, own.get("groups_input", 1), taps, own["dilations"])
    mixin = convolution(take, len(condition), wide, False, own.get("groups_input_mixin", 1))
    residual = one["active"] and convolution(take, narrow, channels, True, one["groups"])
    skip = head["active"] and convolution(take, narrow, head["out_channels"], True, head["groups"])
    widths = [channels, wide, len(condition), wide, wide, narrow, channels, head.get("out_channels")]
    films = [film(take, own.get(f"{name}_film"), width, condition) for name, width in zip(FILMS.split(), widths)]
    z = films[4](films[1](dilated(films[0](x))) + films[3](mixin(films[2](condition))))
    active = activate(own["activation"], z[:narrow])
    if mode != "none":
        gate = activate(own.get("secondary_activation") or "Sigmoid", z[narrow:])
        active = active * gate + (mode == "blended") * (1 - gate) * z[:narrow]
    z = films[5](active)
    if residual:
        x = x + (films[6](residual(z)) if mode == "blended" else residual(z))
    return x, films[7](skip(z)) if skip else z


def wavenet(take: Take, config, x):
    condition, head = network(config["condition_dsp"], x) if config.get("condition_dsp") else x, 0
    for array in config["layers"]:
        x = convolution(take, len(x), array["channels"], False)(x)
        for i in range(len(array["dilations"])):
            own = {name: value[i] if isinstance(value, list) else value for name, value in array.items()}
            x, skip = layer(take, own, x, condition)
            head = head + skip
        last = array.get("head") or {"out_channels": array["head_size"], "bias": array["head_bias"], "kernel_size": 1}
        taps, dilation = last["kernel_size"], last.get("head_dilation", 1)
        head = convolution(take, len(head), last["out_channels"], last["bias"], 1, taps, dilation)(head)
    y, last = head * take(1), config.get("head")
    for i, taps in enumerate(last["kernel_sizes"] if last else [], 1):
        outputs = last["channels" if i < len(last["kernel_sizes"]) else "out_channels"]
        y = convolution(take, len(y), outputs, True, 1, taps)(activate(last["activation"], y))
    return y


def lstm(take: Take, config, x):
    units = config["hidden_size"]
    for _ in range(config["num_layers"]):
        weights, bias, h, c, rows = take(4 * units, len(x) + units), take(4 * units), take(units), take(units), []
        for sample in x.T:
            i, f, g, o = np.split(weights @ np.concatenate([sample, h]) + bias, 4)
            c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
            h = sigmoid(o) * np.tanh(c)
            rows.append(h)
        x = np.transpose(rows)
    return convolution(take, units, config.get("out_channels", 1), True)(x)


def network(file, x):
    """A file without weights gets random ones."""
    if file["architecture"] == "SlimmableContainer":
        return network(file["config"]["submodels"][-1]["model"], x)
    weights, taken, random = file.setdefault("weights", []), 0, np.random.default_rng(0)

    def take(*shape):
        nonlocal taken
        first, taken = taken, taken + int(np.prod(shape))
        weights.extend(random.uniform(-0.5, 0.5, max(taken - len(weights), 0)).round(4).tolist())
        return np.reshape(weights[first:taken], shape)

    return {"WaveNet": wavenet, "LSTM": lstm}[file["architecture"]](take, file["config"], x)


def play(file, x: np.ndarray) -> np.ndarray:
    silence = int(file.get("sample_rate", 48000)) // 2
    return network(file, np.pad(x, [(0, 0), (silence, 0)]))[:, silence:].astype(np.float32)
