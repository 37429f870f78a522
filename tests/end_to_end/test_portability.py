"""The generated code under every compiler, target and flag that it promises to bear."""

import functools
import os

import pytest

from tests.end_to_end import samples
from tests.support import (
    AOTC,
    ARMV7,
    DEFAULT,
    EVERY_TARGET,
    NATIVE,
    NEON,
    PORTABLE,
    SANITIZED,
    Case,
    assert_agree,
    check,
    check_all,
    generate,
    random_array,
    random_inputs,
    reference,
)
from tests.support.batch import merge
from tests.support.compiler import succeed

RANGES = ("--dim", "length=1..9")
NEWEST_GCC = os.environ.get("NEWEST_GCC")


@functools.cache
def cases():
    encoder = Case("encoder", samples.encoder(), {"tokens": random_array([1, 7], "int64", -11, 10)})
    return [Case("detector", samples.detector()), encoder, Case("brancher", samples.brancher())]


def wide(*toolchains):
    return [pytest.param(toolchain, marks=pytest.mark.wide) for toolchain in toolchains]


CLANG = DEFAULT.but(compiler="clang")
QUICK = [DEFAULT, CLANG, NATIVE.but("-O0"), NATIVE.but("-O3", "-ffast-math"), SANITIZED, NEON]
SLOW = [toolchain for toolchain in EVERY_TARGET if toolchain is not NEON]
SLOW += [ARMV7, NEON.but(target="any"), NEON.but("-O3", "-ffast-math"), PORTABLE.but("-O3", "-ffast-math")]
SLOW += [DEFAULT.but("-O0"), DEFAULT.but("-Os"), CLANG.but("-O0"), CLANG.but("-O3", "-ffast-math", target="native")]
SLOW += [SANITIZED.but(target="portable")]


@pytest.mark.parametrize("toolchain", QUICK + wide(*SLOW), ids=str)
def test_right_and_free_of_warnings(toolchain):
    check_all(cases(), *RANGES, toolchain=toolchain)


@pytest.mark.wide
@pytest.mark.skipif(not NEWEST_GCC, reason="NEWEST_GCC names no compiler")
def test_newest_gcc():
    check_all(cases(), *RANGES, toolchain=DEFAULT.but(compiler=NEWEST_GCC))


@pytest.mark.parametrize("flags", ["--no-rules", *wide("--strict-math", "--optimize=size", "--weights=incbin")])
def test_same_answers_under(flags):
    check_all(cases(), *RANGES, flags)


def test_width_chosen_at_run_time():
    model = samples.scanner()
    program = check(model, "--dim", "width=2..70", inputs=random_inputs(model, width=70))
    for width in (2, 3, 7, 12, 13, 33, 69):
        inputs = random_inputs(model, width=width)
        assert_agree(program.run(inputs), reference(model, inputs))
    assert program.status(random_inputs(model, width=1)) == program.status(random_inputs(model, width=71)) != 0


def test_same_bytes_in_any_folder_and_environment(tmp_path):
    """Each process has its own addresses and Lua hash seed; the second also gets a heap full of rubbish."""
    first = generate(merge(cases())[0], *RANGES)
    environment = ["env", "-i", "LC_ALL=de_DE.UTF-8", "TZ=Asia/Tokyo", "MALLOC_PERTURB_=165"]
    succeed([*environment, AOTC, first.folder / "model.onnx", *RANGES, "-o", tmp_path / "net.c"])
    for name in ("net.c", "net.h"):
        assert (tmp_path / name).read_bytes() == (first.folder / name).read_bytes(), f"{name} differs"
