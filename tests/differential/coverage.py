"""The motifs, rules and kernels that graphs have reached, and those that they have not."""

import dataclasses
import re

from tests.support import ROOT, Generated, aotc

from .motifs import MOTIFS


@dataclasses.dataclass
class Coverage:
    motifs: set[str] = dataclasses.field(default_factory=set)
    rules: set[str] = dataclasses.field(default_factory=set)
    kernels: set[str] = dataclasses.field(default_factory=set)

    def add(self, generated: Generated) -> None:
        """Takes a compilation with --report-rules."""
        self.rules.update(re.findall(r"^ +\d+  (\w+)$", generated.stdout, re.MULTILINE))
        self.kernels.update(re.findall(r'NET_STEP\(\d+, "(\w+)_\d+"', generated.source))

    def update(self, other: "Coverage") -> None:
        for kind, names in vars(self).items():
            names.update(getattr(other, kind))

    def missed(self, everything: "Coverage") -> dict[str, list[str]]:
        return {kind: sorted(names - getattr(self, kind)) for kind, names in vars(everything).items()}


def everything() -> Coverage:
    """A kernel is a template that no other includes."""
    rules = re.findall(r"^(\w+) .*rules/", aotc("rules").stdout, re.MULTILINE)
    templates = {path.name.removesuffix(".c.in"): path.read_text() for path in (ROOT / "kernels").rglob("*.c.in")}
    parts = re.findall(r'include\("(\w+)"', "".join(templates.values()))
    return Coverage({motif.name for motif in MOTIFS}, set(rules), set(templates) - set(parts))
