"""Running aotc and other programs."""

import os
import re
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path

import onnx

ROOT = Path(__file__).resolve().parents[2]
AOTC = Path(os.environ.get("AOTC", ROOT / "build" / "aotc")).resolve()

Model = onnx.ModelProto | Path | str
Word = str | Path


def execute(
    command: Sequence[Word],
    folder: Path | None = None,
    stdin: bytes = b"",
    cpu_seconds: int = 600,
    memory_bytes: int | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Runs a command to its end. The limit is on processor time, so that a busy machine fails no test."""
    limits = f"ulimit -c 0; ulimit -t {cpu_seconds}; " + (f"ulimit -v {memory_bytes >> 10}; " if memory_bytes else "")
    shell = ["sh", "-c", limits + 'exec "$@"', "sh"]
    return subprocess.run([*shell, *map(str, command)], cwd=folder, input=stdin, capture_output=True)


def succeed(command: Sequence[Word], folder: Path | None = None, stdin: bytes = b"") -> bytes:
    """The standard output of a command that must succeed."""
    done = execute(command, folder, stdin)
    words = " ".join(map(str, command))
    assert done.returncode == 0, (
        f"`{words}` in {folder} ended with {done.returncode}:\n{done.stderr.decode(errors='replace')[:4000]}"
    )
    return done.stdout


def aotc(*arguments: Word, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    """Runs aotc, whatever comes of it."""
    done = execute([AOTC, *arguments], folder)
    texts = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
    return subprocess.CompletedProcess(done.args, done.returncode, *texts)


class Generated:
    """One run of aotc, in a work folder that lives as long as this object."""

    def __init__(self, model: Model, flags: Sequence[Word], name: str = "net") -> None:
        self.name = name
        self.folder = Path(tempfile.mkdtemp(prefix="aotc-"))
        if not os.environ.get("KEEP"):
            weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        if isinstance(model, onnx.ModelProto):
            (self.folder / "model.onnx").write_bytes(model.SerializeToString())
        path = "model.onnx" if isinstance(model, onnx.ModelProto) else Path(model).absolute()
        done = aotc(path, "-o", f"{name}.c", *flags, folder=self.folder)
        self.status, self.stdout, self.stderr = done.returncode, done.stdout, done.stderr

    @property
    def source(self) -> str:
        return (self.folder / f"{self.name}.c").read_text(errors="replace")

    @property
    def header(self) -> str:
        return (self.folder / f"{self.name}.h").read_text(errors="replace")

    @property
    def kernels(self) -> list[str]:
        """The template of each step of the schedule."""
        return re.findall(r'_STEP\(\d+, "(\w+)_\d+"', self.source)

    @property
    def workspace_bytes(self) -> int:
        return int(re.findall(r"_WORKSPACE_SIZE (\d+)", self.header)[0])

    @property
    def weight_bytes(self) -> int:
        return int(re.findall(r"weights: +(\d+)", self.stderr)[0])


def generate(model: Model, *flags: Word, name: str = "net") -> Generated:
    """Compiles a model that aotc must accept."""
    generated = Generated(model, flags, name)
    assert generated.status == 0, f"aotc in {generated.folder} ended with {generated.status}:\n{generated.stderr}"
    return generated


def refusal(model: Model, *flags: Word, status: int = 1) -> str:
    """The message for a model that aotc must refuse, leaving no file behind."""
    generated = Generated(model, flags)
    assert generated.status == status, f"aotc ended with {generated.status}, not {status}:\n{generated.stderr}"
    assert {path.name for path in generated.folder.iterdir()} <= {"model.onnx"}, "a refusal left files behind"
    return generated.stderr
