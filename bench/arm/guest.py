"""Runs under qemu: guest.py MODEL INPUTS.npz OUTPUTS.npz. The model's second call is counted."""

import os
import sys
from collections.abc import Callable

import numpy as np

Tensors = dict[str, np.ndarray]


def litert(path: str, inputs: Tensors) -> tuple[Callable[[], object], Callable[[], Tensors]]:
    from ai_edge_litert.interpreter import Interpreter

    engine = Interpreter(path, num_threads=1)
    engine.allocate_tensors()
    for tensor in engine.get_input_details():
        engine.set_tensor(tensor["index"], inputs[tensor["name"]])
    outputs = engine.get_output_details()
    return engine.invoke, lambda: {tensor["name"]: engine.get_tensor(tensor["index"]) for tensor in outputs}


def onnx_runtime(path: str, inputs: Tensors) -> tuple[Callable[[], object], Callable[[], Tensors]]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    bound, names = session.io_binding(), [output.name for output in session.get_outputs()]
    for name, array in inputs.items():
        bound.bind_cpu_input(name, array)
    for name in names:
        bound.bind_output(name)
    return lambda: session.run_with_iobinding(bound), lambda: dict(zip(names, bound.copy_outputs_to_cpu()))


if __name__ == "__main__":
    model, given, taken = sys.argv[1:]
    run, answer = (litert if model.endswith(".tflite") else onnx_runtime)(model, dict(np.load(given)))
    run()
    np.savez(taken, allow_pickle=False, **answer())
    os.getppid()
    run()
    os.getpgrp()
