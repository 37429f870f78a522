"""The motifs, rules, kernels and candidates that graphs have reached, and those that they have not."""

import dataclasses
import re

from tests.support import ROOT, Generated, aotc

from .motifs import MOTIFS

DECISION = r'^# +(?:(\w+) "(.*)".*|([\w ]+): (.*\*.*))$'  # a kernel's heading in a dump, or one of its choices


@dataclasses.dataclass
class Coverage:
    motifs: set[str] = dataclasses.field(default_factory=set)
    rules: set[str] = dataclasses.field(default_factory=set)
    kernels: set[str] = dataclasses.field(default_factory=set)
    candidates: set[str] = dataclasses.field(default_factory=set)
    offered: dict[str, str] = dataclasses.field(default_factory=dict)  # each candidate, and what --choose takes it

    def add(self, generated: Generated) -> None:
        """Takes a compilation with --report-rules and --dump all."""
        self.rules.update(re.findall(r"^ +\d+  (\w+)$", generated.stdout, re.MULTILINE))
        self.kernels.update(generated.kernels)
        kind = node = ""
        for name, source, choice, listed in re.findall(DECISION, generated.stdout, re.MULTILINE):
            kind, node = (name, source + ":") if name else (kind, node)
            self.kernels.update([name] if name else [])
            subject = choice if choice in ("algorithm", "runs") else f"{kind} {choice}"
            for star, candidate in re.findall(r"(\*?)(\S+) \(", listed):
                self.offered[f"{subject}={candidate}"] = f"{node * (choice != 'runs')}{choice.split()[0]}={candidate}"
                self.candidates.update([f"{subject}={candidate}"] * len(star))

    def update(self, other: "Coverage") -> None:
        for kind, names in vars(self).items():
            names.update(getattr(other, kind))

    def missed(self, everything: "Coverage") -> dict[str, list[str]]:
        whole = vars(everything) | {"candidates": set(self.offered)}
        return {kind: sorted(names - getattr(self, kind)) for kind, names in whole.items() if kind != "offered"}


def everything() -> Coverage:
    """A kernel is a template that no other includes."""
    rules = re.findall(r"^(\w+) .*rules/", aotc("rules").stdout, re.MULTILINE)
    folder = ROOT / "kernels" / "templates"
    templates = [path.name.removesuffix(".c.in") for path in folder.glob("*.c.in")]
    parts = re.findall(r'include[( ]"(\w+)"', "".join(path.read_text() for path in folder.rglob("*.*")))
    kernels = set(templates) - set(parts) | {"map", "product", "bands"}
    return Coverage({motif.name for motif in MOTIFS}, set(rules), kernels)
