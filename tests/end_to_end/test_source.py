"""The generated files as text: what a reviewer reads, and what else may stand beside them in a build."""

import re

import numpy as np
import onnx
import pytest

from tests.end_to_end import samples
from tests.support import AOTC, NATIVE, PORTABLE, Case, check, generate, graph, random_array
from tests.support.batch import merge
from tests.support.compiler import execute, succeed

PREFIX = "a_detector_with_a_long_name"
EVERY_EXTRA = ("--threads", "2", "--profile", "--self-test")


def pasted_call(generated):
    return "\n".join(re.findall(r"^ \*     (.*)", generated.header, re.MULTILINE))


def with_long_names(model):
    for node in model.graph.node:
        node.name = f'/model/layers.11/"a block" */ of\tits own/{"feed_forward/" * 9}{node.op_type}_é'
    return model


def many_kernels():
    encoder = Case("encoder", samples.encoder(), {"tokens": random_array([1, 7], "int64", -11, 10)})
    library = graph(
        """(float[length,6] x) => (a, b, c, d, e) {
            a, b = TopK(x, k)  c = NonZero(x)  s = Shape(x)  d = Add(s, b)  e = CumSum(x, axis) }""",
        k=[2],
        axis=1,
    )
    cases = [Case("detector", samples.detector()), encoder, Case("brancher", samples.brancher())]
    return with_long_names(merge([*cases, Case("library", library)])[0])


def test_no_line_is_too_long():
    generated = generate(many_kernels(), "--dim", "length=1..9", *EVERY_EXTRA, "--target", "sse2", name=PREFIX)
    lines = (generated.header + generated.source).splitlines()
    assert not [line for line in lines if len(line) > 120 and not line.endswith("_ROW_END")]
    main = f'#include <stdio.h>\n#include "{PREFIX}.c"\nint main(void) {{\n{pasted_call(generated)}\n'
    main += f"for (int i = 0; {PREFIX}_step(i); i++) puts({PREFIX}_step(i)->source);\nreturn 0;\n}}\n"
    (generated.folder / "main.c").write_text(main)
    succeed([*PORTABLE.command, "-O0", "main.c", "-lm", "-pthread", "-o", "main"], generated.folder)
    assert b'/model/layers.11/"a block" */ of\tits own/feed_forward/feed' in succeed([generated.folder / "main"])


def test_a_long_tensor_name_is_kept_whole():
    name = "StatefulPartitionedCall/" + "sequential_1/dense.2/" * 9 + "BiasAdd:0"
    model = graph("(float[3] x) => (y) { y = Relu(x) }")
    model.graph.output[0].name = model.graph.node[0].output[0] = name
    program = check(model, "--rename", f"{name}=y")
    assert program.info.outputs[0].name == name
    assert max(map(len, (program.generated.header + program.source).splitlines())) <= 120


def test_private_names_are_short_and_switches_keep_the_prefix():
    flags = ("--dim", "width=2..9", "--threads", "2")
    generated = generate(samples.scanner(), *flags, name=PREFIX)
    spelt_out = set(re.findall(rf"\b{PREFIX}_(\w+)", generated.source, re.IGNORECASE))
    private = {name for name in spelt_out if f"{PREFIX}_{name}".lower() not in generated.header.lower()}
    assert {name for name in private if not re.match("RT_(HAS|EMULATE|POOL)_|STEP$|WEIGHTS_ATTR$", name)} == {"weights"}
    switches = [f"-D{PREFIX.upper()}_RT_HAS_{target}=0" for target in ("AVX512", "AVXVNNI", "AVX2", "SSE2", "NEON")]
    code = succeed(["gcc", "-E", *switches, f"-D{PREFIX.upper()}_STEP(...)=hooked()", f"{PREFIX}.c"], generated.folder)
    assert b"hooked()" in code and b"_kernels_portable" in code and b"_avx2" not in code.replace(b"cpu_has_avx2", b"")


def test_files_with_like_prefixes_share_a_translation_unit(tmp_path):
    onnx.save(samples.scanner(), tmp_path / "m.onnx")
    names = [f"{PREFIX}_1", f"{PREFIX}_2", "net"]
    for name in names:
        succeed(
            [AOTC, "m.onnx", "--dim", "width=8", "--target", "sse2,portable", *EVERY_EXTRA, "-o", f"{name}.c"], tmp_path
        )
    tests = " | ".join(f"{name}_self_test(malloc({name.upper()}_SELF_TEST_SIZE))" for name in names)
    includes = "".join(f'#include "{name}.c"\n' for name in names)
    (tmp_path / "main.c").write_text(f"{includes}#include <stdlib.h>\nint main(void) {{ return {tests}; }}\n")
    succeed([*PORTABLE.command, "-O0", "main.c", "-lm", "-pthread", "-o", "main"], tmp_path)
    succeed([tmp_path / "main"])


def test_a_header_of_another_compilation_is_refused():
    first = generate(graph("(float[3] x) => (y) { y = Relu(x) }"), "--target", "portable")
    for text in ("(float[3] x) => (y) { y = Neg(x) }", "(float[4] x) => (y) { y = Relu(x) }"):
        (first.folder / "net.h").write_text(generate(graph(text), "--target", "portable").header)
        done = execute(["gcc", "-c", "net.c"], first.folder)
        assert done.returncode and b"net.h and this file come from different compilations" in done.stderr


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_the_source_is_also_cpp(compiler):
    generated = generate(many_kernels(), "--dim", "length=1..9", *EVERY_EXTRA, "--target", "sse2,portable")
    main = '#include "net.c"\nstatic char memory[NET_SELF_TEST_SIZE];\nint main() { return net_self_test(memory); }\n'
    (generated.folder / "main.cpp").write_text(main)
    succeed([compiler, "-std=c++11", "-Wall", "-Werror", "main.cpp", "-pthread", "-o", "main"], generated.folder)
    succeed([generated.folder / "main"])


def test_the_whole_runtime_is_also_cpp(tmp_path):
    succeed([AOTC, "runtime", "-o", "all.c"], tmp_path)
    succeed(["g++", "-std=c++11", "-fsyntax-only", "-x", "c++", "all.c"], tmp_path)


@pytest.mark.parametrize("included", ["net.h", "net.c"])
def test_a_field_that_is_a_macro_gains_an_underscore(included):
    model = graph("(float[HIGH] INPUT) => (OUTPUT) { OUTPUT = Neg(INPUT) }")
    generated = generate(model, "--dim", "HIGH=1..3", "--target", "portable")
    (generated.folder / "main.c").write_text(f"""#define INPUT 0x0
        #define OUTPUT 0x1
        #define HIGH 0x1
        #include "{included}"
        int main(void) {{
            char workspace[NET_WORKSPACE_SIZE];
            float x = 2, y = 0;
            net_inputs in = {{.INPUT_ = &x, .HIGH_ = HIGH}};
            net_outputs out = {{.OUTPUT_ = &y}};
            return net_run(workspace, &in, &out) || y != -2 || INPUT != 0 || OUTPUT != 1;
        }}""")
    succeed([*PORTABLE.command, "main.c", *["net.c"] * (included == "net.h"), "-lm", "-o", "main"], generated.folder)
    succeed([generated.folder / "main"])
    assert "*INPUT;" in generated.header


@pytest.mark.parametrize("weights", ["embed", "incbin"])
def test_a_folder_with_a_quote_in_its_name(tmp_path, weights):
    source = tmp_path / 'a 7" \\screen' / "net.c"
    source.parent.mkdir()
    onnx.save(graph("(float[30] x) => (y) { y = Add(x, b) }", b=random_array([30])), tmp_path / "m.onnx")
    succeed([AOTC, tmp_path / "m.onnx", "-o", source, "--weights", weights, "--target", "portable"])
    succeed([*NATIVE.command, "-g", "-c", source], tmp_path)


def test_many_buffers_are_listed_in_short_functions():
    count = 60
    inputs, outputs = (", ".join(pattern.format(i) for i in range(count)) for pattern in ("float[n] x{}", "y{}"))
    model = graph(f"({inputs}) => ({outputs}) {{ {' '.join(f'y{i} = Relu(x{i})' for i in range(count))} }}")
    program = check(model, "--dim", "n=1..4", inputs={f"x{i}": np.float32([i, -i, 1]) for i in range(count)})
    arrays = re.findall(r"rt_buffer \w+\[\] = \{\n(.*?)\n    \};", program.source, re.DOTALL)
    assert [len(rows.splitlines()) for rows in arrays] == [48, 48, 25]
