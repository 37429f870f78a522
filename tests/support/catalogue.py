"""Folders of real models, with or without the models.tsv that docs/testing.md describes."""

import csv
import dataclasses
import os
import re
from pathlib import Path

import numpy as np
import onnx

from .graphs import random_array, random_inputs
from .oracle import COARSE_SLACK, FLOAT_SLACK, Tensors, assert_agree, assert_close
from .seed import seed_for


@dataclasses.dataclass(frozen=True)
class ListedInput:
    name: str
    dtype: str
    shape: tuple[int, ...]
    data: str = ""

    def array(self, seed: int) -> np.ndarray:
        if self.data == "text":
            return np.broadcast_to(page_of_text(self.shape[-2], self.shape[-1], seed), self.shape).astype(self.dtype)
        if self.data.endswith(".npz"):
            return np.load(self.data)[self.name][tuple(map(slice, self.shape))].astype(self.dtype)
        low, is_range, high = (self.data or "-1..1").partition("..")
        if not is_range:
            return np.full(self.shape, float(low), self.dtype)
        return random_array(self.shape, self.dtype, float(low), float(high), seed=f"{seed} {self.name}")


@dataclasses.dataclass(frozen=True)
class Listed:
    name: str
    path: Path
    group: str
    declared: tuple[ListedInput, ...]
    more_flags: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.name

    @property
    def flags(self) -> list[str]:
        """aotc's flags for the listed shapes, and any that the table adds."""
        shapes = (f"{each.name}={','.join(map(str, each.shape))}" for each in self.declared if each.shape)
        return [word for shape in shapes for word in ("--shape", shape)] + list(self.more_flags)

    @property
    def slack(self) -> float:
        return COARSE_SLACK if self.group in ("fp16", "int8", "dynamic") else FLOAT_SLACK

    def inputs(self, seed: int = 0) -> Tensors:
        return {each.name: each.array(seed) for each in self.declared}

    def check(self, actual: Tensors, expected: Tensors) -> None:
        assert_agree(in_order_of(expected, actual) if self.group == "detector" else actual, expected, self.slack)


def in_order_of(expected: Tensors, actual: Tensors) -> Tensors:
    """Detections whose scores are equal but for rounding may come in either order. Each is paired with the nearest."""
    wanted, found = (np.column_stack([side["boxes"], side["labels"]]) for side in (expected, actual))
    assert len(found) == len(wanted) > 0, f"{len(found)} detections for {len(wanted)}"
    places = np.abs(wanted[:, None] - found).sum(2).argmin(1)
    assert len(set(places)) == len(places), "the detections do not pair off"
    assert_close(actual["scores"], expected["scores"], "scores")
    return {name: array[places] for name, array in actual.items()}


def page_of_text(height: int, width: int, seed: int = 0) -> np.ndarray:
    """Lines of dark, letter-like strokes on a light page, from -1 to 1: enough for a text detector to answer."""
    generator = np.random.default_rng(seed_for(seed))
    page = np.full((height, width), 0.9)
    strokes = [np.s_[:, :2], np.s_[:, 7:], np.s_[:2, :], np.s_[6:8, :], np.s_[12:, :], np.s_[:, 4:6]]
    for top in range(8, height - 18, 40):
        for left in range(8, width - 12, 12):
            if generator.random() > 0.15:
                for stroke in generator.choice(len(strokes), 3, replace=False):
                    page[top : top + 14, left : left + 9][strokes[stroke]] = -0.9
    return page + generator.uniform(-0.05, 0.05, page.shape)


def parse_input(text: str, folder: Path) -> ListedInput:
    match = re.fullmatch(r"(.+):(\w+)\[([\d,]*)\](?:=(.+))?", text.strip())
    if not match:
        raise ValueError(f"models.tsv: {text!r} does not read name:type[shape]")
    data = str(folder / match[4]) if text.endswith(".npz") else match[4] or ""
    return ListedInput(match[1], match[2], tuple(int(size) for size in match[3].split(",") if size), data)


def models_in(folder: Path, suffixes: tuple[str, ...]) -> list[Listed]:
    """A table may name its models in a column `name`, to list one file at several shapes."""
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder} is not a folder of models")
    if not (folder / "models.tsv").exists():
        return [unlisted(path) for path in sorted(folder.glob("*.onnx"))]
    rows = csv.DictReader((folder / "models.tsv").read_text().splitlines(), delimiter="\t")
    return [
        Listed(
            row.get("name") or Path(row["file"]).stem,
            folder / row["file"],
            row["group"],
            tuple(parse_input(text, folder) for text in row["inputs"].split(";")),
            tuple((row.get("flags") or "").split()),
        )
        for row in rows
        if row["file"].endswith(suffixes)
    ]


def unlisted(path: Path) -> Listed:
    shapes = [value.type.tensor_type.shape.dim for value in onnx.load(path, load_external_data=False).graph.input]
    sizes = {dim.dim_param: 64 for shape in shapes for dim in shape[1:] if dim.dim_param}
    arrays = random_inputs(path, 0, None, **sizes)
    declared = (ListedInput(name, array.dtype.name, array.shape) for name, array in arrays.items())
    return Listed(path.stem, path, path.parent.name, tuple(declared))


def listed_models(*groups: str, folders: str | None = None, suffixes: tuple[str, ...] = (".onnx",)) -> list[Listed]:
    """The models in the folders that MODELS names, separated by `:`; only those of the given groups, if any."""
    names = os.environ.get("MODELS", "") if folders is None else folders
    models = [model for name in names.split(":") if name for model in models_in(Path(name).absolute(), suffixes)]
    return [model for model in models if not groups or model.group in groups]
