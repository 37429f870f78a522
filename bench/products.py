"""Lone matrix products, to show how near the kernels come to the FMA peak."""

from pathlib import Path

import onnx

from tests.support import Listed, graph, random_array
from tests.support.catalogue import ListedInput

SIZES = ((128, 384, 1536), (1024, 1024, 1024))


def product_models(folder: Path) -> list[Listed]:
    folder.mkdir(parents=True, exist_ok=True)
    models = []
    for rows, depth, columns in SIZES:
        path = folder / f"product_{rows}x{depth}x{columns}.onnx"
        if not path.exists():
            text = f"(float[{rows},{depth}] x) => (float[{rows},{columns}] y) {{ y = MatMul(x, w) }}"
            onnx.save(graph(text, w=random_array([depth, columns])), path)
        models.append(Listed(path.stem, path, "product", (ListedInput("x", "float32", (rows, depth)),)))
    return models
