"""Small Caffe networks, written as files, and OpenCV's answers for them."""

import dataclasses
from pathlib import Path

import cv2
import numpy as np

from tests.support import Program, Tensors, build, random_array


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number: int, content: bytes | int) -> bytes:
    if isinstance(content, int):
        return varint(number << 3) + varint(content)
    return varint(number << 3 | 2) + varint(len(content)) + content


def blob(array: np.ndarray, old: bool = False) -> bytes:
    data = field(8 if array.dtype == np.float64 else 5, array.tobytes())
    if array.dtype == np.float16:
        data = field(10, 2) + field(12, array.tobytes())
    if old:
        return b"".join(field(i + 1, size) for i, size in enumerate((1, 1, 1, 1, *array.shape)[-4:])) + data
    return data + field(7, field(1, b"".join(map(varint, array.shape))))


def caffemodel(weights: dict[str, list[np.ndarray]], version: int = 2) -> bytes:
    """The weights in the layer records of Caffe's V0, V1 or present format."""
    record, name_field, blob_field = [(2, 1, 50), (2, 4, 6), (100, 1, 7)][version]
    data = field(1, b"net")
    for name, arrays in weights.items():
        layer = field(name_field, name.encode()) + b"".join(field(blob_field, blob(a, version < 2)) for a in arrays)
        data += field(record, field(1, layer) if version == 0 else layer)
    return data


@dataclasses.dataclass
class Net:
    inputs: Tensors = dataclasses.field(default_factory=dict)
    text: str = ""
    weights: dict[str, list[np.ndarray]] = dataclasses.field(default_factory=dict)

    def input(self, name: str, array: np.ndarray) -> None:
        self.inputs[name] = array.astype(np.float32)
        dims = " ".join(f"dim: {size}" for size in array.shape)
        self.text += f'layer {{ name: "{name}" type: "Input" top: "{name}" input_param {{ shape {{ {dims} }} }} }}\n'

    def add(self, kind: str, bottoms: str, tops: str, settings: str = "", *shapes: list[int]) -> None:
        """A layer, named after its tops, with positive random weights of these shapes."""
        name = tops.replace(" ", "_")
        links = [*(f'bottom: "{each}"' for each in bottoms.split()), *(f'top: "{each}"' for each in tops.split())]
        self.text += f'layer {{ name: "{name}" type: "{kind}" {" ".join(links)} {settings} }}\n'
        self.weights[name] = [random_array(shape, low=0.1, seed=f"{name} {i}") for i, shape in enumerate(shapes)]

    def write(self, folder: Path) -> Path:
        (folder / "net.caffemodel").write_bytes(caffemodel(self.weights))
        (folder / "net.prototxt").write_text(self.text)
        return folder / "net.prototxt"

    def build(self, folder: Path, *flags: str) -> Program:
        return build(self.write(folder), *flags)


def opencv(path: Path, inputs: Tensors, names: list[str]) -> Tensors:
    net = cv2.dnn.readNetFromCaffe(str(path), str(path.with_suffix(".caffemodel")))
    net.enableFusion(False)
    for name, array in inputs.items():
        net.setInput(array, name)
    return dict(zip(names, net.forward(names)))


def detections(rows: np.ndarray) -> np.ndarray:
    """OpenCV's detections in Caffe's order, without the rows of zeros that fill its buffer."""
    rows = rows[0, 0, rows[0, 0].any(1)]
    return rows[None, None, np.lexsort((-rows[:, 2], rows[:, 1], rows[:, 0]))]
