"""The default file on every platform: run where an emulator is at hand, and otherwise compiled."""

import dataclasses
import functools
import os
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from tests.end_to_end import samples
from tests.support import (
    AOTC,
    ROOT,
    Case,
    assert_agree,
    generate,
    graph,
    listed_models,
    random_array,
    random_inputs,
    reference,
)
from tests.support.batch import merge
from tests.support.binding import struct_fields
from tests.support.compiler import execute, succeed
from tests.support.toolchains import NODE, STRICT, cpu_has

pytestmark = pytest.mark.platforms

HERE = Path(__file__).parent
WIDEST = "avx512" if cpu_has("avx512vl", "avx512bw") else "avx2" if cpu_has("avx2", "fma") else "sse2"
WASI = "clang --target=wasm32-wasi"
WINE = ("env", "WINEDEBUG=-all", "WINEDLLOVERRIDES=mscoree,mshtml=", f"WINEPREFIX={ROOT / 'build' / 'wine'}", "wine")


@dataclasses.dataclass(frozen=True)
class Platform:
    name: str
    compiler: str
    target: str  # that net_info must report
    runner: tuple = ()

    def __str__(self):
        return self.name

    def run(self, folder, *words, arguments=()):
        executable = folder / f"{self.name}.exe"
        succeed([*self.compiler.split(), *STRICT, "-O2", *words, "-o", executable, "-lm"], folder)
        return succeed([*self.runner, executable, *arguments], folder).decode()


WINDOWS = Platform("windows", "x86_64-w64-mingw32-gcc", WIDEST, WINE)
WASM = Platform("wasm", f"{WASI} -msimd128", "wasm", NODE)
PLATFORMS = [
    Platform("x86-64", "gcc", WIDEST),
    Platform("aarch64", "aarch64-linux-gnu-gcc -static", "neon", ("qemu-aarch64",)),
    Platform("armv7", "arm-linux-gnueabihf-gcc -static -mfpu=neon", "neon", ("qemu-arm",)),
    Platform("riscv64", "riscv64-linux-gnu-gcc -static", "portable", ("qemu-riscv64",)),
    WINDOWS,
    WASM,
    Platform("wasm-scalar", WASI, "portable", NODE),
    Platform("tcc", "tcc", "portable"),
]

LISTED = {model.name: model for model in listed_models() if model.name in ("mnist_cntk", "ppocr_cls", "gtcrn")}
C_TYPES = {"float32": "float", "bool": "uint8_t"}


@functools.cache
def prepared(name, *flags):
    """The generated files, with a main.c that prints the target and then each output on a line; and the answers."""
    if name == "samples":
        encoder = Case(
            "encoder", samples.with_fixed_sizes(samples.encoder()), {"tokens": random_array([1, 6], "int64")}
        )
        model, inputs = merge([Case("detector", samples.detector()), encoder, Case("brancher", samples.brancher())])
        inputs = random_inputs(model, given=inputs)
    else:
        model, inputs, flags = LISTED[name].path, LISTED[name].inputs(), (*flags, *LISTED[name].flags)
    generated, expected = generate(model, *flags), reference(model, inputs)
    (generated.folder / "main.c").write_text(caller(generated.header, inputs, expected))
    return generated, expected


def caller(header, inputs, expected):
    """Plain C99, with the inputs in it, since not every platform has the files and mappings that harness.c needs."""

    def ctype(array):
        return C_TYPES.get(array.dtype.name, f"{array.dtype.name}_t")

    outputs = [name for name, kind in struct_fields(header, "net_outputs") if kind == "pointer"]
    data, before, after = [], [], []
    for field, array in inputs.items():
        numbers = ",".join(map(repr, (array.ravel() + 0).tolist()))
        data.append(f"static const {ctype(array)} in_{field}[] = {{{numbers}}};")
        before.append(f"in.{field} = in_{field};")
    for field, array in zip(outputs, expected.values()):
        data.append(f"static {ctype(array)} out_{field}[NET_OUT_{field.upper()}_COUNT];")
        before.append(f"out.{field} = out_{field};")
        after.append(f'for (int i = 0; i < {array.size}; i++) printf(" %.9g", (double)out_{field}[i]);\nputs("");')
    if "net_threads_start" in header:
        before.append("static net_threads threads;\nin.pool = net_threads_start(&threads, 2);")
        after.append("if (in.pool->threads != 2) return 2;\nnet_threads_stop(&threads);")
    return MAIN.format(data="\n".join(data), before="\n".join(before), after="\n".join(after))


MAIN = """#include "net.h"
#include <stdio.h>
static char workspace[NET_WORKSPACE_SIZE];
static net_inputs in;
static net_outputs out;
{data}
int main(void) {{
{before}
if (net_run(workspace, &in, &out) != NET_OK) return 1;
puts(net_info()->target);
{after}
return 0;
}}
"""


def check_on(platform, name, *flags):
    generated, expected = prepared(name, *flags)
    check_printed(platform.run(generated.folder, "main.c", "net.c"), platform.target, expected)


def check_printed(text, expected_target, expected):
    target, *lines = text.splitlines()
    assert target == expected_target
    pairs = zip(expected.items(), lines, strict=True)
    assert_agree(
        {key: np.array(line.split(), float).astype(a.dtype).reshape(a.shape) for (key, a), line in pairs}, expected
    )


@pytest.mark.parametrize("name", ["samples", *LISTED])
@pytest.mark.parametrize("platform", PLATFORMS, ids=str)
def test_right_answers_from_the_expected_target(platform, name):
    check_on(platform, name)


def test_threads_and_assembled_weights_on_windows():
    check_on(WINDOWS, "samples", "--threads", "2", "--weights", "incbin")


def test_assembled_weights_in_webassembly():
    check_on(WASM, "samples", "--weights", "incbin")


def test_webassembly_that_also_claims_sse2():
    """As Emscripten does with -msimd128 -msse2."""
    check_on(dataclasses.replace(WASM, compiler=f"{WASM.compiler} -D__SSE__ -D__SSE2__"), "samples")


@pytest.mark.parametrize("threads", ["1", "2"])
def test_bench_has_a_clock_on_windows(threads):
    words = ("bench", ROOT / "examples/digits/digits.onnx", "--target=sse2", "--seconds=0.01", "--threads", threads)
    report = succeed(["env", f"CC={WINDOWS.compiler}", AOTC, *words, "--runner", shlex.join(WINE)]).decode()
    assert re.search(r"median [1-9]", report)


@pytest.mark.parametrize("flags", ["-O0", "-O2 -masm=intel", "-O2 -flto -flto-partition=max"])
def test_mingw_moves_no_wide_vector_as_if_it_were_aligned(flags):
    """Its stack is aligned to 16 bytes only. The AVX-512 code is checked too, on any CPU."""
    text = "(float[1,16,12,12] x) => (y) { h = Conv<pads=[1,1,1,1]>(x, w)  y = Erf(h) }"
    generated = generate(graph(text, w=random_array([32, 16, 3, 3])))
    succeed([WINDOWS.compiler, *STRICT, *flags.split(), "-shared", "net.c", "-o", "net.dll"], generated.folder)
    listing = succeed(["x86_64-w64-mingw32-objdump", "-d", "net.dll"], generated.folder).decode()
    assert re.search(r"vmovups .*%zmm", listing)
    assert not re.findall(r"vmov(?:ap|dqa).*%[yz]mm.*", listing)


@pytest.mark.parametrize(
    "compiler", ["clang --target=armv6-none-eabi -mfpu=vfp", "arm-linux-gnueabihf-gcc -march=armv6+fp"]
)
def test_compiles_for_armv6_thumb_with_vfp(compiler):
    text = """(float[4,32] x) => (y) { q = QuantizeLinear(x, s, z)
        h = QLinearMatMul(q, s, z, w, s, z, s, z)  y = DequantizeLinear(h, s, z) }"""
    generated = generate(graph(text, s=np.float32(0.1), z=np.int8(0), w=np.ones([32, 32], np.int8)))
    flags = ["-mthumb", "-mfloat-abi=softfp", "-O2", "-ffreestanding", "-isystem", HERE / "stubs"]
    succeed([*compiler.split(), *flags, "-c", "net.c"], generated.folder)


def test_the_pool_on_windows(tmp_path):
    assert WINDOWS.run(tmp_path, f"-I{ROOT}", HERE / "meet.c").strip() == "met"


def test_webassembly_maths(tmp_path):
    headers = '-DVOCABULARY="runtime_min/vector/wasm.h"', '-DMATHS="runtime_min/vector/math.h"'
    WASM.run(tmp_path, f"-I{ROOT}", *headers, ROOT / "tests/runtime/check_math.c", arguments=["50021"])


def test_webassembly_vocabulary(tmp_path):
    # At -O2, clang 14 moves the load of a splat past the check's next store to the same volatile variable.
    source = ROOT / "tests/runtime/check_vocabulary.c"
    WASM.run(tmp_path, "-O1", f"-I{ROOT}", '-DVOCABULARY="runtime_min/vector/wasm.h"', source)


def compile_with_stubs(generated, *flags):
    output = generated.folder / f"{os.getpid()}.o"
    command = ["clang", *flags, *STRICT, "-O2", "-ffreestanding", "-nostdlibinc", "-isystem", HERE / "stubs"]
    return execute([*command, "-c", "net.c", "-o", output], generated.folder), output


@pytest.mark.parametrize("weights", ["embed", "incbin"])
@pytest.mark.parametrize(
    ("flags", "target"),
    [
        ("--target=x86_64-apple-macos11", "avx2"),
        ("--target=arm64-apple-macos11", "neon"),
        ("--target=x86_64-pc-windows-msvc", "avx512"),
        ("--target=aarch64-pc-windows-msvc", "neon"),
    ],
)
def test_compiles_against_stubs(flags, target, weights):
    done, output = compile_with_stubs(prepared("samples", "--weights", weights)[0], *flags.split())
    assert done.returncode == 0, done.stderr.decode()
    assert f"_{target}".encode() in output.read_bytes()


def test_what_clang_builds_in_msvc_mode_runs():
    """mingw links it, with the two symbols that Microsoft's runtime would give."""
    generated, expected = prepared("samples")
    done, output = compile_with_stubs(generated, "--target=x86_64-pc-windows-msvc")
    assert done.returncode == 0, done.stderr.decode()
    symbols = "-Wl,--defsym,__chkstk=___chkstk_ms,--defsym,_fltused=main"
    check_printed(WINDOWS.run(generated.folder, "main.c", output, symbols), WIDEST, expected)


@pytest.mark.parametrize("triple", ["arm64-apple-ios13", "aarch64-pc-windows-msvc"])
def test_arms_extensions_compile_against_stubs(triple):
    generated = generate(graph("(int8[9,40] x) => (y) { y = MatMulInteger(x, w) }", w=np.ones([40, 20], np.int8)))
    done, output = compile_with_stubs(generated, f"--target={triple}")
    assert done.returncode == 0, done.stderr.decode()
    assert b"_neondot" in output.read_bytes() and b"_neoni8mm" in output.read_bytes()


def test_a_big_endian_target_is_refused():
    done, _ = compile_with_stubs(prepared("samples")[0], "--target=aarch64_be-linux-gnu")
    assert done.returncode != 0
    assert b"little-endian" in done.stderr
