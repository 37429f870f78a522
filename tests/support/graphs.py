"""Small models from text, and seeded data for them."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import onnx

from .compiler import Model
from .oracle import Tensors
from .seed import seed_for

OTHER_DOMAINS = {"ai.onnx.ml": 3, "com.microsoft": 1}


def graph(
    text: str, opset: int = 21, domains: dict[str, int] | None = None, **weights: npt.ArrayLike
) -> onnx.ModelProto:
    """A model from ONNX's text syntax, starting at the inputs: `(float[2,N] x) => (y) { y = Add(x, b) }`.

    Outputs need no type. Keyword arguments become initializers; Python floats are float32 and Python ints int64."""
    versions = {"": opset, **{name: at for name, at in OTHER_DOMAINS.items() if f"{name}." in text}, **(domains or {})}
    imports = ", ".join(f'"{name}": {version}' for name, version in versions.items())
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> model {text}")
    for name, value in weights.items():
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray | np.generic):
            array = array.astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def random_array(
    shape: Sequence[int], dtype: npt.DTypeLike = np.float32, low: float = -1, high: float = 1, seed: int | str = 0
) -> np.ndarray:
    """Uniform from low to high; for integers, both ends included. The same arguments and SEED give the same data."""
    generator = np.random.default_rng([seed_for(seed), *shape])
    kind = np.dtype(dtype).kind
    if kind in "biu":
        least = int(low) if kind == "i" else max(int(low), 0)
        return np.asarray(generator.integers(least, int(high), tuple(shape), endpoint=True)).astype(dtype)
    return np.asarray(generator.uniform(low, high, tuple(shape))).astype(dtype)


def random_inputs(model: Model, seed: int = 0, given: Tensors | None = None, **sizes: int) -> Tensors:
    """Data for each input that is not given. Keyword arguments size named dimensions; other unsized ones are 1."""
    loaded = model if isinstance(model, onnx.ModelProto) else onnx.load(model, load_external_data=False)
    inputs = dict(given or {})
    weights = {tensor.name for tensor in loaded.graph.initializer}
    for value in loaded.graph.input:
        if value.name not in weights and value.name not in inputs:
            tensor = value.type.tensor_type
            shape = [d.dim_value if d.HasField("dim_value") else sizes.get(d.dim_param, 1) for d in tensor.shape.dim]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            inputs[value.name] = random_array(shape, dtype, seed=f"{seed} {value.name}")
    return inputs
