"""Runs under qemu: guest.py MODEL INPUTS.npz OUTPUTS.npz. The model's second call is counted."""

import os
import sys
from collections.abc import Callable

import numpy as np

Tensors = dict[str, np.ndarray]
Engine = tuple[Callable[[], object], Callable[[], list[np.ndarray]]]  # runs the model; returns its outputs


def litert(path: str, inputs: Tensors) -> Engine:
    from ai_edge_litert.interpreter import Interpreter

    engine = Interpreter(path, num_threads=1)
    engine.allocate_tensors()
    for tensor, array in zip(engine.get_input_details(), inputs.values(), strict=True):
        engine.set_tensor(tensor["index"], array)
    return engine.invoke, lambda: [engine.get_tensor(tensor["index"]) for tensor in engine.get_output_details()]


def onnx_runtime(path: str, inputs: Tensors) -> Engine:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    bound = session.io_binding()
    for name, array in inputs.items():
        bound.bind_cpu_input(name, array)
    for output in session.get_outputs():
        bound.bind_output(output.name)
    return lambda: session.run_with_iobinding(bound), bound.copy_outputs_to_cpu


if __name__ == "__main__":
    model, given, taken = sys.argv[1:]
    run, answer = (litert if model.endswith(".tflite") else onnx_runtime)(model, dict(np.load(given)))
    run()
    np.savez(taken, *answer())
    os.getppid()
    run()
    os.getpgrp()
