"""From the counts of count.c to instructions and estimated cycles."""

import dataclasses
import re
from pathlib import Path

from tests.support.compiler import succeed

LLVM = "22"  # the first in Debian that models a Cortex-A76
ITERATIONS = 20
COLD_SHARE = 1e-4  # a block with less of all the instructions is taken at a cycle for each

Block = tuple[str, ...]
Count = dict[Block, int]


@dataclasses.dataclass(frozen=True)
class Cost:
    instructions: int
    cycles: float

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.instructions + other.instructions, self.cycles + other.cycles)


def read_counts(path: Path) -> list[Count]:
    counts: list[Count] = []
    for paragraph in path.read_text().split("\n\n")[:-1]:
        counts.append({})
        for runs, *words in map(str.split, paragraph.splitlines()):
            counts[-1][tuple(words)] = counts[-1].get(tuple(words), 0) + int(runs)
    return counts


def disassembled(blocks: list[Block]) -> list[list[str]]:
    """A call is taken as a branch, since llvm-mca would give it a hundred cycles."""
    words = " ".join(f"0x{byte:02x}" for block in blocks for word in block for byte in bytes.fromhex(word)[::-1])
    text = succeed(
        [f"llvm-mc-{LLVM}", "--disassemble", "-triple=aarch64", "-mattr=+all"], stdin=words.encode()
    ).decode()
    lines = (re.sub(r"^bl(r?)\b", r"b\1", line.strip()) for line in text.splitlines() if ".text" not in line)
    return [[next(lines) for _ in block] for block in blocks]


def cycles_of(blocks: list[Block], model: str) -> dict[Block, float]:
    """Each block as if it were a loop, with every load in L1 and every branch foreseen."""
    regions = "".join("# LLVM-MCA-BEGIN\n" + "\n".join(lines) + "\n# LLVM-MCA-END\n" for lines in disassembled(blocks))
    views = ["-all-views=false", "-summary-view", "-skip-unsupported-instructions=any"]
    command = [f"llvm-mca-{LLVM}", "-mtriple=aarch64", f"-mcpu={model}", f"-iterations={ITERATIONS}", *views]
    totals = re.findall(r"Total Cycles: +(\d+)", succeed(command, stdin=regions.encode()).decode())
    return {block: int(total) / ITERATIONS for block, total in zip(blocks, totals, strict=True)}


def costs(path: Path, model: str) -> list[Cost]:
    """One for each count in the file, on a core that llvm-mca knows by this name."""
    counts = read_counts(path)
    sizes = [(block, runs * len(block)) for count in counts for block, runs in count.items()]
    least = COLD_SHARE * sum(size for _, size in sizes)
    cycles = cycles_of(list(dict.fromkeys(block for block, size in sizes if size >= least)), model)
    each = [
        [Cost(runs * len(block), runs * cycles.get(block, len(block))) for block, runs in count.items()]
        for count in counts
    ]
    return [sum(parts, Cost(0, 0)) for parts in each]
