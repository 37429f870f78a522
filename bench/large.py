"""Exports the benchmark's larger workloads, with seeded weights: python -m bench.large FOLDER"""

import functools
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn

from .forest import FEATURES, ROWS, export_forest
from .zoo import calibrated, classifier, export


def layer(inputs: int, outputs: int, taps: int = 1, stride: int = 1, activation: type = nn.SiLU) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


class Split(nn.Module):
    """Half of the channels pass a chain of bottlenecks, and every link of it is kept."""

    def __init__(self, inputs: int, outputs: int, count: int, adds: bool) -> None:
        super().__init__()
        half, self.adds = outputs // 2, adds
        self.first, self.last = layer(inputs, outputs), layer((2 + count) * half, outputs)
        self.chain = nn.ModuleList(nn.Sequential(layer(half, half, 3), layer(half, half, 3)) for _ in range(count))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        parts = list(self.first(x).chunk(2, 1))
        for link in self.chain:
            parts.append(parts[-1] + link(parts[-1]) if self.adds else link(parts[-1]))
        return self.last(torch.cat(parts, 1))


class Detector(nn.Module):
    """Of the shape of YOLOv8's smallest model: 80 classes at three scales, and each side of a box in 16 bins."""

    def __init__(self) -> None:
        super().__init__()

        def head(inputs: int, width: int) -> nn.Module:
            return nn.Sequential(layer(inputs, width, 3), layer(width, width, 3), nn.Conv2d(width, width, 1))

        self.stem = layer(3, 16, 3, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(layer(width // 2, width, 3, 2), Split(width, width, count, True))
            for width, count in ((32, 1), (64, 2), (128, 2), (256, 1))
        )
        self.narrow, self.widen = layer(256, 128), layer(512, 256)
        self.ups = nn.ModuleList(Split(3 * width, width, 1, False) for width in (128, 64))
        self.strides = nn.ModuleList(layer(width, width, 3, 2) for width in (64, 128))
        self.downs = nn.ModuleList(Split(3 * width, 2 * width, 1, False) for width in (64, 128))
        self.boxes, self.classes = (nn.ModuleList(head(each, width) for each in (64, 128, 256)) for width in (64, 80))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        scales = [self.stem(x)]
        for stage in self.stages:
            scales.append(stage(scales[-1]))
        pyramid = [self.narrow(scales[-1])]
        for _ in range(3):
            pyramid.append(nn.functional.max_pool2d(pyramid[-1], 5, 1, 2))
        scales = [*scales[2:4], self.widen(torch.cat(pyramid, 1))]
        for at, up in zip((1, 0), self.ups):
            scales[at] = up(torch.cat([nn.functional.interpolate(scales[at + 1], scale_factor=2), scales[at]], 1))
        for at, stride, down in zip((1, 2), self.strides, self.downs):
            scales[at] = down(torch.cat([stride(scales[at - 1]), scales[at]], 1))
        boxes, classes = (
            torch.cat([head(scale).flatten(2) for head, scale in zip(heads, scales)], 2)
            for heads in (self.boxes, self.classes)
        )
        sides = (boxes.unflatten(1, (4, 16)).softmax(2) * torch.arange(16.0)[:, None]).sum(2)
        return torch.cat([sides, classes.sigmoid()], 1)


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256)) -> None:
        super().__init__()

        def pair(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(layer(inputs, outputs, 3, 1, nn.ReLU), layer(outputs, outputs, 3, 1, nn.ReLU))

        self.downs = nn.ModuleList(map(pair, (3, *widths), widths))
        self.spreads = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[-2::-1])
        self.ups = nn.ModuleList(pair(2 * width, width) for width in widths[-2::-1])
        self.last = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips: list[torch.Tensor] = []
        for down in self.downs:
            skips.append(down(nn.functional.max_pool2d(skips[-1], 2) if skips else x))
        x = skips.pop()
        for spread, up in zip(self.spreads, self.ups):
            x = up(torch.cat([skips.pop(), spread(x)], 1))
        return self.last(x)


def seeded(make: Callable[[], nn.Module]) -> nn.Module:
    torch.manual_seed(0)
    return calibrated(make(), 128)


NETWORKS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "convnext_tiny": (functools.partial(classifier, "convnext_tiny"), (1, 3, 224, 224)),
    "swin_t": (functools.partial(classifier, "swin_t"), (1, 3, 224, 224)),
    "vit_b_16": (functools.partial(classifier, "vit_b_16"), (1, 3, 224, 224)),
    "yolo_like": (functools.partial(seeded, Detector), (1, 3, 640, 640)),
    "unet": (functools.partial(seeded, UNet), (1, 3, 256, 256)),
    "resnet18_batch8": (functools.partial(classifier, "resnet18"), (8, 3, 224, 224)),
}


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rows = ["file\tgroup\tinputs"]
    for name, (make, shape) in NETWORKS.items():
        export(make(), shape, folder / f"{name}.onnx")
        rows.append(f"{name}.onnx\tlarge\timage:float32[{','.join(map(str, shape))}]")
    export_forest(folder / "forest.onnx")
    rows.append(f"forest.onnx\tlarge\tx:float32[{ROWS},{FEATURES}]")
    (folder / "models.tsv").write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
