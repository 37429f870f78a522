"""Trains the classifier on scikit-learn's 8x8 digits and writes digits.onnx beside this file.

The data is the UCI set "Optical Recognition of Handwritten Digits", by E. Alpaydin and C. Kaynak.
`make python-bench` installs what this script needs into build/venv."""

from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import nn

HELD_OUT = 300


def block(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]


def distorted(images: torch.Tensor) -> torch.Tensor:
    """Each image a little shifted, turned and stretched, as other people's writing will be."""
    warps = torch.eye(2, 3) + 0.12 * torch.randn(len(images), 2, 3)
    grid = nn.functional.affine_grid(warps, list(images.shape), align_corners=False)
    return nn.functional.grid_sample(images, grid, align_corners=False)


def train(model: nn.Module, images: torch.Tensor, labels: torch.Tensor, steps: int = 1500) -> None:
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
    for _ in range(steps):
        batch = torch.randint(len(images), (64,))
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(distorted(images[batch])), labels[batch]).backward()
        optimizer.step()
        schedule.step()


def export(model: nn.Module, path: Path) -> None:
    """Unoptimised, so that the batch norms are left for aotc to fold."""
    example = (torch.zeros(1, 1, 8, 8),)
    names = {"input_names": ["image"], "output_names": ["probabilities"]}
    program = torch.onnx.export(model, example, optimize=False, verbose=False, **names)
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.save(path, external_data=False)


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    images, labels = torch.tensor(digits.images / 16).float().unsqueeze(1), torch.tensor(digits.target)
    model = nn.Sequential(*block(1, 16), *block(16, 32), nn.Flatten(), nn.Linear(32 * 2 * 2, 10))
    train(model, images[:-HELD_OUT], labels[:-HELD_OUT])
    model.append(nn.Softmax(1)).eval()
    right = (model(images[-HELD_OUT:]).argmax(1) == labels[-HELD_OUT:]).sum()
    print(f"{right} of {HELD_OUT} held-out digits are right")
    export(model, Path(__file__).with_name("digits.onnx"))


if __name__ == "__main__":
    main()
