"""The package as a user gets it: installed by pip into a fresh environment, from sources that are then deleted."""

import os
import re
import shutil
import sys
import sysconfig

import pytest

from tests.support import ROOT
from tests.support.compiler import succeed

pytestmark = pytest.mark.wheel

# Unoptimised, the compiler builds in a fraction of the time.
QUICKLY = ["env", "-u", "MAKEFLAGS", "-u", "PYTHONPATH", "CFLAGS=-O0"]

DIGITS = """
import aotc, numpy as np
model = aotc.compile("digits.onnx")
(port,) = model.get_inputs()
(scores,) = model.run(None, {port.name: np.zeros(port.shape, np.float32)})
model.save("saved.c")
print(aotc.__file__, scores.size)
"""

TORCHVISION = """
import aotc, torch, torchvision
module = torchvision.models.resnet18()
model = aotc.compile(module, torch.zeros(1, 3, 64, 64), shape={"x": "1..4,3,64,32..96"})
assert module.training
for x in (torch.randn(1, 3, 64, 96), torch.randn(3, 3, 64, 40)):
    (scores,) = model.run(None, {"x": x})
    torch.testing.assert_close(torch.from_numpy(scores), module.eval()(x), rtol=1e-3, atol=1e-4)
"""


def clone(folder):
    """A repository of the tree as it is now, committed or not."""
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns("build", ".git", ".*_cache", "__pycache__"))
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Add all"]):
        succeed(["git", *words], folder)
    return folder


def install(folder, requirement):
    """Returns the new environment's folder of programs."""
    succeed([sys.executable, "-m", "venv", "--without-pip", folder / "venv"])
    pip = [sys.executable, "-m", "pip", "--python", folder / "venv/bin/python"]
    succeed([*QUICKLY, *pip, "install", "--no-compile", "--retries=8", requirement], folder)
    shutil.copy(ROOT / "examples/digits/digits.onnx", folder)
    return folder / "venv/bin"


def use(programs, folder, *words, path=os.environ["PATH"]):
    unset = ["-u", "PYTHONPATH", "-u", "CC", "-u", "CFLAGS"]
    return succeed(["env", *unset, f"PATH={programs}:{path}", *words], folder).decode()


def check_command_and_module(programs, folder, **path):
    use(programs, folder, "aotc", "digits.onnx", "-o", "net.c", **path)
    assert use(programs, folder, "python", "-c", DIGITS, **path).split() == [
        str(next(programs.parent.glob("lib/*/site-packages/aotc/__init__.py"))),
        "10",
    ]
    assert "saved_run" in (folder / "saved.c").read_text()


def test_from_a_git_url(tmp_path):
    source = clone(tmp_path / "source")
    programs = install(tmp_path, f"git+{source.as_uri()}")
    shutil.rmtree(source)
    check_command_and_module(programs, tmp_path)


def test_from_a_wheel_that_was_built_from_the_source_distribution(tmp_path):
    source = clone(tmp_path / "source")
    succeed([*QUICKLY, sys.executable, "-m", "build", "--outdir", tmp_path, source])
    shutil.rmtree(source)
    programs = install(tmp_path, f"{next(tmp_path.glob('aotc-*-abi3-*.whl'))}[cc]")
    packages = next(programs.parent.glob("lib/*/site-packages"))
    needed = re.findall(r"NEEDED +(\w+)", succeed(["objdump", "-p", packages / "aotc/bin/aotc"]).decode())
    assert set(needed) <= {"libc", "libm"}
    assert (packages / "aotc/py.typed").exists()

    check_command_and_module(programs, tmp_path, path="")
    assert "WRONG" not in use(programs, tmp_path, "aotc", "verify", "digits.onnx", "--target=native", path="")

    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))  # PyTorch and ONNX Runtime
    assert "agrees" in use(programs, tmp_path, "aotc", "compare", "digits.onnx", "--seconds=0.01")
    use(programs, tmp_path, "python", "-c", TORCHVISION)
