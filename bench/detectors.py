"""Exports four of torchvision's detectors, post-processing included: python -m bench.detectors FOLDER [SIDE]

The weights are seeded, and the heads scaled so that some boxes pass their threshold."""

import re
import sys
import warnings
from pathlib import Path

import torch
from torchvision.models import detection

from .zoo import calibrated

NAMES = {
    "retinanet": "retinanet_resnet50_fpn",
    "ssdlite": "ssdlite320_mobilenet_v3_large",
    "faster_rcnn": "fasterrcnn_resnet50_fpn",
    "mask_rcnn": "maskrcnn_resnet50_fpn",
}
# The last layers of the heads, with the spread and the mean of their results. Scores near 1 would tie.
HEADS = {
    r"classification_head\.cls_logits": (1.0, -7.0),
    r"rpn\.head\.cls_logits": (0.3, 0.0),
    r"classification_head\.module_list\.\d\.1|cls_score": (0.5, 0.0),
    r"mask_fcn_logits": (1.0, 0.0),
    r"regression_head\.module_list\.\d\.1|bbox_reg|bbox_pred": (0.2, 0.0),
}


def rescale(layer: torch.nn.Module, spread: float, mean: float) -> None:
    """Untrained heads give every box the same score. The layer's next call sets its results' spread and mean."""

    def hook(module: torch.nn.Module, inputs: tuple[torch.Tensor], result: torch.Tensor) -> torch.Tensor:
        handle.remove()
        by_channel = result.transpose(0, 1).flatten(1)
        centres = by_channel.mean(1) * (by_channel.shape[1] > 1)
        factor = spread / (by_channel - centres[:, None]).std()
        module.get_parameter("weight").mul_(factor)
        module.get_parameter("bias").sub_(centres).mul_(factor).add_(mean)
        return module(*inputs)

    handle = layer.register_forward_hook(hook)


def detector(name: str, image: torch.Tensor) -> torch.nn.Module:
    torch.manual_seed(0)
    side = image.shape[-1]
    sizes = {} if name == "ssdlite" else {"min_size": side, "max_size": side}
    model = getattr(detection, NAMES[name])(weights=None, weights_backbone=None, **sizes).eval()
    calibrated(model.backbone, 160)
    for label, layer in model.named_modules():
        for pattern, statistics in HEADS.items():
            if re.search(f"({pattern})$", label):
                rescale(layer, *statistics)
    with torch.no_grad():
        model([image])
    return model


def export_detector(name: str, side: int, path: Path) -> None:
    """By the TorchScript exporter, which is the one that torchvision's detectors are written for."""
    image = torch.rand(3, side, side, generator=torch.Generator().manual_seed(0))
    model = detector(name, image)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        names = {"input_names": ["image"], "output_names": list(model([image])[0])}
        torch.onnx.export(model, ([image],), path, dynamo=False, opset_version=17, **names)


def main(folder: Path, side: int = 256) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in NAMES:
        print(f"Exporting {folder / name}.onnx", flush=True)
        export_detector(name, side, folder / f"{name}.onnx")
    flags = f"--max-size {2 * side}"  # each mask is resized to its box, with a margin
    rows = "".join(f"{name}.onnx\tdetector\timage:float32[3,{side},{side}]=0..1\t{flags}\n" for name in NAMES)
    (folder / "models.tsv").write_text("file\tgroup\tinputs\tflags\n" + rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
