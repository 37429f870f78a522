"""Writes the fuzzer's first inputs: python -m tests.fuzz.seeds FOLDER

They are the end-to-end samples and, for each operator, the smallest of ONNX's own test models, each also with
some seeded damage."""

import sys
import zlib
from pathlib import Path

import onnx

from tests.end_to_end import samples
from tests.end_to_end.damage import damaged

ONNX_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data"
MOST_BYTES = 30_000


def with_constant_parameters(folder: Path) -> onnx.ModelProto:
    """A test's model, with its small inputs after the first made constant, as axes and shapes must be."""
    model = onnx.load(folder / "model.onnx")
    for index, value in list(enumerate(model.graph.input))[1:]:
        path = folder / "test_data_set_0" / f"input_{index}.pb"
        if value.type.HasField("tensor_type") and path.exists() and path.stat().st_size < 100:
            model.graph.initializer.append(onnx.load_tensor(path))
    return model


def main(folder: Path) -> None:
    seeds = {make.__name__: make() for make in (samples.detector, samples.brancher)}
    seeds |= {make.__name__: samples.with_fixed_sizes(make()) for make in (samples.encoder, samples.scanner)}
    for path in sorted(ONNX_TESTS.glob("*/*/model.onnx"), key=lambda path: (path.stat().st_size, path)):
        if path.stat().st_size < MOST_BYTES and not path.parent.name.endswith(("_expanded", "_ver18")):
            model = with_constant_parameters(path.parent)
            seeds.setdefault(model.graph.node[-1].op_type, model)
    folder.mkdir(parents=True, exist_ok=True)
    for name, model in seeds.items():
        (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
        (folder / f"{name}.damaged").write_bytes(damaged(model, zlib.crc32(name.encode())))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
