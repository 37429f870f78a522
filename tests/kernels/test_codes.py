"""Products that round their inputs to bytes as the model runs, and tables that share a product's weights."""

import numpy as np
import onnx
import pytest

from tests.support import (
    AVX512,
    NATIVE,
    NEON,
    PORTABLE,
    SSE2,
    Case,
    assert_close,
    build,
    check,
    check_all,
    graph,
    random_array,
    reference,
)
from tests.support.oracle import COARSE_SLACK
from tests.support.toolchains import AVXVNNI, OLD_NEON, X86


def exact_rows(rows, depth):
    """Whole numbers that reach 127 in every run, times a factor for each row: rounding them loses nothing."""
    levels = random_array([1, rows, depth], np.int64, -127, 127, seed=rows)
    levels[..., ::16] = np.where(levels[..., ::16] < 0, -127, 127)
    return (levels * random_array([rows, 1], low=0.001, high=0.02)).astype(np.float32)


def in_blocks(depth, columns, bits, block, zeros=None):
    blocks = depth // block
    weights = {
        "b": random_array([columns, blocks, block * bits // 8], np.uint8, 0, 255),
        "s": random_array([columns * blocks], np.float32 if zeros else np.float16, 0.01, 0.1).astype(np.float32),
    }
    if zeros == "whole":
        weights["z"] = random_array([columns * -(-blocks * bits // 8)], np.uint8, 0, 255)
    if zeros == "real":
        weights["z"] = random_array([columns * blocks], low=0, high=15)
    sizes = f"K={depth}, N={columns}, bits={bits}, block_size={block}, accuracy_level=4"
    return f"com.microsoft.MatMulNBits<{sizes}>(x, {', '.join(weights)})", weights


def product(rows, depth, *rest):
    call, weights = in_blocks(depth, *rest)
    text = f"(float[1,{rows},{depth}] x) => (y) {{ t = {call} y = Relu(t) }}"
    return Case(text, graph(text, **weights), {"x": exact_rows(rows, depth)})


OTHERS = [PORTABLE, SSE2, NEON, OLD_NEON] if X86 else [PORTABLE]


@pytest.mark.parametrize(
    "toolchain", [NATIVE, *(pytest.param(each, marks=pytest.mark.wide) for each in OTHERS)], ids=str
)
def test_sums_are_exact(toolchain):
    shapes = [(1, 96, 70, 4, 32), (13, 128, 24, 4, 64, "whole"), (5, 48, 33, 8, 16, "whole"), (2, 32, 5, 4, 16, "real")]
    check_all([product(*shape) for shape in shapes], toolchain=toolchain)


@pytest.mark.wide
@pytest.mark.parametrize("toolchain", [AVX512, AVXVNNI] if X86 else [], ids=str)
def test_sums_are_exact_with_words_that_may_be_emulated(toolchain):
    """Few of them, since an emulation is slow to build."""
    check_all([product(1, 32, 16, 4, 16), product(1, 32, 16, 8, 16, "whole")], toolchain=toolchain)


def test_the_largest_codes_and_inputs_overflow_nothing():
    for bits in (4, 8):
        call, weights = in_blocks(256, 32, bits, 128)
        weights["b"][:16], weights["b"][16:] = 0, 255
        x = np.array([[1] * 256, [-1] * 256], np.float32)
        model = graph(f"(float[2,256] x) => (y) {{ y = {call} }}", **weights)
        assert_close(build(model).run({"x": x})["y"], build(model, "--arithmetic", "f32").run({"x": x})["y"])


def test_any_number_of_rows_on_threads_and_what_is_no_number():
    call, weights = in_blocks(256, 200, 4, 32)
    model = graph(f"(float[1,n,256] x) => (y) {{ y = {call} }}", **weights)
    program = build(model, "--dim", "n=1..70", "--threads", "2")
    assert "codes_product" in program.source
    for rows in (1, 3, 70):
        x = exact_rows(rows, 256)
        expected = reference(model, {"x": x})["y"]
        assert_close(program.run({"x": x})["y"], expected)
    x[0, 5, 40], x[0, 6, 255], x[0, 7] = np.nan, np.inf, 0
    expected[0, 5:7], expected[0, 7] = np.nan, 0
    assert_close(program.run({"x": x})["y"], expected)


def test_a_row_that_repeats_one_number():
    text = "(float[3,1] x) => (y) { rows = Expand(x, shape) y = MatMul(rows, w) }"
    model, inputs = graph(text, shape=[3, 34], w=random_array([34, 40])), {"x": random_array([3, 1])}
    rounding, plain = (build(model, "--weight-type=int4", f"--arithmetic={kind}") for kind in ("int8", "f32"))
    assert "codes_product" in rounding.source
    assert_close(rounding.run(inputs)["y"], plain.run(inputs)["y"])


def test_float_arithmetic_overrules_the_model():
    call, weights = in_blocks(64, 16, 4, 32)
    text = "(float[3,64] x) => (y) {{ y = {} }}"
    inputs, plain = {"x": random_array([3, 64])}, graph(text.format(call.replace("level=4", "level=0")), **weights)
    program = build(graph(text.format(call), **weights), "--arithmetic", "f32")
    assert_close(program.run(inputs)["y"], reference(plain, inputs)["y"])


TIED = "(int64[2,3] ids) => (y) { rows = Gather(table, ids) h = Tanh(rows) w = Transpose(table) y = MatMul(h, w) }"


@pytest.mark.parametrize(
    ("flags", "bytes_each", "slack"),
    [
        ((), 4, 1e-4),
        (("--weight-type", "f16"), 2, 2e-3),
        (("--weight-type", "int8"), 1, COARSE_SLACK),
        (("--weight-type", "int4"), 0.75, 0.25),
        (("--arithmetic", "int8"), 1, COARSE_SLACK),
        (("--arithmetic", "int8", "--weight-type", "int4"), 0.75, 0.25),
    ],
)
def test_a_tied_table_is_stored_once(flags, bytes_each, slack):
    model, inputs = graph(TIED, table=random_array([203, 96])), {"ids": np.array([[0, 202, -1], [17, 195, -203]])}
    program = build(model, *flags)
    assert program.generated.weight_bytes < 1.12 * bytes_each * 203 * 96
    assert_close(program.run(inputs)["y"], reference(model, inputs)["y"], slack=slack)
    assert program.status({"ids": inputs["ids"] + 1}) != 0


def quantised_table(kind, shape, axis, has_zeros):
    def tensor(name, dims):
        low, high = {"INT4": (-8, 7), "UINT4": (0, 15), "UINT8": (0, 255)}[kind]
        numbers = random_array(dims, np.int64, low, high).ravel().tolist()
        return onnx.helper.make_tensor(name, getattr(onnx.TensorProto, kind), dims, numbers)

    blocks = [-(-size // 16) if i == axis else size for i, size in enumerate(shape)]
    attributes = f"block_size=16, quantize_axis={axis}, bits={kind[-1]}"
    call = f"com.microsoft.GatherBlockQuantized<{attributes}>(table, ids, s{', z' * has_zeros})"
    model = graph(f"(int64[5] ids) => (y) {{ y = {call} }}", s=random_array(blocks, low=0.01, high=0.1))
    model.graph.initializer.extend([tensor("table", shape), *[tensor("z", blocks)] * has_zeros])
    return model


@pytest.mark.parametrize("table", [("INT4", [320, 64], 1, False), ("UINT8", [320, 32], 1, True)], ids=str)
def test_a_quantised_table_stays_so(table):
    program = check(quantised_table(*table), inputs={"ids": np.array([0, 319, 16, 7, -2])})
    assert program.generated.weight_bytes <= 1.5 * 320 * 32  # the codes, and a scale for each block


@pytest.mark.parametrize("table", [("UINT4", [20, 40], 1, True), ("INT4", [32, 6], 0, True)], ids=str)
def test_tables_with_other_blocks(table):
    check(quantised_table(*table), inputs={"ids": np.array([0, 19, 16, 7, 2])})
