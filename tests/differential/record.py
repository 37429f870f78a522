"""A failure as a folder: the model, the inputs of each call, the flags, and a report for people."""

import dataclasses
import json
import shlex
from pathlib import Path

import numpy as np
import onnx

from tests.support import ROOT, Toolchain

from .problem import Problem
from .setups import Setup
from .trial import Failure, aotc_flags

VERSION = 1
FOLDER = ROOT / "build" / "soak"


def report(failure: Failure, folder: Path) -> str:
    flags = aotc_flags(failure.problem, failure.setup)
    lines = [
        f"{failure.symptom}: {failure.message.strip()[:1500]}",
        onnx.printer.to_text(outline(failure.problem.model.graph)),
        shlex.join(["aotc", str(folder / "model.onnx"), "-o", "net.c", *flags]),
        shlex.join([*failure.setup.toolchain.command, "-c", "net.c"]),
        f"To repeat it: make soak REPEAT={folder}",
    ]
    return "\n".join(lines) + "\n"


def outline(graph: onnx.GraphProto) -> onnx.GraphProto:
    """Without the numbers of its larger constants."""
    short = onnx.GraphProto()
    short.CopyFrom(graph)
    for tensor in short.initializer:
        if np.prod(tensor.dims) > 8:
            tensor.ClearField("raw_data")
    return short


def save(failure: Failure, folder: Path) -> str:
    """Returns the report."""
    problem = failure.problem
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(problem.model, folder / "model.onnx")
    for index, call in enumerate(problem.calls):
        np.savez(folder / f"call{index}.npz", allow_pickle=False, **call)
    ports = {name: value for name, value in vars(problem).items() if name not in ("model", "calls")}
    facts = {"version": VERSION, "calls": len(problem.calls), "ports": ports, "flags": failure.setup.flags}
    (folder / "problem.json").write_text(json.dumps(facts | {"toolchain": dataclasses.asdict(failure.setup.toolchain)}))
    text = report(failure, folder)
    (folder / "report.txt").write_text(text)
    return text


def load(folder: Path) -> tuple[Problem, Setup]:
    facts = json.loads((folder / "problem.json").read_text())
    if facts["version"] != VERSION:
        raise ValueError(f"{folder} is of version {facts['version']}, not {VERSION}: find it again by its seed")
    calls = [dict(np.load(folder / f"call{index}.npz")) for index in range(facts["calls"])]
    lists = {name: tuple(value) for name, value in facts["toolchain"].items() if isinstance(value, list)}
    toolchain = Toolchain(**facts["toolchain"] | lists)
    problem = Problem(onnx.load(folder / "model.onnx"), calls, **facts["ports"])
    return problem, Setup(toolchain, tuple(map(tuple, facts["flags"])))
