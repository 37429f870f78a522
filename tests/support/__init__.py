"""Compile a model with aotc, build and run the generated C, and compare its answers with the reference.

    check(graph("(float[2,3] x) => (y) { y = Add(x, b) }", b=random_array([3])))

    program = build(path, "--shape", "x=1,3,48,32..320", toolchain=NEON)
    assert_agree(program.run(inputs), reference(path, inputs))

The environment variable AOTC names another compiler binary; KEEP=1 keeps the work folders; SEED chooses the data.
"""

from .batch import Case, check_all, failures
from .catalogue import Listed, listed_models
from .compiler import AOTC, ROOT, Generated, Model, aotc, generate, refusal
from .graphs import graph, random_array, random_inputs
from .oracle import Tensors, assert_agree, assert_close, reference
from .program import ERROR_INDEX, ERROR_SIZE, ERROR_VALUE, Program, StatusError, build, check
from .seed import Dealer, seed_for
from .toolchains import (
    ARMV7,
    AVX2,
    AVX512,
    DEFAULT,
    EVERY_TARGET,
    NATIVE,
    NEON,
    PORTABLE,
    SANITIZED,
    SSE2,
    Toolchain,
)

__all__ = [
    "AOTC", "ARMV7", "AVX2", "AVX512", "DEFAULT", "ERROR_INDEX", "ERROR_SIZE", "ERROR_VALUE", "EVERY_TARGET", "NATIVE",
    "NEON", "PORTABLE", "ROOT", "SANITIZED", "SSE2", "Case", "Dealer", "Generated", "Listed", "Model", "Program",
    "StatusError", "Tensors", "Toolchain", "aotc", "assert_agree", "assert_close", "build", "check", "check_all",
    "failures", "generate", "graph", "listed_models", "random_array", "random_inputs", "reference", "refusal",
    "seed_for",
]  # fmt: skip
