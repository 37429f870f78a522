"""Times aotc's code beside ONNX Runtime and OpenVINO. `make bench` runs it, and --help lists the options."""

import argparse
import fnmatch
import importlib.metadata
import json
import os
import platform
import re
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support import AOTC, ROOT, Listed, listed_models
from tests.support.toolchains import compiler_version

from . import prepare, report
from .engines import load_timer
from .measure import Contest, Result, measure
from .products import product_models


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench", description="Time aotc's code beside its peers.")
    add = parser.add_argument
    add("names", nargs="*", help="models or groups to take; * is a wildcard (default: all)")
    add("--models", default=os.environ.get("MODELS", ""), help="folders of models, separated by : (default: $MODELS)")
    add("--only", choices=("build", "time"), help="do one half of the work; builds are cached")
    add("--seconds", type=float, default=3, help="time spent on each model (default: 3)")
    add("--threads", type=int, default=1, help="for every engine")
    add("--target", default="any", help="aotc's --target; native builds sooner")
    add("--flags", default="", help="more flags for aotc, as --flags='...'; shapes here replace the listed ones")
    add("--cc", default="cc -O2", help="the C compiler and its flags (default: cc -O2)")
    add("--versus-flags", help="also time a build with these flags in place of --flags")
    add("--versus-cc", help="also time a build by this C compiler")
    add("--versus-aotc", type=lambda path: Path(path).absolute(), help="also time a build by this other aotc")
    add("--ncnn", action="store_true", help="add ncnn as a third peer on the zoo")
    add("--no-peers", action="store_true", help="show the peers' last times and do not run them; for tuning only")
    add("--kernels", type=int, nargs="?", const=0, metavar="N", help="list the kernels, or the N furthest over limit")
    add("--markdown", type=Path, metavar="FILE", help="also write the report here")
    add("--chart", type=Path, metavar="FILE", help="draw the speed-ups as SVG")
    add("--jobs", type=int, default=os.cpu_count(), help="builds at a time")
    add("--cache", type=lambda path: Path(path).absolute(), default=ROOT / "build" / "bench", metavar="FOLDER")
    return parser.parse_intermixed_args()


def chosen_models(options: argparse.Namespace) -> list[Listed]:
    def matches(model: Listed, pattern: str) -> bool:
        return fnmatch.fnmatch(model.name, pattern) or model.group == pattern

    models = listed_models(folders=options.models, suffixes=(".onnx", ".tflite"))
    models += product_models(options.cache / "products")
    for pattern in options.names:
        if not any(matches(model, pattern) for model in models):
            sys.exit(f"No model or group is called {pattern}. The models are: {', '.join(map(str, models))}")
    chosen = [model for model in models if any(matches(model, pattern) for pattern in options.names or ["*"])]
    groups = [model.group for model in chosen]
    return sorted(chosen, key=lambda model: groups.index(model.group))


def chosen_builds(options: argparse.Namespace) -> list[prepare.Build]:
    def build(label: str, compiler: str, flags: str, aotc: Path = AOTC) -> prepare.Build:
        threads = ["--threads", str(options.threads)] if options.threads > 1 else []
        words = ("--target", options.target, *threads, *shlex.split(flags))
        return prepare.Build(label, tuple(shlex.split(compiler)), words, aotc)

    builds = [build(report.OURS, options.cc, options.flags)]
    if options.versus_cc or options.versus_aotc or options.versus_flags is not None:
        flags = options.flags if options.versus_flags is None else options.versus_flags
        builds.append(build("other build", options.versus_cc or options.cc, flags, options.versus_aotc or AOTC))
    return builds


def peers_of(options: argparse.Namespace, *models: Listed) -> list[str]:
    def own_peers(model: Listed) -> list[str]:
        if model.path.suffix == ".tflite":
            return ["ai-edge-litert"]
        if model.path.with_suffix(".lightgbm").exists():
            return ["onnxruntime", "lleaves"]
        return ["onnxruntime", "openvino", *(["ncnn"] if options.ncnn and model.group == "zoo" else [])]

    return list(dict.fromkeys(peer for model in models for peer in own_peers(model)))


def build_all(options: argparse.Namespace, models: list[Listed]) -> None:
    def build_one(model: Listed) -> None:
        prepare.prepare_data(options.cache, model)
        for build in chosen_builds(options):
            prepare.prepare_build(options.cache, model, build)
        if "ncnn" in peers_of(options, model):
            prepare.prepare_ncnn(options.cache, model)

    prepare.prepare_timer(options.cache)
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(build_one, models))


def time_one(options: argparse.Namespace, model: Listed) -> Result:
    peers = peers_of(options, model)
    settings = (options.threads, options.seconds, options.kernels is not None)
    result = measure(
        Contest(options.cache, model, chosen_builds(options), [] if options.no_peers else peers, *settings)
    )
    record = options.cache / model.name / f"peers-{options.threads}.json"
    if not options.no_peers:
        record.write_text(json.dumps({peer: result.seconds[peer] for peer in peers if peer in result.seconds}))
    elif record.exists():
        result.seconds |= json.loads(record.read_text())
    return result


def cpu_name() -> str:
    description = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)$", description, re.MULTILINE))
    if len(fields) < 3:
        return platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def conditions(options: argparse.Namespace, peers: list[str], results: list[Result], peak: float) -> str:
    targets = ", ".join(sorted({result.target for result in results if result.target}))
    versions = [f"{report.TITLES.get(peer, peer)} {importlib.metadata.version(peer)}" for peer in peers]
    lines = [f"CPU: {cpu_name()}; threads: {options.threads}; measured FMA peak: {peak / 1e9:.1f} GFLOP/s"]
    for build in chosen_builds(options):
        compiler = compiler_version(build.compiler[0]).decode().splitlines()[0]
        lines.append(f"{build.label}: `{shlex.join(build.flags)}`, `{shlex.join(build.compiler)}`, {compiler}")
    lines.append(f"Kernels in use: {targets or 'none'}")
    lines.append(f"Peers: {', '.join(versions)}" + (" (times from an earlier run)" if options.no_peers else ""))
    return "".join(f"- {line}\n" for line in lines)


def time_all(options: argparse.Namespace, models: list[Listed]) -> list[Result]:
    timer, results, peak = load_timer(options.cache), [], 0.0
    for model in models:
        peak = max(peak, *(options.threads * timer.timer_peak_flops() for _ in range(3)))
        results.append(time_one(options, model))
        if sys.stderr.isatty():
            print(f"  timed {model.name}", file=sys.stderr)
    peers = peers_of(options, *models)
    others = [*peers, *(build.label for build in chosen_builds(options)[1:])]
    sections = [conditions(options, peers, results, peak), report.model_table(results, others, peak)]
    sections += [report.summary_table(results, others), report.faults(results)]
    if options.kernels is not None:
        sections += [report.kernel_table(result, peak, options.kernels) for result in results if result.kernels]
    text = "\n".join(filter(None, sections))
    print(text, end="")
    if options.markdown:
        options.markdown.write_text(text)
    if options.chart:
        threads = "one thread" if options.threads == 1 else f"{options.threads} threads"
        options.chart.write_text(report.chart(results, f"{cpu_name()}, {threads}, {options.cc}"))
    return results


def main() -> int:
    options = parse_options()
    models = chosen_models(options)
    if options.only != "time":
        build_all(options, models)
    if options.only == "build":
        return 0
    return 0 if all(report.OURS in result.seconds for result in time_all(options, models)) else 1


if __name__ == "__main__":
    sys.exit(main())
