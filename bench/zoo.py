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


def calibrated(model: torch.nn.Module, side: int = 224) -> torch.nn.Module:
    """Untrained batch norms let the activations vanish, and then every answer looks right. These get random scales
    and shifts, and the statistics of a batch."""
    norms = [module for module in model.eval().modules() if isinstance(module, torch.nn.BatchNorm2d)]
    for module in norms:
        torch.nn.init.uniform_(module.weight, 0.5, 1.5)
        torch.nn.init.uniform_(module.bias, -0.5, 0.5)
        module.momentum = 1.0
        module.train()
    if norms:
        with torch.no_grad():
            model(torch.rand(4, 3, side, side) * 2 - 1)
    return model.eval()


def classifier(name: str) -> torch.nn.Module:
    """ConvNeXt's blocks and ViT's head would start at nearly zero, too."""
    torch.manual_seed(0)
    model = torchvision.models.get_model(name, weights=None)
    for label, parameter in model.named_parameters():
        if label.endswith(("layer_scale", "heads.head.weight")):
            torch.nn.init.uniform_(parameter, -0.5, 0.5)
    return calibrated(model)


def export(model: torch.nn.Module, shape: tuple[int, ...], path: Path) -> None:
    print(f"Exporting {path}", flush=True)
    names = {"input_names": ["image"], "output_names": ["scores"]}
    torch.onnx.export(model, (torch.zeros(shape),), path, external_data=False, verbose=False, **names)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in NAMES:
        export(classifier(name), (1, 3, 224, 224), folder / f"{name}.onnx")
    rows = "".join(f"{name}.onnx\tzoo\timage:float32[1,3,224,224]\n" for name in NAMES)
    (folder / "models.tsv").write_text("file\tgroup\tinputs\n" + rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
