"""Exports a trained ResNet-18 and the names of its classes: python export.py FOLDER"""

import sys
from pathlib import Path

import timm
import torch

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)

classes = timm.data.ImageNetInfo()
(folder / "labels.txt").write_text("".join(f"{classes.index_to_description(index)}\n" for index in range(1000)))

model = torch.nn.Sequential(timm.create_model("resnet18.a1_in1k", pretrained=True), torch.nn.Softmax(1)).eval()
torch.onnx.export(
    model,
    (torch.zeros(1, 3, 224, 224),),
    folder / "resnet18.onnx",
    input_names=["image"],
    output_names=["probabilities"],
    verbose=False,
)
