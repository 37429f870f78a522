"""Writes the fuzzer's first inputs, a folder for each format: python -m tests.fuzz.seeds CORPUS TEST_FILES

For ONNX they are the end-to-end samples and, for each operator, the smallest of ONNX's own test models. For TFLite,
Caffe and NAM they are the models that the tests of those formats left in TEST_FILES. Each comes with a damaged copy."""

import random
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from tests.end_to_end import samples
from tests.end_to_end.damage import damaged
from tests.operators import conformance

MOST_BYTES = 30_000
TUNING = b"aotc-tuning 1\nmodel 0\nchoose tile 6x2@avx2 a%20b  # saved 1 us\r\nchoose band whole #c\nend\n"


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


def main(corpus: Path, test_files: Path) -> None:
    formats = {
        "onnx": onnx_seeds(),
        "tflite": with_damaged_copies(path.read_bytes() for path in test_files.rglob("*.tflite")),
        "caffe": with_damaged_copies(caffe_files(test_files)),
        "nam": with_damaged_copies(path.read_bytes() for path in test_files.rglob("*.nam")),
        "tuning": with_damaged_copies([TUNING]),
    }
    for name, seeds in formats.items():
        (corpus / name).mkdir(parents=True, exist_ok=True)
        for data in seeds:
            (corpus / name / f"seed-{zlib.crc32(data):08x}").write_bytes(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
