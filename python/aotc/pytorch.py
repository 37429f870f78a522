"""Exporting a PyTorch module to ONNX, with the dimensions that the caller sizes left open."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from .errors import CompileError


def name_examples(module: torch.nn.Module, examples: Any) -> dict[str, Any]:
    """By the parameters of forward."""
    if examples is None:
        raise CompileError("a PyTorch module needs example inputs: aotc.compile(module, torch.zeros(1, 3, 224, 224))")
    if isinstance(examples, Mapping):
        return dict(examples)
    try:
        bound = inspect.signature(module.forward).bind(
            *(examples if isinstance(examples, tuple | list) else [examples])
        )
    except TypeError as error:
        raise CompileError(f"the example inputs do not suit {type(module).__name__}.forward: {error}") from None
    return dict(bound.arguments)


def open_dimensions(name: str, example: Any, shape: str | None) -> Any:
    """The argument's entry in dynamic_shapes. A dimension stays fixed unless --shape gives it another size."""
    if shape is None or not isinstance(example, torch.Tensor):
        return torch.utils._pytree.tree_map(lambda _: None, example)
    dims = shape.split(",")
    return {
        axis: f"{name}_dim{axis}" for axis, size in enumerate(example.shape) if dims[axis : axis + 1] != [str(size)]
    }


def export(module: torch.nn.Module, examples: Any, shapes: Mapping[str, str], path: Path) -> None:
    """The module is exported for inference, and keeps its own mode."""
    named = name_examples(module, examples)
    dynamic = {name: open_dimensions(name, example, shapes.get(name)) for name, example in named.items()}
    is_positional = not isinstance(examples, Mapping)
    arguments = (tuple(examples) if isinstance(examples, tuple | list) else (examples,)) if is_positional else ()
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        torch.onnx.export(
            module,
            arguments,
            path,
            kwargs=None if is_positional else named,
            dynamic_shapes=dynamic if shapes else None,
            dynamo=True,
            verbose=False,
        )
    except (ImportError, RuntimeError) as error:
        cure = "\n  it needs: pip install onnx onnxscript" if isinstance(error, ImportError) else ""
        raise CompileError(f"PyTorch cannot export the module to ONNX: {error}{cure}") from error
    finally:
        for part, mode in modes:
            part.training = mode
