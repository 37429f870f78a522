"""Everything that can be done before the clock starts. Each product is remade only when what it came from changes."""

import dataclasses
import hashlib
import importlib.util
import pickle
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from ai_edge_litert.interpreter import Interpreter

from tests.support import AOTC, ROOT, Listed, Tensors, reference
from tests.support.binding import binding
from tests.support.compiler import succeed
from tests.support.toolchains import compiler_version
from tests.tflite.litert import name_of, seeded_inputs

HERE = Path(__file__).parent


@dataclasses.dataclass(frozen=True)
class Build:
    """One way to compile the models: a column of the results."""

    label: str
    compiler: tuple[str, ...]
    flags: tuple[str, ...]
    aotc: Path = AOTC

    def folder(self, cache: Path, model: Listed) -> Path:
        return cache / model.name / digest(repr((self.compiler, self.flags, self.aotc)).encode())[:8]


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def refresh(product: Path, key: str, make: Callable[[], object]) -> None:
    """Calls `make` unless the product was last made under the same key."""
    stamp = product.with_name(product.name + ".key")
    if product.exists() and stamp.exists() and stamp.read_text() == key:
        return
    product.parent.mkdir(parents=True, exist_ok=True)
    product.unlink(missing_ok=True)
    make()
    stamp.write_text(key)


def package_folder(name: str) -> Path:
    """Where a Python package is installed, found without running it."""
    spec = importlib.util.find_spec(name)
    assert spec and spec.origin, f"the Python package {name} is not installed"
    return Path(spec.origin).parent


def identity(model: Listed) -> str:
    return repr((model, model.path.stat().st_mtime_ns))


def prepare_timer(cache: Path) -> None:
    command = ["cc", "-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC", str(HERE / "timer.c")]
    succeed([*command, "-o", cache / "timer.so"])


def fixed_for_peers(model: Listed) -> onnx.ModelProto:
    """The model with what aotc is told: the inputs' shapes, and that a matrix will do in place of ZipMap's maps.
    With fixed shapes the peers may find fault with a branch that never runs; then they get the model as it is."""
    fixed = onnx.load(model.path)
    shapes = {each.name: each.shape for each in model.declared}
    for value in fixed.graph.input:
        for dimension, size in zip(value.type.tensor_type.shape.dim, shapes.get(value.name, ())):
            if dimension.dim_value != size:
                dimension.dim_value = size
                fixed.graph.ClearField("value_info")
    outputs = {value.name: value for value in fixed.graph.output}
    for node in fixed.graph.node:
        if node.op_type == "ZipMap" and node.output[0] in outputs:
            node.CopyFrom(onnx.helper.make_node("Identity", list(node.input), list(node.output)))
            outputs[node.output[0]].type.CopyFrom(onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None))
    quiet = onnxruntime.SessionOptions()
    quiet.log_severity_level = 4
    try:
        onnxruntime.InferenceSession(fixed.SerializeToString(), quiet)
    except Exception:  # ONNX Runtime's errors share no other base
        return onnx.load(model.path)
    return fixed


def litert_with(model: Listed, inputs: Tensors, threads: int) -> Interpreter:
    """LiteRT with XNNPACK, which is its default, and with its inputs in place."""
    interpreter = Interpreter(str(model.path), num_threads=threads)
    interpreter.allocate_tensors()
    for tensor in interpreter.get_input_details():
        interpreter.set_tensor(tensor["index"], inputs[name_of(tensor)])
    return interpreter


def litert_answer(interpreter: Interpreter) -> Tensors:
    interpreter.invoke()
    return {name_of(tensor): interpreter.get_tensor(tensor["index"]) for tensor in interpreter.get_output_details()}


def prepare_data(cache: Path, model: Listed) -> None:
    def make() -> None:
        if model.path.suffix == ".tflite":
            inputs = seeded_inputs(model.path)
            expected = litert_answer(litert_with(model, inputs, 1))
        else:
            inputs = model.inputs()
            onnx.save(fixed_for_peers(model), cache / model.name / "fixed.onnx")
            expected = reference(model.path, inputs)
        (cache / model.name / "data.pickle").write_bytes(pickle.dumps((inputs, expected)))

    refresh(cache / model.name / "data.pickle", identity(model), make)


def load_data(cache: Path, model: Listed) -> tuple[Tensors, Tensors]:
    """The inputs, and the reference's outputs."""
    inputs, expected = pickle.loads((cache / model.name / "data.pickle").read_bytes())
    return {name: aligned(array) for name, array in inputs.items()}, expected


def aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, as the peers' own tensors do."""
    room = np.zeros(array.nbytes + 64, np.uint8)
    start = -room.ctypes.data % 64
    copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def flags_for(model: Listed, flags: Sequence[str]) -> list[str]:
    """Flags that give shapes replace the listed ones."""
    return [*([] if any(flag.startswith(("--shape", "--dim")) for flag in flags) else model.flags), *flags]


def prepare_build(cache: Path, model: Listed, build: Build) -> None:
    """Makes net.so, and info.txt with what net_info says."""
    folder = build.folder(cache, model)

    def link() -> None:
        start = time.monotonic()
        (folder / "binding.c").write_text(binding((folder / "net.h").read_text()))
        hook = ["-include", str(HERE / "steps.h")]
        sources = ["net.c", "binding.c", str(HERE / "steps.c")]
        options = ["-shared", "-fPIC", "-Wl,-Bsymbolic", "-lm", "-pthread"]
        succeed([*build.compiler, *hook, *sources, *options, "-o", "net.so"], folder)
        describe = "import ctypes; ctypes.CDLL('./net.so').model_describe()"
        (folder / "info.txt").write_bytes(succeed([sys.executable, "-c", describe], folder))
        print(f"  {model.name}: {' '.join(build.compiler)} took {time.monotonic() - start:.1f} s", flush=True)

    try:
        command = [
            str(build.aotc),
            str(model.path),
            "-o",
            "net.c",
            "--weights",
            "incbin",
            *flags_for(model, build.flags),
        ]
        key = digest(build.aotc.read_bytes(), identity(model).encode())
        refresh(folder / "net.c", key, lambda: succeed(command, folder))
        sources = [*(folder / name for name in ("net.c", "net.h", "net.bin")), HERE / "steps.c", HERE / "steps.h"]
        sources.append(ROOT / "tests" / "support" / "binding.py")
        texts = [path.read_bytes() for path in sources if path.exists()]
        refresh(folder / "net.so", digest(compiler_version(build.compiler[0]), *texts), link)
    except AssertionError as error:
        (folder / "net.so").unlink(missing_ok=True)
        print(f"  {model.name}: {error}", flush=True)


def prepare_ncnn(cache: Path, model: Listed) -> None:
    """Converts with ncnn's own tool, keeping the weights in float32."""
    folder = cache / model.name
    shape = ",".join(map(str, model.declared[0].shape))
    command = [str(package_folder("pnnx") / "pnnx"), "fixed.onnx", f"inputshape=[{shape}]", "fp16=0"]
    refresh(folder / "fixed.ncnn.param", identity(model), lambda: succeed(command, folder))
