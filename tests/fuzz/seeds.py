"""Writes the fuzzer's first inputs, a folder for each format: python -m tests.fuzz.seeds CORPUS TEST_FILES

For ONNX they are the end-to-end samples and, for each operator, the smallest of ONNX's own test models. For TFLite,
Caffe and NAM they are the models that the tests of those formats left in TEST_FILES. The folder `other` has sounds,
arrays and command lines. Each comes with a damaged copy."""

import io
import random
import struct
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from tests.end_to_end import samples
from tests.end_to_end.damage import damaged
from tests.operators import conformance
from tests.support import graph, random_array

MOST_BYTES = 30_000
TUNING = b"aotc-tuning 1\nmodel 0\nchoose tile 6x2@avx2 a%20b  # saved 1 us\r\nchoose band whole #c\nend\n"
COMMANDS = [
    "--shape x=1,3,4|8|20,side:2..10/2 --dim n=0..4 --rename side=width",
    "--shape x=1,3,max(2*k,3),k%3+1 --dim k=1..5 --shape past=1,3,k,k --const at=k..",
    "--dim h=4 --dim w=1..8 --dim n=0..6 --state present=past --const at=n.. --last y --type y=float16",
    "--dim h=4 --dim w=6 --dim n=2 --const at=1,2,3 --layout x=nhwc --rows y --max-workspace 4096",
    "--dim h=4 --dim w=6 --dim n=2 --image x=nv12 --frame x=8x6 --fit x=letterbox --fill x=9 --mean x=1,2,3 --std x=2",
    "--dim h=4 --dim w=1..8 --stream w --output y",
    "--dim h=4 --dim w=6 --dim n=2 --choose y:algorithm=direct --choose any=3 --target cortex-m4,neon --threads 2",
    "a= b= --dim h=4 --dim a:w=2|6 --dim n=0..4 --state a:y=b:x --state pres*=b:past --type b:at=int32",
]


def onnx_seeds() -> Iterator[bytes]:
    seeds = {make.__name__: make() for make in (samples.detector, samples.brancher)}
    seeds |= {make.__name__: samples.with_fixed_sizes(make()) for make in (samples.encoder, samples.scanner)}
    models = [conformance.load_case(name).model for name in conformance.included() if "_expanded" not in name]
    for model in sorted(models, key=lambda model: model.ByteSize()):
        if model.ByteSize() < MOST_BYTES:
            seeds.setdefault(model.graph.node[-1].op_type, model)
    for name, model in seeds.items():
        yield from (model.SerializeToString(), damaged(model, zlib.crc32(name.encode())))


def with_damaged_copies(files: Iterable[bytes]) -> Iterator[bytes]:
    for data in files:
        at = random.Random(data).randrange(max(len(data), 1))
        yield from (data, data[:at] + b"9" + data[at + 1 :])


def caffe_files(folder: Path) -> Iterator[bytes]:
    """Joined as input.h says."""
    for text in folder.rglob("*.prototxt"):
        for weights in text.parent.glob("*.caffemodel"):
            yield b"#\n" + text.read_bytes() + b"\0" + weights.read_bytes()


def sounds() -> Iterator[bytes]:
    for tag, channels, bits in [(1, 1, 8), (1, 2, 24), (3, 1, 32), (3, 3, 64), (0xFFFE, 2, 16)]:
        form = struct.pack("<HHIIHHHHIH", tag, channels, 8000, 0, channels * bits // 8, bits, 22, bits, 0, 1)
        chunks = [(b"fmt ", form), (b"LIST", b"ab"), (b"data", bytes(range(48)))]
        yield b"RIFF\0\0\0\0WAVE" + b"".join(name + struct.pack("<I", len(data)) + data for name, data in chunks)


def arrays() -> Iterator[bytes]:
    x = np.asfortranarray(np.arange(24, dtype=">f4").reshape(2, 3, 4))
    plain, stored, packed = io.BytesIO(), io.BytesIO(), io.BytesIO()
    np.save(plain, x)
    np.savez(stored, x=x, names=np.array(["a"]))
    np.savez_compressed(packed, x, x > 3)
    yield from (file.getvalue() for file in (plain, stored, packed))


def commands() -> Iterator[bytes]:
    """Joined as input.h says."""
    model = graph(
        """(float[batch,3,h,w] x, float[batch,3,n,w] past, int64[3] at) => (y, present, places) {
            y = Conv(x, filters)
            present = Concat <axis=2> (past, y)
            places = Neg(at)
        }""",
        filters=random_array([3, 3, 1, 1]),
    )
    for command in COMMANDS:
        yield "\n".join(["aotc-c", *command.split()]).encode() + b"\0" + model.SerializeToString()


def main(corpus: Path, test_files: Path) -> None:
    formats = {
        "onnx": onnx_seeds(),
        "tflite": with_damaged_copies(path.read_bytes() for path in test_files.rglob("*.tflite")),
        "caffe": with_damaged_copies(caffe_files(test_files)),
        "nam": with_damaged_copies(path.read_bytes() for path in test_files.rglob("*.nam")),
        "tuning": with_damaged_copies([TUNING]),
        "other": with_damaged_copies([*sounds(), *arrays(), *commands()]),
    }
    for name, seeds in formats.items():
        (corpus / name).mkdir(parents=True, exist_ok=True)
        for data in seeds:
            (corpus / name / f"seed-{zlib.crc32(data):08x}").write_bytes(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
