"""The ways in which generated C is built and run."""

import dataclasses
import functools
import hashlib
import os
import platform
from pathlib import Path

from .compiler import ROOT, succeed

STRICT = ("-std=c99", "-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror")
CACHE = ROOT / "build" / "test-cache"


@dataclasses.dataclass(frozen=True)
class Toolchain:
    """A value for aotc's --target, a C compiler with its flags, and an emulator if one is needed."""

    name: str
    target: str
    compiler: str = "gcc"
    flags: tuple[str, ...] = ("-O2",)
    emulator: tuple[str, ...] = ()
    precompiled: bool = False  # gcc spends half a second on <immintrin.h> unless it is precompiled
    libraries: tuple[str, ...] = ("-lm", "-pthread")

    def __str__(self) -> str:
        return self.name

    def but(self, *flags: str, compiler: str | None = None, target: str | None = None) -> "Toolchain":
        """This toolchain with more flags, which override the earlier ones, or another compiler or target."""
        return dataclasses.replace(
            self,
            name="-".join(Path(word).name.lstrip("-") for word in (self.name, compiler, target, *flags) if word),
            compiler=compiler or self.compiler,
            target=target or self.target,
            flags=self.flags + flags,
            precompiled=self.precompiled and not compiler,
        )

    @property
    def command(self) -> list[str]:
        return [self.compiler, *STRICT, *self.flags]

    def compile(self, source: Path) -> Path:
        """Compiles a file, which must raise no warning, and returns the object beside it."""
        header = []
        if self.precompiled and b"#include <immintrin.h>" in source.read_bytes():
            compiled = self.cached("intrinsics.h.gch", "#include <immintrin.h>\n", "c-header")
            header = ["-include", str(compiled.with_suffix(""))]
        succeed([*self.command, *header, "-c", source.name], source.parent)
        return source.with_suffix(".o")

    def cached(self, name: str, text: str, language: str = "c") -> Path:
        """The result of compiling a text, made once for all tests and processes."""
        key = hashlib.sha256(repr((compiler_version(self.compiler), self.command, text)).encode()).hexdigest()
        result = CACHE / key[:16] / name
        if not result.exists():
            result.parent.mkdir(parents=True, exist_ok=True)
            source, draft = (result.with_name(f"{os.getpid()}.{suffix}") for suffix in ("txt", "out"))
            source.write_text(text)
            succeed([*self.command, "-x", language, "-c", source, "-o", draft])
            draft.replace(result)
        return result


@functools.cache
def compiler_version(compiler: str) -> bytes:
    return succeed([compiler, "--version"])


def cpu_has(*features: str) -> bool:
    description = Path("/proc/cpuinfo")
    return description.exists() and set(features) <= set(description.read_text().split())


X86 = platform.machine() == "x86_64"

DEFAULT = Toolchain("default", "any")  # as a user builds it
NATIVE = Toolchain("native", "native", precompiled=X86)
PORTABLE = Toolchain("portable", "portable")
SSE2 = Toolchain("sse2", "sse2", precompiled=X86)
AVX2 = Toolchain("avx2", "avx2", precompiled=X86)
EMULATION = ("-mavx2",) * cpu_has("avx2")  # with it, SIMDe builds in half the time
AVX512 = (
    Toolchain("avx512", "avx512", precompiled=True)
    if cpu_has("avx512f", "avx512bw", "avx512dq", "avx512vl")
    else Toolchain("avx512", "avx512", flags=("-O2", "-DNET_RT_EMULATE_AVX512=1", "-Wno-psabi", *EMULATION))
)
AVXVNNI = Toolchain("avxvnni", "avxvnni", flags=(*AVX2.flags, "-DNET_RT_EMULATE_AVXVNNI=1", "-mavx2"))
NEON = Toolchain("neon", "neon", "aarch64-linux-gnu-gcc", ("-O2", "-static"), ("qemu-aarch64",))
DOT_NEON = dataclasses.replace(NEON, name="a76", emulator=("qemu-aarch64", "-cpu", "cortex-a76"))  # no matrix product
OLD_NEON = dataclasses.replace(NEON, name="a53", emulator=("qemu-aarch64", "-cpu", "cortex-a53"))  # no dot product
ARMV7 = Toolchain("armv7", "neon", "arm-linux-gnueabihf-gcc", ("-O2", "-static", "-mfpu=neon"), ("qemu-arm",))
SANITIZED = Toolchain("sanitized", "native", flags=("-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"))

BARE_METAL = ROOT / "tests" / "support" / "bare_metal"


def cortex_m(name: str, board: str, ram: int, *flags: str) -> Toolchain:
    """With no operating system, and so no threads. The program lies in the board's largest RAM."""
    core, layout = f"cortex-{name}", f"-Wl,-Ttext-segment={ram:#x},--section-start=.vectors=0"
    libraries = (str(BARE_METAL / "system.c"), layout, "--specs=rdimon.specs", "-lm")
    emulator = (str(BARE_METAL / "run.sh"), board)
    flags = ("-O2", "-mthumb", f"-mcpu={core}", *flags)
    return Toolchain(name, core, "arm-none-eabi-gcc", flags, emulator, libraries=libraries)


def risc_v(bits: int) -> Toolchain:
    """qemu 7.2 stops at a vector conversion that truncates, which only clang's own vectorising would bring."""
    flags = ("-O2", "--target=riscv64-linux-gnu", "-march=rv64gcv", "-static", "-Wno-unused-command-line-argument")
    emulator = ("qemu-riscv64", "-cpu", f"rv64,v=on,vext_spec=v1.0,vlen={bits}")
    unvectorised = ("-mllvm", "-vectorize-loops=false", "-mllvm", "-vectorize-slp=false")  # these outlast a later -O
    return Toolchain(f"rvv{bits}", "rvv", "clang-19", (*flags, *unvectorised), emulator)


M0 = cortex_m("m0", "mps2-an385", 0x21000000)
M4 = cortex_m("m4", "mps2-an386", 0x21000000, "-mfloat-abi=hard")
M55 = cortex_m("m55", "mps3-an547", 0x60000000, "-mfloat-abi=hard")
HELIUM = dataclasses.replace(M55, name="helium", target="helium")  # as the default file has it
RVV, WIDE_RVV = risc_v(128), risc_v(512)
NODE = ("node", "--no-warnings", "--experimental-wasi-unstable-preview1", str(ROOT / "tests/platforms/wasi.mjs"))
WASM = Toolchain("wasm", "wasm", "clang", ("-O2", "--target=wasm32-wasi", "-msimd128"), NODE, libraries=("-lm",))

EVERY_TARGET = (PORTABLE, SSE2, AVX2, AVX512, NEON) if X86 else (PORTABLE, NATIVE)
