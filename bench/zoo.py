"""Exports seven torchvision classifiers with seeded weights, two also in int8: python -m bench.zoo FOLDER"""

import sys
from pathlib import Path

import torch
import torchvision
from onnxruntime import quantization

NAMES = (
    "resnet18",
    "resnet50",
    "mobilenet_v2",
    "mobilenet_v3_small",
    "squeezenet1_1",
    "shufflenet_v2_x1_0",
    "efficientnet_b0",
)
QUANTISED = ("resnet18", "mobilenet_v2")


def calibrated(model: torch.nn.Module, side: int = 224, shift: float = 0) -> torch.nn.Module:
    """Untrained batch norms let the activations vanish, and then every answer looks right. These get random scales
    and shifts, and the statistics of a batch."""
    norms = [module for module in model.eval().modules() if isinstance(module, torch.nn.BatchNorm2d)]
    for module in norms:
        torch.nn.init.uniform_(module.weight, 0.5, 1.5)
        torch.nn.init.uniform_(module.bias, shift - 0.5, shift + 0.5)
        module.momentum = 1.0
        module.train()
    if norms:
        with torch.no_grad():
            model(torch.rand(4, 3, side, side) * 2 - 1)
    return model.eval()


def classifier(name: str, shift: float = 0) -> torch.nn.Module:
    """ConvNeXt's blocks and ViT's head would start at nearly zero, too."""
    torch.manual_seed(0)
    model = torchvision.models.get_model(name, weights=None)
    for label, parameter in model.named_parameters():
        if label.endswith(("layer_scale", "heads.head.weight")):
            torch.nn.init.uniform_(parameter, -0.5, 0.5)
    return calibrated(model, shift=shift)


def export(model: torch.nn.Module, shape: tuple[int, ...], path: Path) -> None:
    print(f"Exporting {path}", flush=True)
    names = {"input_names": ["image"], "output_names": ["scores"]}
    torch.onnx.export(model, (torch.zeros(shape),), path, external_data=False, verbose=False, **names)


class RandomImages(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self.images = iter(torch.rand(4, 1, 3, 224, 224, generator=torch.Generator().manual_seed(0)) * 2 - 1)

    def get_next(self) -> dict[str, object] | None:
        image = next(self.images, None)
        return None if image is None else {"image": image.numpy()}


def export_quantised(name: str, path: Path) -> None:
    """As ONNX Runtime's own tool does for x86: QDQ, unsigned activations, and a scale for each filter. An untrained
    network amplifies each rounding until no two engines agree, so its norms are shifted to cut fewer units off."""
    export(classifier(name, shift=1), (1, 3, 224, 224), path)
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(path, path, RandomImages(), per_channel=True, activation_type=unsigned)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in NAMES:
        export(classifier(name), (1, 3, 224, 224), folder / f"{name}.onnx")
    for name in QUANTISED:
        export_quantised(name, folder / f"{name}_qdq.onnx")
    groups = dict.fromkeys(NAMES, "zoo") | {f"{name}_qdq": "int8" for name in QUANTISED}
    rows = "".join(f"{name}.onnx\t{group}\timage:float32[1,3,224,224]\n" for name, group in groups.items())
    (folder / "models.tsv").write_text("file\tgroup\tinputs\n" + rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
