"""Builds a generated model into firmware for an emulated microcontroller, and runs it once."""

import dataclasses
import re
from pathlib import Path

from tests.support import ROOT
from tests.support.binding import struct_fields
from tests.support.compiler import Generated, Word, execute, succeed

HERE = Path(__file__).parent
BOARD = ROOT / "examples" / "cortex_m4"


@dataclasses.dataclass(frozen=True)
class Core:
    """aotc's name for it, gcc's flags, qemu's board, and where that has room for large weights."""

    target: str
    flags: str
    machine: str
    weights_at: int = 0x100000


# No board of qemu's has an M0 and memory enough. Its instructions are a subset of the M3's.
CORES = {
    "m0": Core("cortex-m0", "-mcpu=cortex-m0", "mps2-an385"),
    "m4": Core("cortex-m4", "-mcpu=cortex-m4 -mfloat-abi=soft", "mps2-an386"),
    "m4f": Core("cortex-m4", "-mcpu=cortex-m4 -mfloat-abi=hard", "mps2-an386"),
    "m55": Core("cortex-m55", "-mcpu=cortex-m55 -mfloat-abi=hard", "mps3-an547", 0x21000000),
}


@dataclasses.dataclass(frozen=True)
class Outcome:
    """Sizes are in bytes. The code is the whole firmware's; the RAM is all that it has but the stack."""

    output: bytes
    instructions: int
    steps: dict[str, int]
    workspace: int
    ram: int
    stack: int
    code: int
    weights: int
    has_float_routines: bool


def port_macros(header: str, input_bytes: int, output_bytes: int) -> list[str]:
    source, sink = (struct_fields(header, f"net_{side}")[0][0] for side in ("inputs", "outputs"))
    macros = {"INPUT_FIELD": source, "OUTPUT_FIELD": sink, "INPUT_BYTES": input_bytes, "OUTPUT_BYTES": output_bytes}
    if f"*{source}_rows;" in header:
        macros["ROWS_FIELD"] = f"{source}_rows"
    return [f"-D{name}={value}" for name, value in macros.items()]


def run(generated: Generated, core: Core, data: bytes, output_bytes: int, *flags: str, ram: int = 512 << 10) -> Outcome:
    """For a model with one input and one output. `flags` go to gcc. The linker refuses what needs more `ram`."""
    folder, stack = generated.folder, min(ram // 16, 16 << 10)
    (folder / "input.bin").write_bytes(data)
    symbols = f"-Wl,--defsym=ram_bytes={ram},--defsym=stack_bytes={stack},--section-start=.far={core.weights_at:#x}"
    sources: list[Word] = [HERE / "main.c", BOARD / "board.c", "net.c", "-I.", f"-I{BOARD}", symbols]
    linking: list[Word] = ["-T", BOARD / "board.ld", "-nostartfiles", "--specs=nano.specs", "-Wl,--gc-sections", "-lm"]
    options = ["-std=c99", "-Wall", "-Werror", "-mthumb", "-ffunction-sections", "-fdata-sections", *core.flags.split()]
    options += ['-DNET_WEIGHTS_ATTR=__attribute__((section(".far")))']
    options += port_macros(generated.header, len(data), output_bytes)
    succeed(["arm-none-eabi-gcc", *options, *flags, *sources, *linking, "-o", "firmware.elf"], folder)

    emulator = ["qemu-system-arm", "-machine", core.machine, "-display", "none", "-semihosting", "-icount", "shift=0"]
    done = execute([*emulator, "-kernel", "firmware.elf"], folder, cpu_seconds=60)
    assert done.returncode == 0, f"the firmware in {folder} failed:\n{done.stderr.decode()}"
    said = {name: int(number) for name, number in re.findall(r"(\S+) (\d+)\n", done.stderr.decode())}
    listing = succeed(["arm-none-eabi-size", "-A", "firmware.elf"], folder).decode()
    sizes = {name: int(size) for name, size in re.findall(r"^\.(\w+) +(\d+)", listing, re.MULTILINE)}
    return Outcome(
        output=(folder / "output.bin").read_bytes(),
        instructions=said["instructions"],
        steps={name: count for name, count in said.items() if ":" in name},
        workspace=said["workspace"],
        ram=sizes.get("data", 0) + sizes["bss"],
        stack=said["stack"],
        code=sizes["text"],
        weights=sizes.get("far", 0),
        has_float_routines=bool(re.search(rb"__aeabi_[fd]", succeed(["arm-none-eabi-nm", "firmware.elf"], folder))),
    )
