"""aotc calibrate and --quantize, on a small residual network."""

import os
import pty
import re
import subprocess
import zipfile
from unittest import mock

import numpy as np
import onnx
import pytest

from tests.support import AOTC, aotc, build, generate, graph, random_array, reference, refusal, seed_for

SHAPE = (1, 3, 8, 8)


def network():
    return graph(
        """(float[1,3,H,8] x) => (y) {
            [stem] a = Conv<pads=[1,1,1,1]>(x, w1) b = BatchNormalization(a, scale, bias, bias, scale) c = Relu(b)
            d = MaxPool<kernel_shape=[2,2], strides=[2,2]>(c)
            [branch] e = Conv<pads=[1,1,1,1]>(d, w2, bias) f = Add(e, d) g = Relu(f)
            h = GlobalAveragePool(g) i = Flatten(h) [head] y = Gemm(i, w3, b3)
        }""",
        w1=random_array([32, 3, 3, 3]) / 4,
        w2=random_array([32, 32, 3, 3]) / 16,
        w3=random_array([32, 10]),
        b3=random_array([10]),
        scale=random_array([32], low=0.5, high=2),
        bias=random_array([32]) / 4,
    )


class Work:
    """A folder with a model, samples, and the table once it is made."""

    def __init__(self, folder, model=None, flags=("--dim", "H=8")):
        self.model, self.data, self.table = folder / "model.onnx", folder / "data", folder / "model.calib"
        self.flags = flags
        onnx.save(model or network(), self.model)
        self.data.mkdir()

    def add_samples(self, count=8):
        for seed in range(count):
            np.save(self.data / f"{seed}.npy", random_array(SHAPE, seed=seed))
        return self

    def arguments(self, *flags):
        return ["calibrate", self.model, "--data", self.data, "-o", self.table, *self.flags, *flags]

    def calibrate(self, *flags):
        done = aotc(*self.arguments(*flags))
        assert done.returncode == 0, done.stderr
        return self.table.read_text()

    def failure(self, *flags, status=1):
        done = aotc(*self.arguments(*flags))
        assert done.returncode == status, done.stderr
        assert not self.table.exists()
        return done.stderr

    def error(self, inputs, *flags):
        """Of the quantised program, as a share of the float answer's RMS."""
        (actual,) = build(self.model, *(flags or self.flags), "--quantize", self.table).run(inputs).values()
        (expected,) = reference(self.model, inputs).values()
        return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.fixture
def work(tmp_path):
    return Work(tmp_path)


def ranges(table):
    return {
        name: (float(low), float(high)) for low, high, name in re.findall(r"^range +(\S+) +(\S+) +(\S+)$", table, re.M)
    }


UNSEEN = {"x": random_array(SHAPE, seed="unseen")}


@pytest.mark.parametrize("method", ["mse", "minmax", "percentile", "kl"])
def test_quantised_answers_are_close(work, method):
    work.add_samples().calibrate("--method", method)
    assert 1e-4 < work.error(UNSEEN) < 0.02


def test_weights_shrink(work):
    work.add_samples().calibrate()
    flags = (*work.flags, "--optimize", "size")
    assert (
        generate(work.model, *flags, "--quantize", work.table).weight_bytes
        < 0.35 * generate(work.model, *flags).weight_bytes
    )


def test_a_table_serves_other_sizes(work):
    work.add_samples().calibrate()
    assert work.error({"x": random_array([1, 3, 14, 8])}, "--dim", "H=2..16") < 0.02


def test_layers_can_stay_in_float(work):
    table = work.add_samples().calibrate()
    work.table.write_text(table.replace("layer int8", "layer float"))
    assert work.error(UNSEEN) < 1e-5
    work.table.write_text(table.replace("layer int8", "layer float", 2))
    assert 1e-4 < work.error(UNSEEN) < 0.02


def test_the_report_finds_the_sensitive_layer(work):
    table = work.add_samples().calibrate()
    quoted = generate(work.model, *work.flags, "--quantize", work.table).stdout
    assert sorted(re.findall(r"int8 +0\.\d\d% +(\w+)", quoted)) == ["branch", "head", "stem"]
    work.table.write_text(re.sub(r"(?m)^range .* d$", "range 0 100 d", table))
    measured = generate(work.model, *work.flags, "--quantize", work.table, "--quantize-data", work.data).stdout
    error, worst = re.search(r"int8 +([\d.]+)% +(\w+)", measured).groups()
    assert worst == "branch" and float(error) > 5


def test_methods_choose_their_ranges(tmp_path):
    work = Work(tmp_path, graph("(float[20000,1] x) => (y) { y = MatMul(x, w) }", w=[[1.0]]), flags=())
    values = np.random.default_rng(seed_for(0)).laplace(size=(3, 20000, 1)).astype(np.float32) * np.float32(
        [[[0.01]], [[1]], [[1]]]
    )
    values[2, 0] = 40
    for index, sample in enumerate(values):
        np.save(work.data / f"{index}.npy", sample)
    assert ranges(work.calibrate("--method", "minmax"))["x"] == pytest.approx((values.min(), 40))
    chosen = ranges(work.calibrate("--method", "percentile", "--percentile", "99"))["x"]
    assert chosen == pytest.approx(np.percentile(values, [1, 99]), abs=0.02)
    assert 30 < ranges(work.calibrate())["x"][1] < 40
    assert 4 < ranges(work.calibrate("--method", "kl"))["x"][1] < 30


def save_tensor(path, array):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(onnx.numpy_helper.from_array(array).SerializeToString())


def save_zip64(path, array, save):
    """With the limits at nothing, every size and place is written as in an archive of over 4 GiB."""
    with mock.patch.multiple(zipfile, ZIP64_LIMIT=0, ZIP_FILECOUNT_LIMIT=0):
        save(path, label=np.int64(3), x=array)
    assert b"PK\x06\x06" in path.with_suffix(".npz").read_bytes()


def save_with_words(path, array):
    path.mkdir()
    np.save(path / "x.npy", array)
    np.save(path / "names.npy", np.array(["cat"]))


@pytest.mark.parametrize(
    "save",
    [
        lambda path, x: np.savez(path, x=x, label=np.int64(3)),
        lambda path, x: np.savez_compressed(path, x),
        lambda path, x: save_zip64(path, x, np.savez),
        lambda path, x: save_zip64(path, x, np.savez_compressed),
        lambda path, x: np.savez(path, name="a.jpg", x=x, more=np.array([{}]), when=np.datetime64("2020")),
        save_with_words,
        lambda path, x: np.save(path, np.asfortranarray(x)),
        lambda path, x: save_tensor(path.with_suffix(".pb"), x),
        lambda path, x: (save_tensor(path / "input_0.pb", x), save_tensor(path / "output_0.pb", x[0])),
    ],
    ids=[
        "npz",
        "compressed",
        "zip64",
        "zip64 compressed",
        "strings",
        "strings in a folder",
        "fortran",
        "pb",
        "test folder",
    ],
)
def test_every_format_gives_the_same_table(work, save):
    samples = [random_array(SHAPE), np.round(random_array(SHAPE) * 3), np.ones(SHAPE, np.float32)]
    for index, sample in enumerate(samples):
        np.save(work.data / f"{index}.npy", sample)
    expected = work.calibrate()
    for index, sample in enumerate(samples):
        (work.data / f"{index}.npy").unlink()
        save(work.data / str(index), sample)
    assert work.calibrate() == expected


@pytest.mark.parametrize(
    "save",
    [
        lambda path, samples: np.save(path, np.concatenate(samples)),
        lambda path, samples: np.savez(path, x=np.stack(samples).astype(np.float64), labels=np.arange(6)),
        lambda path, samples: [np.save(f"{path}{i}", np.concatenate(samples[i : i + 3])) for i in (0, 3)],
    ],
    ids=["along the batch", "stacked, in float64", "in batches"],
)
def test_many_samples_in_one_array(work, save):
    expected = work.add_samples(6).calibrate()
    samples = [np.load(path) for path in sorted(work.data.iterdir())]
    for path in list(work.data.iterdir()):
        path.unlink()
    save(work.data / "all", samples)
    assert work.calibrate() == expected


def test_stacks_of_several_inputs_and_a_state(tmp_path):
    text = """(float[1,4] x, float[1,4] b, float k, float[1,4] past) => (y, now) {
        s = Sum(x, b, past) now = Mul(s, k) y = MatMul(now, w) }"""
    work = Work(tmp_path, graph(text, w=random_array([4, 64])), flags=("--state", "now=past"))
    np.savez(work.data / "all", x=np.ones([5, 4]), b=np.ones([4, 4]), k=2)
    assert 'holds 5 samples, but "b" in' in work.failure()
    np.savez(work.data / "all", x=np.ones([5, 4]), b=np.arange(20).reshape(5, 1, 4), k=2)
    table = work.calibrate("--method", "minmax")
    assert "Samples: 5." in table and ranges(table)["now"] == (0, 40)


def test_lookups_branches_and_several_inputs(tmp_path):
    model = graph(
        """(int64[N] words, bool wide) => (y) {
            [embedding] rows = Gather(table, words)
            y = If(wide) <then_branch = taken () => (float[N,8] a) { [reached] a = MatMul(rows, w) },
                          else_branch = other () => (float[N,8] b) { [unreached] b = MatMul(rows, v) }>
        }""",
        table=random_array([100, 64]),
        w=random_array([64, 8]),
        v=random_array([64, 8], seed=1),
    )
    work = Work(tmp_path, model, flags=("--dim", "N=1..50"))
    for length in (1, 50):
        np.savez(work.data / str(length), words=np.arange(length), wide=True)
    table = work.calibrate()
    assert re.findall(r"^layer (\w+) .* (\w+)$", table, re.M) == [
        ("int8", "embedding"),
        ("int8", "reached"),
        ("int8", "unreached"),
    ]
    for wide in (True, False):
        assert 1e-4 < work.error({"words": np.array([99, -3, 7]), "wide": np.array(wide)}) < 0.02


@pytest.mark.parametrize(
    "sample, message",
    [
        (np.zeros((3, 8, 8), np.float32), 'bad.npy is float32[3,8,8], but input "x" is float32[1,3,8,8]'),
        (np.zeros((1, 3, 9, 8), np.float32), "bad.npy is float32[1,3,9,8]"),
        (np.zeros((2, 1, 3, 9, 8)), "bad.npy is float64[2,1,3,9,8]"),
        (
            np.where(np.arange(192).reshape(SHAPE) == 17, np.nan, 0).astype(np.float32),
            "bad.npy holds a NaN, at element 17",
        ),
    ],
    ids=["rank", "shape", "stacked", "nan"],
)
def test_a_bad_sample_is_named(work, sample, message):
    np.save(work.add_samples().data / "bad.npy", sample)
    assert message in work.failure()


def test_damaged_archives_are_refused(work):
    path = work.data / "bad.npz"
    np.savez_compressed(path, x=np.round(random_array(SHAPE) * 3))
    whole = path.read_bytes()
    start = whole.index(b"x.npy") + 25
    damaged = [whole[:length] for length in (0, 30, len(whole) - 1)]
    damaged += [whole[:at] + bytes([whole[at] ^ 0x24]) + whole[at + 1 :] for at in range(start, start + 200, 25)]
    for content in damaged:
        path.write_bytes(content)
        assert "bad.npz" in work.failure()


def test_bad_usage(work):
    assert "holds no samples" in work.failure()
    work.add_samples(1)
    assert "--method" in work.failure("--method", "entropy", status=2)
    assert "--percentile" in work.failure("--method", "percentile", "--percentile", "0.99", status=2)
    assert "--percentile" in work.failure("--percentile", "99", status=2)
    assert "--data" in aotc("calibrate", work.model).stderr
    assert "needs --quantize" in refusal(work.model, "--quantize-data", work.data, status=2)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("aotc-calibration 1", "aotc-calibration 2", ":1: the table has version 2"),
        ("aotc-calibration 1", "", "this is not a calibration table"),
        (r"model \w+", "model 123", ":3: the table was made for another model"),
        ("layer int8", "layer int4", 'int8 or float, not "int4"'),
        ("branch", "brunch", 'did you mean "branch"'),
        (r"layer .* head", "", "no line for layer head"),
        (r"range .* x\n", "", "no range for x"),
        (r"range .* x\n", "range 0 nan x\n", '"nan" is not a finite number'),
        (r"range .* x\n", "range 2 1 x\n", "starts above its end"),
        (r"range .* x\n", "range 0 1 x\nrange 0 1 x\n", "listed twice"),
        (r"range .* x\n", "range 1 x\n", "a line reads"),
    ],
)
def test_a_bad_table_is_explained(work, old, new, message):
    work.table.write_text(re.sub(old, new, work.add_samples(1).calibrate(), count=1))
    assert message in refusal(work.model, *work.flags, "--quantize", work.table)


def test_a_table_survives_an_editor(work):
    table = work.add_samples(1).calibrate()
    expected = generate(work.model, *work.flags, "--quantize", work.table).source
    edited = "\ufeff" + table.replace("stem\n", "stem\t# looked at\n").rstrip()
    for ending, encoding in (("\r\n", "utf-8"), ("\r", "utf-8"), ("\r\n", "utf-16-le"), ("\n", "utf-16-be")):
        work.table.write_bytes(edited.replace("\n", ending).encode(encoding))
        assert generate(work.model, *work.flags, "--quantize", work.table).source == expected
        work.table.write_bytes(edited.replace("model ", "modle ").replace("\n", ending).encode(encoding))
        assert "model.calib:3: " in refusal(work.model, *work.flags, "--quantize", work.table)


def test_a_terminal_shows_progress(work):
    terminal, other_end = pty.openpty()
    subprocess.run([AOTC, *work.add_samples(2).arguments()], stdout=subprocess.DEVNULL, stderr=other_end, check=True)
    shown = os.read(terminal, 4096).decode()
    os.close(terminal)
    os.close(other_end)
    assert f"[{'#' * 20}{'.' * 20}] 2/4" in shown
