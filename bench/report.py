"""The results as Markdown tables, which also read well in a terminal, and as an SVG chart."""

import math
import statistics
from collections import defaultdict
from xml.sax.saxutils import escape

from .engines import Kernel
from .measure import Result

OURS = "aotc"

# The peers whose fastest sets the bar, by their Python packages.
TITLES = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO", "ai-edge-litert": "LiteRT", "lleaves": "lleaves"}


def table(rows: list[list[str]], text_columns: tuple[int, ...] = (0,)) -> str:
    """The first row is the heading."""
    widths = [max(3, *map(len, column)) for column in zip(*rows)]
    rule = ["-" * width if at in text_columns else "-" * (width - 1) + ":" for at, width in enumerate(widths)]

    def line(row: list[str]) -> str:
        cells = (
            cell.ljust(width) if at in text_columns else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths))
        )
        return f"| {' | '.join(cells)} |\n"

    return "".join(map(line, [rows[0], rule, *rows[1:]]))


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    value, unit = (seconds * 1e3, "ms") if seconds >= 1e-3 else (seconds * 1e6, "us")
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def speedup(result: Result, *others: str) -> float | None:
    """How many times as fast aotc is as the fastest of the others."""
    times = [result.seconds[other] for other in others if other in result.seconds]
    return min(times) / result.seconds[OURS] if times and OURS in result.seconds else None


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"


def by_group(results: list[Result]) -> dict[str, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[result.group].append(result)
    return groups


def comparisons(others: list[str]) -> dict[str, list[str]]:
    """The heading of each column of ratios, and the engines in it."""
    columns = {f"vs {TITLES.get(other, other)}": [other] for other in others}
    return columns | ({"vs the faster": list(TITLES)} if len(set(TITLES) & set(others)) > 1 else {})


def model_table(results: list[Result], others: list[str], peak: float) -> str:
    columns = comparisons(others)
    rows = [["Model", "Group", OURS, *(TITLES.get(other, other) for other in others), *columns, "GFLOP/s", "Of peak"]]
    for result in results:
        rate = sum(kernel.flops for kernel in result.kernels) / result.seconds.get(OURS, math.inf)
        rows.append(
            [result.name, result.group]
            + [duration(result.seconds.get(label)) for label in (OURS, *others)]
            + [times(speedup(result, *engines)) for engines in columns.values()]
            + ([f"{rate / 1e9:.1f}", f"{rate / peak:.0%}"] if rate else ["-", "-"])
        )
    return table(rows, (0, 1))


def summary_table(results: list[Result], others: list[str]) -> str:
    def summary(members: list[Result], engines: list[str]) -> str:
        ratios = [ratio for result in members if (ratio := speedup(result, *engines))]
        if not ratios:
            return "-"
        part = f", {len(ratios)} of {len(members)} models" if len(ratios) < len(members) else ""
        return f"{times(statistics.geometric_mean(ratios))} ({times(min(ratios))}{part})"

    groups, columns = by_group(results), comparisons(others)
    if "zoo" in groups and "cnn" in groups:
        groups["zoo and cnn"] = groups["zoo"] + groups["cnn"]
    rows = [
        [group, str(len(members)), *(summary(members, engines) for engines in columns.values())]
        for group, members in groups.items()
    ]
    return table([["Geometric mean (lowest)", "Models", *columns], *rows])


def faults(results: list[Result]) -> str:
    return "".join(
        f"- {result.name}, {TITLES.get(label, label)}: {why}\n"
        for result in results
        for label, why in result.faults.items()
    )


def kernel_table(result: Result, peak: float, most: int) -> str:
    """A kernel's limit is its arithmetic at the FMA peak, or its bytes at the read bandwidth if that takes longer.
    With `most`, only that many are shown: those furthest over their limit."""

    def excess(kernel: Kernel) -> float:
        return max(0, kernel.seconds - max(kernel.flops / peak, kernel.bytes / result.bandwidth))

    total = sum(kernel.seconds for kernel in result.kernels)
    shown = sorted(result.kernels, key=excess, reverse=True)[:most] if most else result.kernels
    rows = [["Step", "Kernel", "Time", "Share", "Over limit", "GFLOP/s", "Of peak", "GB/s", "Source"]]
    for kernel in shown:
        rate = kernel.flops / kernel.seconds
        rows.append(
            [str(kernel.index), kernel.name, duration(kernel.seconds), f"{kernel.seconds / total:.1%}"]
            + [duration(excess(kernel)), f"{rate / 1e9:.1f}", f"{rate / peak:.0%}"]
            + [f"{kernel.bytes / kernel.seconds / 1e9:.1f}", " ".join(kernel.source.replace("|", "/").split())[:110]]
        )
    kinds: dict[str, float] = defaultdict(float)
    for kernel in result.kernels:
        kinds[kernel.name.rstrip("_0123456789")] += kernel.seconds
    shares = ", ".join(f"{kind} {kinds[kind] / total:.0%}" for kind in sorted(kinds, key=lambda kind: -kinds[kind]))
    heading = f"{result.name}: {len(result.kernels)} kernels, {duration(total)} ({shares})"
    return f"{heading}; memory of its size reads at {result.bandwidth / 1e9:.0f} GB/s\n\n{table(rows, (1, 8))}"


def chart(results: list[Result], caption: str) -> str:
    """A bar for each model's speed-up over the faster peer. The scale is logarithmic and the bars start at 1x, so a
    loss points left."""
    bars = [(result, ratio) for result in results if (ratio := speedup(result, *TITLES))]
    low = math.floor(min([0, *(math.log2(ratio) for _, ratio in bars)]))
    high = math.ceil(max([1, *(math.log2(ratio) for _, ratio in bars)]))
    title = "aotc's speed over the faster of ONNX Runtime and OpenVINO"
    caption += "; TFLite models over LiteRT" * any("ai-edge-litert" in result.seconds for result, _ in bars)
    left, span, top, row = 240, 460, 60, 18
    bottom = top + row * len(bars)

    def place(ratio: float) -> float:
        return round(left + span * (math.log2(ratio) - low) / (high - low), 1)

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x:g}" y="{y:g}" {style}>{escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{bottom + 30}" font-family="sans-serif" '
        'font-size="12" fill="#222"><rect width="100%" height="100%" fill="#fff"/>',
        text(12, 22, title, 'font-size="15" font-weight="bold"'),
        text(12, 40, caption, 'fill="#666"'),
    ]
    for tick in (2.0**power for power in range(low, high + 1)):
        parts.append(f'<path d="M{place(tick)} {top - 4}V{bottom}" stroke="{"#222" if tick == 1 else "#ddd"}"/>')
        parts.append(text(place(tick), bottom + 16, f"{tick:g}x", 'text-anchor="middle" fill="#666"'))
    for index, (result, ratio) in enumerate(bars):
        y, (start, end) = top + row * index, sorted((place(1), place(ratio)))
        if index == 0 or bars[index - 1][0].group != result.group:
            parts.append(text(12, y + 11, result.group, 'font-weight="bold"'))
        colour = "#2a6fb0" if ratio >= 1 else "#c8552d"
        parts.append(text(left - 10, y + 11, result.name, 'text-anchor="end"'))
        parts.append(f'<rect x="{start}" y="{y}" width="{end - start:.1f}" height="{row - 5}" fill="{colour}"/>')
        parts.append(text(end + 5, y + 11, times(ratio)))
    return "\n".join([*parts, "</svg>\n"])
