"""The `aotc` command of the package: `compare`, or else the compiler itself."""

import os
import shlex
import signal
import subprocess
import sys

from .command import PROGRAM
from .errors import Error
from .toolchain import IS_WINDOWS, find_compiler


def main() -> int:
    words = sys.argv[1:]
    if words[:1] == ["compare"]:
        from .compare import compare

        try:
            return compare(words[1:])
        except Error as error:
            print(f"aotc: error: {error}", file=sys.stderr)
            return 1
    if words in (["--help"], ["-h"]):
        status = subprocess.call([PROGRAM, *words])
        print("\nFrom the Python package:\n  aotc compare MODEL [flags]  Check and time the model beside ONNX Runtime.")
        return status
    if not os.environ.get("CC") and (compiler := find_compiler()):
        os.environ["CC"] = subprocess.list2cmdline(compiler) if IS_WINDOWS else shlex.join(compiler)
    if IS_WINDOWS:
        return subprocess.call([PROGRAM, *words])
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that
    os.execv(PROGRAM, [str(PROGRAM), *words])


if __name__ == "__main__":
    sys.exit(main())
