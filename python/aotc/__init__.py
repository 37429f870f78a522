"""Compile a neural network to C, and call it as an ONNX Runtime session is called.

model = aotc.compile("model.onnx", shape={"x": "1..4,3,224,224"})
(scores,) = model.run(None, {"x": x})
model.save("net.c")
"""

from .errors import CompileError, Error, InputError, Note, RunError
from .interface import Tensor
from .model import Model, compile
from .session import Session

__all__ = ["CompileError", "Error", "InputError", "Model", "Note", "RunError", "Session", "Tensor", "compile"]
