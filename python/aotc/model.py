"""From a model and keywords to code that is loaded, and to C files."""

import dataclasses
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .command import flag_words, run_aotc, values_of, warn_of, without_flags
from .errors import CompileError, InputError
from .interface import Tensor, unknown_name
from .library import Library
from .session import Session
from .toolchain import IS_WINDOWS

# These say how files are written for a C program. The code that runs in this process is written in one way.
FLAGS_OF_SAVED_FILES = ("--name", "--weights", "--runtime", "--depfile", "--firmware")


class Folder:
    """Temporary, and removed with this object by the process that made it."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="aotc-"))
        weakref.finalize(self, self.remove, self.path, os.getpid())

    @staticmethod
    def remove(path: Path, owner: int) -> None:
        if os.getpid() == owner:
            shutil.rmtree(path, ignore_errors=True)


@dataclasses.dataclass
class Compilation:
    """A command line that can be run again."""

    words: list[str]
    folder: Folder  # holds what the words name, if that came from memory
    start: Path = dataclasses.field(default_factory=Path.cwd)  # of relative paths

    def load(self) -> tuple[Library, list[str]]:
        """Builds the model for this machine. The second result is the compiler's notes."""
        words = without_flags(self.words, *FLAGS_OF_SAVED_FILES)
        # On Windows it takes the C compiler to tell which targets can be built.
        target = [] if values_of(words, "--target") or IS_WINDOWS else ["--target=native"]
        with tempfile.TemporaryDirectory(prefix="aotc-") as folder:
            source = Path(folder) / "net.c"
            notes = run_aotc(["-o", str(source), "--weights=external", *target, *words], self.start)
            return Library(source), notes

    def stamps(self) -> dict[str, int]:
        """When each file that the words name was written."""
        paths = (self.start / name for word in self.words for name in (word, word.rpartition("=")[2]))
        return {str(path): os.stat(path).st_mtime_ns for path in paths if os.path.isfile(path)}


class Model:
    """What `compile` returns. With several entry points, `model["encoder"]` is the one to call."""

    def __init__(self, compilation: Compilation) -> None:
        self._compilation, self._stamps = compilation, compilation.stamps()
        self._library, self.notes = compilation.load()
        self.entry_points = {
            prefix.partition("_")[2]: Session(self._library, prefix) for prefix in self._library.header.prefixes()
        }
        first, *others = self.entry_points.values()
        self._only, self.target = None if others else first, first.target

    def __getitem__(self, name: str) -> Session:
        if name not in self.entry_points:
            raise unknown_name("entry point", name, list(filter(None, self.entry_points)))
        return self.entry_points[name]

    def _session(self) -> Session:
        if not self._only:
            raise InputError(
                f'the model has several entry points\n  name one: model["{next(iter(self.entry_points))}"]'
            )
        return self._only

    def get_inputs(self) -> list[Tensor]:
        return self._session().get_inputs()

    def get_outputs(self) -> list[Tensor]:
        return self._session().get_outputs()

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: None = None
    ) -> list[np.ndarray]:
        """As Session.run."""
        return (self._only or self._session()).run(output_names, input_feed)

    @property
    def state(self) -> Any:
        """The net_state, as a ctypes structure; None if the model has none."""
        return self._library.state

    def reset(self) -> None:
        """Starts a new stream."""
        self._library.reset()

    def save(self, path: str | os.PathLike[str], **flags: Any) -> None:
        """Writes the C file and its header, as the command does. Keywords add to or replace those of `compile`."""
        compilation, stamps = self._compilation, self._compilation.stamps()
        for name, stamp in self._stamps.items():
            if stamps.get(name) != stamp:
                raise CompileError(f"{name} has changed since the model was compiled\n  compile it again")
        kept = without_flags(compilation.words, *("--" + keyword.replace("_", "-") for keyword in flags))
        words = ["-o", os.path.abspath(path), *flag_words(flags, compilation.folder.path), *kept]
        warn_of([note for note in run_aotc(words, compilation.start) if note not in self.notes])


def model_path(model: Any, examples: Any, shapes: Mapping[str, str], path: Path) -> str:
    """Writes a model that is in memory to the path."""
    torch = sys.modules.get("torch")
    if torch and isinstance(model, torch.nn.Module):
        from .pytorch import export

        export(model, examples, shapes, path)
    elif examples is not None:
        raise CompileError("only a PyTorch module takes example inputs\n  sizes go in shape={NAME: SHAPE}")
    elif isinstance(model, str | os.PathLike):
        return os.path.join(".", model) if os.fspath(model).startswith("-") else os.fspath(model)
    elif isinstance(model, bytes) or hasattr(model, "SerializeToString"):
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    else:
        raise CompileError(f"a model is a path, bytes, a ModelProto or a PyTorch module, not a {type(model).__name__}")
    return str(path)


def operands(model: Any, examples: Any, words: Sequence[str], folder: Path) -> list[str]:
    """The words that name the models."""
    shapes = {name: shape for name, _, shape in (value.rpartition("=") for value in values_of(words, "--shape"))}
    if not isinstance(model, Mapping):
        return [model_path(model, examples, shapes, folder / "model.onnx")]
    named = []
    for name, part in model.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", str(name), re.ASCII):
            raise CompileError(f'the entry point "{name}" needs a name that is a C identifier')
        own_shapes = {key.removeprefix(f"{name}:"): shape for key, shape in shapes.items()}
        named.append(f"{name}={model_path(part, (examples or {}).get(name), own_shapes, folder / f'{name}.onnx')}")
    return named


def compile(model: Any, example_inputs: Any = None, **flags: Any) -> Model:
    """Compiles a model, builds it for this machine and loads it.

    The model is the path of an ONNX, TFLite, Caffe or NAM file, a file's bytes, an onnx.ModelProto, or a
    torch.nn.Module with example inputs. A dict of those, with a dict of any examples, gives an entry point for each.
    Keywords are the command's flags: threads=2, strict_math=True, shape={"x": "1..4,3,224,224"}.
    """
    folder = Folder()
    words = list(flag_words(flags, folder.path))
    compiled = Model(Compilation([*operands(model, example_inputs, words, folder.path), *words], folder))
    warn_of(compiled.notes)
    return compiled
