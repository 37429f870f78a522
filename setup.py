"""Builds the Python package: the compiler, by make, and the one small extension. pyproject.toml has the rest."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import PlatformError

ROOT = Path(__file__).parent
BUILD = "build/wheel"
# The folder of a Python for Windows. With it, the wheel is cross-compiled for that system.
WINDOWS_PYTHON = os.environ.get("WINDOWS_PYTHON")


class BuildWithCompiler(build_ext):
    def run(self) -> None:
        if os.name == "nt":
            raise PlatformError("aotc is not built on Windows: install the wheel that `make wheel-windows` gives")
        if not WINDOWS_PYTHON:
            super().run()
        target = "windows-parts" if WINDOWS_PYTHON else "package-parts"
        flags = os.environ.get("CFLAGS", "-O2")
        make = ["make", f"-j{os.cpu_count()}", f"BUILD={BUILD}/make", f"CFLAGS={flags}", "WERROR=", target]
        subprocess.run(make, cwd=ROOT, check=True)
        package = Path(self.get_ext_fullpath("aotc._call")).parent
        shutil.copytree(ROOT / BUILD / "make" / target, package, dirs_exist_ok=True)


setup(
    version=re.findall(r'DRIVER_VERSION "(.*)"', (ROOT / "driver/compile.h").read_text("utf-8"))[0],
    ext_modules=[Extension("aotc._call", ["python/aotc/_call.c"], py_limited_api=True)],
    cmdclass={"build_ext": BuildWithCompiler},
    options={
        "build": {"build_base": BUILD},
        "bdist_wheel": {"py_limited_api": "cp311", "plat_name": "win_amd64" if WINDOWS_PYTHON else None},
    },
)
