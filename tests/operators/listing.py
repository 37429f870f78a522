"""Writes the tables at the end of docs/operators.md: python -m tests.operators.listing"""

import textwrap
from collections import defaultdict

from tests.support import ROOT, aotc

PAGE = ROOT / "docs" / "operators.md"
MARK = "<!-- The rest of this page is written by `python -m tests.operators.listing`. -->\n"
GROUPS = {
    "c": "Written in C, with kernels of their own",
    "library": "Library calls",
    "upgrade": "Removed from ONNX, and upgraded",
}


def operators() -> list[list[str]]:
    """The name, kind, inputs, file and description of each operator that a model may use."""
    rows = [line.split("\t") for line in aotc("rules", "--operators").stdout.splitlines()]
    return [row for row in rows if not row[0].startswith("aotc.") and row[0] not in ("Require", "Return")]


def domain_section(domain: str, rows: list[list[str]]) -> str:
    text = f"\n## {domain}\n"
    for kind, title in GROUPS.items():
        if names := [name for name, its_kind, *_ in rows if its_kind == kind]:
            text += "\n" + textwrap.fill(f"**{title}:** {', '.join(names)}.", 120) + "\n"
    if definitions := [row for row in rows if row[1] not in GROUPS]:
        text += "\n| Defined in Lua | As |\n|---|---|\n"
        text += "".join(f"| [{name}](../{file}) | {doc} |\n" for name, _, _, file, doc in definitions)
    return text.replace("*", r"\*").replace(r"\*\*", "**")


def page() -> str:
    domains = defaultdict(list)
    for name, *rest in operators():
        domain, _, own_name = name.rpartition(".")
        domains[domain].append([own_name, *rest])
    sections = (domain_section(domain or "The default domain", rows) for domain, rows in sorted(domains.items()))
    return PAGE.read_text().partition(MARK)[0] + MARK + "".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page())
