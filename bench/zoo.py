"""Exports seven of torchvision's classifiers with seeded weights: python -m bench.zoo FOLDER"""

import sys
from pathlib import Path

import torch
import torchvision

NAMES = (
    "resnet18",
    "resnet50",
    "mobilenet_v2",
    "mobilenet_v3_small",
    "squeezenet1_1",
    "shufflenet_v2_x1_0",
    "efficientnet_b0",
)


def calibrated(name: str) -> torch.nn.Module:
    """Untrained batch norms let the activations vanish, and then every answer looks right. These get random scales
    and shifts, and the statistics of a batch."""
    torch.manual_seed(0)
    model = torchvision.models.get_model(name, weights=None).eval()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(module.weight, 0.5, 1.5)
            torch.nn.init.uniform_(module.bias, -0.5, 0.5)
            module.momentum = 1.0
            module.train()
    with torch.no_grad():
        model(torch.rand(4, 3, 224, 224) * 2 - 1)
    return model.eval()


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in NAMES:
        print(f"Exporting {folder / name}.onnx", flush=True)
        torch.onnx.export(
            calibrated(name),
            (torch.zeros(1, 3, 224, 224),),
            folder / f"{name}.onnx",
            input_names=["image"],
            output_names=["scores"],
            external_data=False,
            verbose=False,
        )
    rows = "".join(f"{name}.onnx\tzoo\timage:float32[1,3,224,224]\n" for name in NAMES)
    (folder / "models.tsv").write_text("file\tgroup\tinputs\n" + rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
