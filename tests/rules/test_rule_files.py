"""`aotc rules`: listing and testing rule files, and what a bad one is told."""

import re
import shutil

import pytest

from tests.support import ROOT, aotc

NEGATION = 'rule "r" {{ match = Neg {{ "x" }},\n{}\nexamples = function() return -input {{ 2, 3 }} end }}'


def rewriting(body):
    """A rule with an example, whose rewrite has this body on line 2."""
    return NEGATION.format(f"rewrite = function(m) {body} end,")


def matching(pattern):
    return f'rule "r" {{\nmatch = {pattern},\nrewrite = function(m) return m.x end }}'


def run_tests(folder, text):
    (folder / "mine.lua").write_bytes(text if isinstance(text, bytes) else text.encode())
    return aotc("rules", "--test", "mine.lua", folder=folder)


def test_built_in_rules_pass_their_examples():
    done = aotc("rules", "--test")
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"rules: (\d+)", done.stdout)[1]) == len(re.findall(r"^\w", aotc("rules").stdout, re.M))


def test_every_feature_of_the_language():
    done = aotc("rules", "--test", ROOT / "tests" / "rules" / "language.lua")
    assert (done.returncode, done.stderr, len(done.stdout.splitlines())) == (0, "", 1), done.stdout + done.stderr


def elementwise(expression, inputs="x"):
    """An operator whose expression starts on line 2."""
    return f'operator "A" {{ inputs = "{inputs}", elementwise = [[\n{expression} ]] }}'


def templated(line):
    return f'operator "A" {{ inputs = "x", shape = type, kernel = [[\n% -- vec_unheard_of(x)\n{line} ]] }}'


BAD_FILES = {
    "syntax": ('\nrule "r" { match = }', "mine.lua:2: unexpected symbol"),
    "bytecode": (b"\x1bLuaT\0", "mine.lua: attempt to load a binary chunk"),
    "unmarked UTF-16": ("local x".encode("utf-16-le"), "mine.lua: this is not text"),
    "no-break space": ("\nlocal\u00a0x", "that byte is not plain ASCII"),
    "operator": (matching('Cnov { "x", "w" }'), 'mine.lua:2: there is no operator "Cnov"; did you mean "Conv"?'),
    "attribute": (
        matching('Elu { "x", alpah = 1 }'),
        'mine.lua:2: Elu has no attribute "alpah"; did you mean "alpha"?',
    ),
    "input count": (matching('Add { "x" }'), "mine.lua:2: the inputs of Add are"),
    "bare operator": (matching("Neg { Abs }"), "mine.lua:2: Abs needs its inputs"),
    "word": (matching('Neg { cosnt "x" }'), 'mine.lua:2: unknown name "cosnt"; did you mean "const"?'),
    "each": (matching('Concat { each "x", "y" }'), "mine.lua:2: each(...) must be the last input"),
    "two lists": (
        matching('Sub { Max { each "x" }, Min { each "x" } }')[:-1]
        + ", examples = function() return Max { input { 2 }, 0 } - Min { input { 2 }, 0 } end }",
        'two lists both capture "x"',
    ),
    "rootless": (matching('const "x"'), 'mine.lua:1: rule "r": `match` must start with an operator'),
    "field": ('rule "r" { matcch = 1 }', 'mine.lua:1: rule "r" has no field "matcch"; did you mean "match"?'),
    "no table": ('rule "r"', "mine.lua:1: a rule's name must be followed by its table"),
    "phase": (NEGATION.format('rewrite = fail, phase = "lowr",'), 'no phase "lowr"; did you mean "lower"?'),
    "twice": (rewriting("") + "\n" + rewriting(""), 'mine.lua:4: rule "r" is already defined at mine.lua:1'),
    "late composition": (
        matching('Gemm { "x", "w" }, phase = "lower"'),
        "mine.lua:2: Gemm is replaced by its definition",
    ),
    "version": ("language(99)", "mine.lua:1: this file needs version 99"),
    "global": ("\ncount = 0", 'mine.lua:2: cannot set the global "count"'),
    "os": ("\nlocal now = os.time()", 'mine.lua:2: "os" is not available'),
    "pcall": ("pcall(error)", 'mine.lua:1: "pcall" is not available'),
    "finaliser": ("setmetatable({}, { __gc = type })", "mine.lua:1: __gc and __mode are not available"),
    "module": ('import "absent"', "mine.lua:1: there is no lib/absent.lua"),
    "module path": ('import "../mine"', "mine.lua:1: import takes a name"),
    "endless load": ("\nwhile true do end", "mine.lua:2: still running after"),
    "endless rewrite": (rewriting("while true do end"), "mine.lua:2: still running after"),
    "recursion": ("local function f() return 1 + f() end\nf()", "mine.lua:1: stack overflow"),
    "large string": ('\nlocal s = ("x"):rep(1 << 30)', "mine.lua:2: Lua needs more than its 512 MB"),
    "growing string": (rewriting('local s = "x" while true do s = s .. s end'), "mine.lua:2: Lua needs more than"),
    "capture": (rewriting("return m.xx"), 'mine.lua:2: there is no capture "xx"; did you mean "x"?'),
    "value field": (rewriting("return m.x.rnak"), 'mine.lua:2: a value has no field "rnak"; did you mean "rank"?'),
    "built operator": (
        rewriting("return Rleu { m.x }"),
        'mine.lua:2: there is no operator "Rleu"; did you mean "Relu"?',
    ),
    "built attribute": (rewriting("return Elu { m.x, alpah = 1 }"), 'did you mean "alpha"?'),
    "attribute kind": (rewriting('return Elu { m.x, alpha = "big" }'), '"alpha" must be of kind float, not big'),
    "fraction": (rewriting('return m.x:cast "int32" * 0.5'), "mine.lua:2: 0.5 does not fit int32"),
    "shape": (rewriting("return m.x:transpose { 1, 0 }"), "the replacement is float32[3,2], but the node's result is"),
    "dtype": (rewriting('return m.x:cast "int32"'), 'mine.lua:1: rule "r" at node Neg: the replacement is int32[2,3]'),
    "not a value": (rewriting("return 3"), "`rewrite` returned a number, not a value"),
    "own result": (rewriting("return Abs { m.x.readers[1].output }"), "uses a value that is not computed before"),
    "cycle": (rewriting("return -m.x"), 'a cycle of rules keeps rewriting node Neg:\n  "r" (mine.lua:1)'),
    "growing cycle": (rewriting("return -m.x * 2 - -m.x"), "a cycle of rules"),
    "wrong numbers": (rewriting("return m.x * -1.01"), 'rule "r", example 1: the rule changes output 1: element'),
    "silent example": (
        rewriting('decline "no reason"'),
        "the rule does not fire: the pattern fits, but it declined: no reason",
    ),
    "firing miss": (rewriting("return 0 - m.x").replace("examples", "misses"), 'rule "r", miss 1: the rule fires'),
    "C operator": ('operator "Relu" { expand = type }', 'mine.lua:1: operator "Relu" is written in C'),
    "no body": (
        'operator "A" { inputs = "x" }',
        'mine.lua:1: operator "A" needs `expand`, `elementwise`, `kernel` or `call`',
    ),
    "no shape": ('operator "A" { call = "f" }', "needs `shape` or `expand`"),
    "C name": ('operator "A" { shape = type, call = "f(); g" }', "must name a C function"),
    "taken name": ('operator "A" { inputs = "y", shape = type, kernel = "" }', "kernel templates use that name"),
    "shape field": (rewriting("return m.x.shape"), 'mine.lua:2: a value has no field "shape"; did you mean "dims"?'),
    "dot": (rewriting("return m.x.dim(2)"), "mine.lua:2: a method is called with a colon: x:dim(...)"),
    "pattern plus": (
        matching('Log { Exp { "x" } + 1 }'),
        "mine.lua:2: a pattern has no arithmetic: write Add { a, b }",
    ),
    "capture times": (matching('Log { "x" * "y" }'), "mine.lua:2: a pattern has no arithmetic: write Mul { a, b }"),
    "template word": (
        templated("const vec v = vec_sine(vec_zero());"),
        'mine.lua:3: the vocabulary has no word "vec_sine"; did you mean "vec_sin"?',
    ),
    "expression word": (
        elementwise("s = x * x;\nvec_sine(s)"),
        'mine.lua:3: there is no word or input "vec_sine"; did you mean "vec_sin"?',
    ),
    "libm word": (elementwise("sin(x)"), 'mine.lua:2: there is no word or input "sin"; did you mean "vec_sin"?'),
    "across lanes": (elementwise("vec_reduce_add(x)"), "mine.lua:2: vec_reduce_add is not a word that `elementwise`"),
    "operand count": (elementwise("vec_max(x)"), "mine.lua:2: vec_max takes 2 operands, not 1"),
    "mask": (elementwise("vec_select(x, x, 0)"), "mine.lua:2: operand 1 of vec_select must be a comparison"),
    "comparison": (elementwise("vec_select(x < 0, x, 0)"), "mine.lua:2: vectors are compared with vec_less"),
    "idle input": (elementwise("x", inputs="x a"), 'does not use the input "a"'),
    "rows of a call": ('operator "A" { shape = type, call = "f", row_axes = { 1 } }', "which goes with `kernel`"),
    "kind": ('operator "A" { expand = type, attributes = { a = required "flaot" } }', 'did you mean "float"?'),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_bad_file(tmp_path, case):
    text, message = BAD_FILES[case]
    done = run_tests(tmp_path, text)
    assert done.returncode == 1
    assert message in done.stdout + done.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_mark_and_crlf(tmp_path, encoding):
    def as_on_windows(text):
        return text.replace("\n", "\r\n").encode(encoding)

    assert run_tests(tmp_path, as_on_windows(rewriting("return 0 - m.x"))).returncode == 0
    assert "mine.lua:2: " in run_tests(tmp_path, as_on_windows(rewriting("return m.y"))).stdout


def test_a_long_path_is_given_whole(tmp_path):
    path = tmp_path / ("long name " * 10 + ".lua")
    for text in ("\n=", "\nlocal a = 1 + {}"):
        path.write_text(text)
        assert f"{path}:2: " in aotc("rules", path).stderr


def test_folders_modules_and_listing(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "zero.lua").write_text("return 0")
    (tmp_path / "lib" / "negate.lua").write_text('local zero = import "zero"\nreturn function(x) return zero - x end')
    (tmp_path / "notes.txt").write_text("not Lua")
    rule = NEGATION.format('doc = "As a difference.", rewrite = function(m) return negate(m.x) end,')
    (tmp_path / "b.lua").write_text('local negate = import "negate"\n' + rule)
    shutil.copy(ROOT / "examples" / "rules" / "softplus.lua", tmp_path / "a.lua")
    assert aotc("rules", "--test", tmp_path).stdout == "rules: 2, examples: 2, misses: 1, failures: 0\n"
    lines = aotc("rules", tmp_path).stdout.splitlines()
    assert lines[0] == f"my_softplus (simplify) {tmp_path}/a.lua:1"
    assert lines[2:4] == [f"r (simplify) {tmp_path}/b.lua:2", "    As a difference."]


def test_missing_file_and_bad_usage(tmp_path):
    assert "cannot read the rule file absent.lua" in aotc("rules", "absent.lua").stderr
    assert "has no .lua file" in aotc("rules", tmp_path).stderr
    assert [aotc("rules", *flags).returncode for flags in (["--tset"], ["--test", "--only"], ["--help"])] == [2, 2, 0]
    assert aotc("rules", "--test", "--only", "no such rule").returncode == 1


def test_annotations_cover_the_language_and_the_operators(tmp_path):
    annotations = aotc("rules", "--annotations").stdout
    declared = set(re.findall(r"^([\w.]+) = ", annotations, re.M))
    operators = [line.split("\t") for line in aotc("rules", "--operators").stdout.splitlines()]
    assert {name for name, kind, *_ in operators if "." not in name and kind != "upgrade"} | {"aotc.Conv"} <= declared
    linted = re.search(r'sizes = "(.*?)".*?\[\[(.*?)]]', (ROOT / ".luacheckrc").read_text(), re.S)
    words = {name for name in declared if name.islower() and "." not in name}
    assert words == set(" ".join(linted.groups()).split())
    assert run_tests(tmp_path, "".join(f"assert({word})\n" for word in words)).returncode == 0
    assert "---@class Conv_fields: node_fields" in annotations
