"""aotc's int8 against ONNX Runtime's static quantiser, on the same samples. `pytest -s` shows the figures."""

import re
from pydoc_data.topics import topics

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from tests.support import aotc, build, listed_models
from tests.support.oracle import reference_session

pytestmark = pytest.mark.hub

CALIBRATION_SAMPLES = 24
TEST_SAMPLES = 48
PER_CHANNEL_OPSET = 13


def crops(names, count):
    import skimage

    generator = np.random.default_rng(0)
    photographs = [getattr(skimage.data, name)() for name in names]
    for index in range(count):
        photograph = photographs[index % len(photographs)]
        side = generator.integers(150, min(photograph.shape[:2]))
        top, left = (generator.integers(size - side + 1) for size in photograph.shape[:2])
        crop = skimage.transform.resize(photograph[top : top + side, left : left + side], (224, 224))
        normalised = (crop - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        yield {"image": normalised.transpose(2, 0, 1)[None].astype(np.float32, order="C")}


def resnet18(folder):
    import timm
    import torch

    model, path = timm.create_model("resnet18.a1_in1k", pretrained=True).eval(), folder / "resnet18.onnx"
    torch.onnx.export(
        model, (torch.zeros(1, 3, 224, 224),), path, input_names=["image"], external_data=False, verbose=False
    )
    seen = crops(["astronaut", "coffee", "immunohistochemistry", "hubble_deep_field"], CALIBRATION_SAMPLES)
    return path, [], list(seen), list(crops(["chelsea", "rocket", "retina"], TEST_SAMPLES))


def minilm(_):
    """The sentences are from Python's language reference."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    text = " ".join(" ".join(topics.values()).split())
    sentences = sorted(set(re.findall(r"(?<=\. )[A-Z][a-z ,]{40,160}\.", text)))
    np.random.default_rng(0).shuffle(sentences)
    samples = [
        dict(tokenizer(sentence, return_tensors="np")) for sentence in sentences[: CALIBRATION_SAMPLES + TEST_SAMPLES]
    ]
    (model,) = (model for model in listed_models() if model.name == "minilm_16")
    return model.path, ["--dim", "sequence_length=1..64"], samples[:CALIBRATION_SAMPLES], samples[CALIBRATION_SAMPLES:]


class Feed(quantization.CalibrationDataReader):
    def __init__(self, samples):
        self.samples = iter(samples)

    def get_next(self):
        return next(self.samples, None)


def answers(run, samples):
    return np.concatenate([next(iter(run(sample).values())).ravel() for sample in samples])


# Its defaults, and the settings that its manual advises for accuracy.
PEER_SETTINGS = {
    "defaults": {},
    "per channel": {"per_channel": True},
    "per channel, products only": {"per_channel": True, "op_types_to_quantize": ["Conv", "MatMul", "Gemm", "Gather"]},
}


@pytest.mark.parametrize("prepare", [resnet18, minilm])
def test_as_close_as_onnx_runtime(prepare, tmp_path):
    path, flags, seen, unseen = prepare(tmp_path)
    assert len(unseen) == TEST_SAMPLES
    (tmp_path / "data").mkdir()
    for index, sample in enumerate(seen):
        np.savez(tmp_path / "data" / str(index), **sample)
    done = aotc("calibrate", path, *flags, "--data", tmp_path / "data", "-o", tmp_path / "table")
    assert done.returncode == 0, done.stderr
    program = build(path, *flags, "--quantize", tmp_path / "table", "--weights", "incbin")
    exact = answers(reference_session(path), unseen)

    def error(run):
        return np.linalg.norm(answers(run, unseen) - exact) / np.linalg.norm(exact)

    ours, theirs = error(program.run), {}
    model = onnx.load(path)
    if model.opset_import[0].version < PER_CHANNEL_OPSET:
        model = onnx.version_converter.convert_version(model, PER_CHANNEL_OPSET)
    onnx.save(model, tmp_path / "float.onnx")
    for name, settings in PEER_SETTINGS.items():
        quantization.quantize_static(tmp_path / "float.onnx", tmp_path / "peer.onnx", Feed(seen), **settings)
        theirs[name] = error(reference_session(tmp_path / "peer.onnx"))
    share = program.generated.weight_bytes / path.stat().st_size
    print(
        f"\n{prepare.__name__}: weights {share:.1%}, error {ours:.2%};",
        *(f"{name} {e:.2%};" for name, e in theirs.items()),
    )
    assert ours <= min(theirs.values())
    assert share < 0.3
