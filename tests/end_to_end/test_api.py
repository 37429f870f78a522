"""What the generated interface promises to the programs around it."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.end_to_end import samples
from tests.support import (
    NATIVE,
    PORTABLE,
    ROOT,
    SANITIZED,
    Toolchain,
    assert_close,
    build,
    check,
    generate,
    graph,
    random_array,
    random_inputs,
    reference,
)
from tests.support.compiler import succeed
from tests.support.toolchains import X86

HERE = Path(__file__).parent


def test_bad_calls_give_statuses():
    generated = generate(samples.scanner(), "--dim", "width=2..70", "--target", "native")
    succeed([*SANITIZED.command, "-I.", HERE / "bad_calls.c", "net.c", "-lm", "-o", "bad_calls"], generated.folder)
    assert succeed([generated.folder / "bad_calls"]).decode() == "done\n"


def test_two_models_in_one_threaded_cpp_program(tmp_path):
    models = {"detector": (samples.detector(), (1, 3, 22, 26)), "scanner": (samples.scanner(), (1, 3, 8, 30))}
    kept, expected, words = [], [], []
    for name, (model, shape) in models.items():
        kept.append(generate(model, "--target", "native", "--shape", "image=" + ",".join(map(str, shape)), name=name))
        words += [f"-I{kept[-1].folder}", NATIVE.compile(kept[-1].folder / f"{name}.c")]
        ramp = (np.arange(np.prod(shape)) % 17 / 8 - 1).astype(np.float32).reshape(shape)
        expected += [array.ravel() for array in reference(model, {"image": ramp}).values()]
    strict = ["-std=c++11", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    succeed(["g++", *strict, HERE / "two_models.cpp", *words, "-pthread", "-o", tmp_path / "both"])
    outputs = np.frombuffer(succeed([tmp_path / "both"]), np.float32)
    for actual, answer in zip(np.split(outputs, np.cumsum([part.size for part in expected])), expected):
        assert_close(actual, answer)


def test_no_heap_no_io_and_no_state_but_the_cpu_check():
    generated = generate(samples.brancher())
    compiled = PORTABLE.but("-fno-pic").compile(generated.folder / "net.c")
    symbols = [line.split()[-2:] for line in succeed(["nm", compiled]).decode().splitlines()]
    assert {name for kind, name in symbols if kind == "U"} <= {
        "memcpy",
        "memmove",
        "memset",
        "memcmp",
        "strcmp",
        "expf",
        "fabsf",
    }
    assert len([name for kind, name in symbols if kind in "bBdDC"]) <= 1
    exported = {name for kind, name in symbols if kind.isupper() and kind != "U"}
    assert (
        {"net_run", "net_info", "net_status_text"}
        <= exported
        <= {"net_run", "net_info", "net_status_text", "net_shapes"}
    )


def test_the_call_in_the_header_can_be_pasted():
    generated = generate(samples.scanner(), "--dim", "width=2..9", "--target", "portable")
    call = "\n".join(re.findall(r"^ \*     (.*)", generated.header, re.MULTILINE))
    main = f'#include <stdio.h>\n#include "net.h"\nint main(void) {{\n{call}\nreturn status;\n}}\n'
    (generated.folder / "main.c").write_text(main)
    succeed([*PORTABLE.command, "main.c", "net.c", "-lm", "-o", "main"], generated.folder)
    succeed([generated.folder / "main"])


def test_users_may_define_the_attributes():
    generated = generate(samples.scanner(), "--dim", "width=8", "--target", "portable")
    attributes = [
        '-DNET_API=__attribute__((visibility("default")))',
        '-DNET_WEIGHTS_ATTR=__attribute__((section(".flash")))',
    ]
    compiled = PORTABLE.but("-fvisibility=hidden", *attributes).compile(generated.folder / "net.c")
    table = succeed(["objdump", "-t", compiled]).decode()
    assert ".flash" in table and "net_run" in table and ".hidden" not in table


@pytest.mark.skipif(not X86, reason="needs x86-64 code")
def test_old_cpus_get_old_kernels_or_a_status():
    model = samples.scanner()
    inputs = random_inputs(model, width=8)
    old_cpu = Toolchain("nehalem", "any", emulator=("qemu-x86_64", "-cpu", "Nehalem"), precompiled=True)
    assert check(model, "--dim", "width=8", inputs=inputs, toolchain=old_cpu).info.target == "sse2"
    assert build(model, "--dim", "width=8", toolchain=old_cpu.but(target="avx2")).status(inputs) != 0


def test_every_element_type_keeps_its_own_layout():
    types = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float16", "double"]
    inputs, outputs = ", ".join(f"{name}[3,5] in_{name}" for name in types), ", ".join(f"out_{name}" for name in types)
    model = graph(f"({inputs}) => ({outputs}) {{ {' '.join(f'out_{name} = Transpose(in_{name})' for name in types)} }}")
    data = {f"in_{name}": random_array([3, 5], name, 0, 1 if name == "bool" else 100) for name in types}
    program = build(model)
    assert [array.tobytes() for array in program.run(data).values()] == [array.T.tobytes() for array in data.values()]
    assert re.search(r"const uint16_t \*in_float16;", program.generated.header)


def test_outputs_that_are_inputs_constants_or_repeats():
    text = "(float[4] x, float[2] unused) => (x, w, a, b) { a = Relu(x) b = Relu(x) }"
    check(graph(text, w=random_array([3])))


def test_the_digit_classifier_example():
    example = ROOT / "examples" / "digits"
    generated = generate(example / "digits.onnx", "--target", "native", name="digits")
    compiled = NATIVE.compile(generated.folder / "digits.c")
    succeed([*NATIVE.command, "-I.", example / "classify.c", compiled, "-lm", "-o", "classify"], generated.folder)
    assert b"This is a 3 " in succeed([generated.folder / "classify", example / "three.pbm"])
