"""Running the project's makefiles from a test."""

import sys

from tests.support import AOTC, ROOT
from tests.support.compiler import succeed

# Nothing of the make that runs the tests may reach the inner one.
MAKE = ["env", "-u", "MAKEFLAGS", "-u", "MFLAGS", "-u", "MAKELEVEL", "make", "--no-print-directory"]


def make_example(name, out, *words):
    """What the example's makefile prints."""
    return succeed(
        [*MAKE, f"AOTC={AOTC}", f"PYTHON={sys.executable}", f"OUT={out}", *words], ROOT / "examples" / name
    ).decode()
