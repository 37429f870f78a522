"""Running the aotc program that the package carries, and spelling keywords as its flags."""

import os
import re
import subprocess
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .errors import CompileError, Note

PROGRAM = Path(__file__).parent / "bin" / ("aotc.exe" if os.name == "nt" else "aotc")


def spell(value: Any, folder: Path) -> str:
    """One value of a flag. An array goes into a file in the folder."""
    if isinstance(value, np.ndarray):
        path = folder / f"array{len(list(folder.iterdir()))}.npy"
        np.save(path, value)
        return str(path)
    if isinstance(value, list | tuple):
        return ",".join(spell(item, folder) for item in value)
    if isinstance(value, range) and value:
        return f"{value[0]}..{value[-1]}/{value.step}"
    if isinstance(value, np.dtype | type):
        return np.dtype(value).name
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)


def flag_words(keywords: Mapping[str, Any], folder: Path) -> Iterator[str]:
    for keyword, value in keywords.items():
        flag = "--" + keyword.replace("_", "-")
        if value is True:
            yield flag
        elif isinstance(value, Mapping):
            yield from (f"{flag}={name}={spell(item, folder)}" for name, item in value.items())
        elif isinstance(value, list | tuple) and keyword != "target":
            yield from (f"{flag}={spell(item, folder)}" for item in value)
        elif value is not None and value is not False:
            yield f"{flag}={spell(value, folder)}"


def without_flags(words: Sequence[str], *flags: str) -> list[str]:
    """Their values go too. What follows a switch is another flag."""
    return [
        word
        for before, word in zip(["", *words], words)
        if (word.partition("=")[0] if word.startswith("--") else before) not in flags
    ]


def values_of(words: Sequence[str], flag: str) -> list[str]:
    return [
        word if before == flag else word.removeprefix(flag + "=")
        for before, word in zip(["", *words], words)
        if before == flag or word.startswith(flag + "=")
    ]


def run_aotc(words: Sequence[str], folder: Path) -> list[str]:
    """Compiles, with paths starting at the folder, and returns the notes. Dumps and reports are printed."""
    done = subprocess.run([PROGRAM, *words], cwd=folder, capture_output=True, encoding="utf-8", errors="replace")
    sys.stdout.write(done.stdout)
    if done.returncode != 0:
        told = done.stderr.replace("aotc: error: ", "").replace("aotc: note: ", "note: ").strip()
        raise CompileError(told or f"aotc ended with status {done.returncode}")
    return re.findall(r"^aotc: note: (.*(?:\n .*)*)", done.stderr, re.MULTILINE)


def warn_of(notes: Sequence[str]) -> None:
    """Called by a public function, whose caller the warnings name."""
    for note in notes:
        warnings.warn(note, Note, stacklevel=3)
