"""Times the audio models in MODELS as streams, in nanoseconds a sample: python -m bench.streams

They are the .nam files, and the ONNX files whose time is `n`. One with caches named cache_in_* and cache_out_* is also
timed on ONNX Runtime, which cannot stream the others."""

import dataclasses
import json
import os
from pathlib import Path

from tests.nam.player import play
from tests.stream.streaming import time_axes
from tests.support import ROOT, Listed, assert_close, listed_models
from tests.support.catalogue import ListedInput

from . import prepare
from .engines import Aotc, Engine, OnnxRuntime, Task, load_timer
from .measure import take_turns

BLOCKS, SECONDS = (1, 32, 128), 2
CACHE = ROOT / "build" / "bench" / "streams"


def audio_models() -> list[Listed]:
    folders = [Path(name).absolute() for name in os.environ.get("MODELS", "").split(":") if name]
    sound = (ListedInput("x", "float32", (1, 1, 1)),)
    amps = [Listed(path.name, path, "audio", sound) for folder in folders for path in sorted(folder.glob("*.nam"))]
    return [model for model in listed_models() if time_axes(model.path)] + amps


def has_caches(model: Listed) -> bool:
    return any(each.name.startswith("cache_in_") for each in model.declared)


def build_of(model: Listed) -> prepare.Build:
    flags = ("--state", "cache_out_*=cache_in_*") if has_caches(model) else ("--stream", "n")
    return prepare.Build("aotc", ("cc", "-O2"), ("--target", "native", "--dim", "n=1..512", *flags))


def task_of(model: Listed, block: int) -> Task:
    """The first block of a stream, whose caches are zeros."""
    is_amp = model.path.suffix == ".nam"
    axes = {"x": 2} if is_amp else time_axes(model.path)

    def first(each: ListedInput) -> ListedInput:
        shape = tuple(block if axis == axes.get(each.name) else size for axis, size in enumerate(each.shape))
        return dataclasses.replace(each, shape=shape, data="" if each.name in axes else "0")

    model = dataclasses.replace(model, name=f"{model.name}-{block}", declared=tuple(map(first, model.declared)))
    if is_amp:
        inputs = model.inputs()
        expected = {"y": play(json.loads(model.path.read_text()), inputs["x"][0])[None]}
    else:
        prepare.prepare_data(CACHE, model)
        inputs, expected = prepare.load_data(CACHE, model)
    return Task(model, CACHE / model.name, inputs, expected, 1, load_timer(CACHE))


def checked_engines(models: list[Listed], block: int) -> dict[str, Engine]:
    engines: dict[str, Engine] = {}
    for model in models:
        task = task_of(model, block)
        engines[model.name] = Aotc(task, build_of(model).folder(CACHE, model))
        for name, actual in engines[model.name].answer().items():
            assert_close(actual, task.expected[name], f"{model}: {name}")
        if has_caches(model):
            engines[f"{model} on ONNX Runtime"] = OnnxRuntime(task)
    return engines


def main() -> None:
    models = audio_models()
    if not models:
        return
    for model in models:
        prepare.prepare_build(CACHE, model, build_of(model))
    prepare.prepare_timer(CACHE)
    columns = [take_turns(checked_engines(models, block), SECONDS, 1, lambda _: None) for block in BLOCKS]
    titles = " | ".join(f"Block of {block}" for block in BLOCKS)
    print(f"\n| Stream, ns a sample | {titles} |\n|---|{'--:|' * len(BLOCKS)}")
    for name in columns[0]:
        cells = (f"{column[name] / block * 1e9:,.0f}" for column, block in zip(columns, BLOCKS))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
