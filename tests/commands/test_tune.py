"""aotc tune and --tuning. The clock is a made-up one, so that what is found does not depend on the machine."""

import re

import onnx
import pytest

from tests.support import aotc, check, generate, graph, random_array, refusal

NETWORK = graph(
    """(float[1,8,8,8] x) => (y) { a = Conv<pads=[1,1,1,1]>(x, w)  r = Relu(a)  y = Conv(r, v) }""",
    w=random_array([8, 8, 3, 3]),
    v=random_array([8, 8, 1, 1]),
)
NETWORK.graph.node[0].name = "#1 is 100%"
FLAGS = ("--target", "portable")
# Winograd's convolution, which the costs favour, takes twice as long as any other step.
CLOCK = """#include <string.h>
#define NET_STEP(index, kernel, source, flops, bytes, call) do { \\
    call; \\
    if (in->profile) in->profile->ticks[index] = strstr(kernel, "winograd") ? 2000 : 1000; \\
} while (0)
"""
LINE = "choose algorithm direct           #1%20is%20100%25  # saved 2 us\n"


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tune")
    onnx.save(NETWORK, folder / "model.onnx")
    (folder / "clock.h").write_text(CLOCK)
    (folder / "temporary").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CFLAGS", "-O0 -include clock.h")
        patch.setenv("TMPDIR", str(folder / "temporary"))
        words = ("model.onnx", *FLAGS, "--choose", "tile=3x4", "--runner", "env", "-o", "model.tuning")
        done = aotc("tune", *words, folder=folder)
    assert done.returncode == 0, done.stderr
    assert not list((folder / "temporary").iterdir())
    return (folder / "model.tuning").read_text()


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.tuning"


def test_what_was_quicker_is_found_and_taken(tuned, file):
    assert re.findall("^choose.*\n", tuned, re.MULTILINE) == [LINE]
    file.write_text(tuned)
    assert "winograd" in generate(NETWORK, *FLAGS).source
    assert "winograd" not in check(NETWORK, *FLAGS, "--tuning", file).source
    assert "winograd" in generate(NETWORK, *FLAGS, "--tuning", file, "--choose", "algorithm=winograd").source


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_a_windows_editor(tuned, file, encoding):
    file.write_text(tuned.replace("choose ", "  choose\t").rstrip(), encoding, newline="\r\n")
    assert "winograd" not in generate(NETWORK, *FLAGS, "--tuning", file).source


@pytest.mark.parametrize("stale", ["algorithm fourier y", "tile 3x4@neon y", "colour red y", "band 4 gone"])
def test_a_stale_line_is_a_note(tuned, file, stale):
    file.write_text(tuned.replace(LINE, f"choose {stale}\n"))
    generated = generate(NETWORK, *FLAGS, "--tuning", file)
    assert "model.tuning:6: this candidate is not on offer" in generated.stderr
    assert "winograd" in generated.source


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        ("aotc-tuning 1", "aotc-tuning 2", ":1: the file has version 2"),
        ("aotc-tuning", "aotc-calibration", ":1: this is not a tuning file"),
        (r"model \w+", "model 123", ":3: the file was made for another model"),
        (r"direct +\S+ .*", "direct", ':6: a line reads "choose CHOICE CANDIDATE NODE"'),
        ("%25", "%", ":6: in a node's name, two hexadecimal digits must follow %"),
        ("end\n", "", "the file is cut short"),
        ("end\n", "end\nend\n", ':8: this follows the line "end"'),
    ],
)
def test_a_damaged_file_is_refused(tuned, file, pattern, replacement, message):
    file.write_text(re.sub(pattern, replacement, tuned))
    assert message in refusal(NETWORK, *FLAGS, "--tuning", file)


def test_bad_usage():
    assert "no file was named" in aotc("tune", "model.onnx").stderr
    assert "leave out --tuning" in aotc("tune", "model.onnx", "-o", "a", "--tuning", "b").stderr
