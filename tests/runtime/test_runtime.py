"""The vector vocabulary, the vector maths and the thread pool, built as they stand for every target."""

import collections
import platform
import re
from pathlib import Path

import pytest

from tests.support import ARMV7, EVERY_TARGET, NATIVE, PORTABLE, ROOT, Toolchain
from tests.support.compiler import execute, succeed
from tests.support.toolchains import HELIUM, RVV, WIDE_RVV, X86

TARGETS = [*EVERY_TARGET, ARMV7] if X86 else [PORTABLE, NATIVE.but(target="neon")]
# SIMDe overflows signed integers, and under clang it rounds halves away from zero.
HOSTED = [each for each in TARGETS if not each.emulator and "-DNET_RT_EMULATE_AVX512=1" not in each.flags]
VARIANTS = [
    *(each.but("-O3", "-ffast-math") for each in TARGETS),
    *(each.but("-O0") for each in TARGETS),
    *(each.but("-O2", compiler="clang") for each in HOSTED),
    *(each.but("-O3", "-ffast-math", compiler="clang") for each in HOSTED),
    *(each.but("-fsanitize=address,undefined", "-fno-sanitize-recover=all") for each in HOSTED),
    *([ARMV7.but("-mfpu=neon-vfpv4"), HELIUM, HELIUM.but("-O0"), RVV, WIDE_RVV] if X86 else []),
]
TOOLCHAINS = [*TARGETS, *(pytest.param(each, marks=pytest.mark.wide) for each in VARIANTS)]


def run(source: str, toolchain: Toolchain, folder: Path, *flags: str, argument: str = "") -> None:
    command = [word.replace("-DNET_RT_", "-DRT_") for word in toolchain.command]
    vocabulary = f'-DVOCABULARY="runtime_min/vector/{toolchain.target}.h"'
    sources = [ROOT / "tests/runtime" / source, *toolchain.libraries]
    succeed([*command, f"-I{ROOT}", vocabulary, *flags, *sources, "-o", folder / "check"])
    done = execute([*toolchain.emulator, folder / "check", argument])
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


@pytest.mark.parametrize("toolchain", TOOLCHAINS, ids=str)
def test_vocabulary(toolchain, tmp_path):
    run("check_vocabulary.c", toolchain, tmp_path)


@pytest.mark.parametrize("element", ["double", "int8_t", "uint16_t", "int32_t", "int64_t", "uint64_t"])
def test_portable_vocabulary_of_other_types(element, tmp_path):
    toolchain = PORTABLE.but("-O0", "-fsanitize=undefined", "-fno-sanitize-recover=all")
    run("check_vocabulary.c", toolchain, tmp_path, f"-DVEC_ELEMENT={element}")


@pytest.mark.parametrize("toolchain", TOOLCHAINS, ids=str)
def test_maths(toolchain, tmp_path):
    step = "200003" if toolchain.emulator else "20011"
    run("check_math.c", toolchain, tmp_path, '-DMATHS="runtime_min/vector/math.h"', argument=step)


@pytest.mark.parametrize("toolchain", TARGETS[:2], ids=str)
def test_maths_through_libm(toolchain, tmp_path):
    run("check_math.c", toolchain, tmp_path, '-DMATHS="runtime_min/vector/math_libm.h"', argument="200003")


@pytest.mark.wide
def test_pool_under_thread_sanitizer(tmp_path):
    source = ROOT / "tests/unit/test_pool.c"
    succeed([*NATIVE.command, "-fsanitize=thread", f"-I{ROOT}", source, "-o", tmp_path / "check", "-lcmocka"])
    # ThreadSanitizer cannot start where the kernel spreads mappings widely.
    succeed(["setarch", platform.machine(), "--addr-no-randomize", tmp_path / "check"])


def test_no_name_is_defined_by_two_parts():
    """A generated file takes each part of the runtime that defines a name which it mentions."""
    definition = re.compile(r"^(?:RT_(?:INLINE|FUNCTION)[^(]*[ *]|\} )(rt_\w+)", re.MULTILINE)
    parts = (ROOT / "runtime_min").rglob("*.h")
    counts = collections.Counter(name for part in parts for name in set(definition.findall(part.read_text())))
    assert counts["rt_min"] == 1
    assert [name for name, count in counts.items() if count > 1] == []
