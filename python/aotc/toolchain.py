"""Building generated C into a shared library, once for each source and compiler."""

import hashlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .errors import CompileError

IS_WINDOWS = os.name == "nt"


def words_of(variable: str, default: str = "") -> list[str]:
    return [word.strip('"') for word in shlex.split(os.environ.get(variable) or default, posix=not IS_WINDOWS)]


def find_compiler() -> list[str]:
    """The command that builds C: $CC, one on the PATH, or that of the `cc` extra. Empty if there is none."""
    if named := words_of("CC"):
        return named
    for name in ("cc", "gcc", "clang"):
        if shutil.which(name):
            return [name]
    zig = importlib.util.find_spec("ziglang")
    return [str(Path(zig.origin).with_name("zig.exe" if IS_WINDOWS else "zig")), "cc"] if zig and zig.origin else []


def cache_folder() -> Path:
    if named := os.environ.get("AOTC_CACHE"):
        return Path(named).absolute()
    usual = os.environ.get("LOCALAPPDATA" if IS_WINDOWS else "XDG_CACHE_HOME")
    return Path(usual or Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")) / "aotc"


def fingerprint(source: Path, compiler: list[str], flags: list[str]) -> str:
    """Of all that goes into a build: the generated files, the command, and the files that the command names."""
    program = os.stat(shutil.which(compiler[0]) or compiler[0])
    digest = hashlib.sha256(repr((compiler, flags, program.st_size, program.st_mtime_ns)).encode())
    for path in (source, source.with_suffix(".h"), *(Path(flag) for flag in flags if os.path.isfile(flag))):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:32]


def compile_into(library: Path, command: list[str]) -> None:
    """The library appears whole or not at all, so processes can share a cache."""
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        built = Path(folder) / library.name
        done = subprocess.run([*command, "-o", built], capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            raise CompileError(
                f"the C compiler, {command[0]}, ended with status {done.returncode}\n{done.stderr[:4000]}"
                "  CC, CFLAGS, LDFLAGS and LDLIBS choose how it builds"
            )
        if not library.exists():
            built.replace(library)


def build_library(source: Path) -> Path:
    compiler = find_compiler()
    if not compiler:
        raise CompileError("there is no C compiler\n  name one in CC, or get one with: pip install ziglang")
    if not shutil.which(compiler[0]):
        raise CompileError(f"the C compiler, {compiler[0]}, cannot be found\n  CC names it")
    system = ["-DNET_API=__declspec(dllexport)"] if IS_WINDOWS else ["-fPIC", "-pthread", "-lm"]
    flags = [*words_of("CFLAGS", "-O2"), "-shared", *words_of("LDFLAGS"), *words_of("LDLIBS"), *system]
    library = cache_folder() / (fingerprint(source, compiler, flags) + (".dll" if IS_WINDOWS else ".so"))
    if not library.exists():
        try:
            library.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            compile_into(library, [*compiler, f"-I{source.parent}", str(source), *flags])
        except OSError as error:
            raise CompileError(
                f"cannot build in {library.parent}: {error}\n  AOTC_CACHE names another folder"
            ) from None
    return library
