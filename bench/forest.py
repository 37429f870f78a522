"""Trains the benchmark's forest: LightGBM's usual 31 leaves, in 1,000 trees."""

from pathlib import Path

import lightgbm
import numpy as np
import onnx
import onnxmltools
from onnxmltools.convert.common.data_types import FloatTensorType

TREES, FEATURES, ROWS = 1000, 32, 1000


def export_forest(path: Path) -> None:
    """LightGBM's own file goes beside it, for lleaves."""
    generator = np.random.default_rng(0)
    features = generator.uniform(-1, 1, (4000, FEATURES))
    amounts = np.sin(features @ generator.normal(0, 0.4, (FEATURES, 8))).sum(1)
    settings = {"objective": "regression", "num_threads": 1, "seed": 0, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(features, amounts), TREES)
    booster.save_model(path.with_suffix(".lightgbm"))
    onnx.save(onnxmltools.convert_lightgbm(booster, initial_types=[("x", FloatTensorType([None, FEATURES]))]), path)
