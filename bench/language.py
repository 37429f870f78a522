"""Times speech and language models beside ONNX Runtime, each as a program would use it: with its cache in place, or
from sound to text. `make bench-language` makes the models and runs this."""

import argparse
import dataclasses
import functools
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import aotc
import numpy as np
import onnxruntime

from tests.support import Tensors, assert_close

from .__main__ import cpu_name
from .report import duration

Run = Callable[[], object]


@dataclasses.dataclass
class Contest:
    name: str
    ours: Run
    theirs: Run
    agreement: str


@dataclasses.dataclass
class Engines:
    threads: int

    def ours(self, model: Any, **flags: Any) -> Any:
        with warnings.catch_warnings(action="ignore", category=aotc.Note):
            return aotc.compile(model, threads=self.threads, **flags)

    def theirs(self, path: Path) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = self.threads, 3
        return onnxruntime.InferenceSession(path, options)


def perplexity(step: Callable[[np.ndarray, int], np.ndarray], ids: np.ndarray, chunk: int = 125) -> float:
    losses = []
    for start in range(0, len(ids) - 1, chunk):
        logits = step(ids[start : start + chunk], start)[0]
        logits = logits - logits.max(1, keepdims=True)
        losses += list(np.log(np.exp(logits).sum(1)) - logits[np.arange(chunk), ids[start + 1 : start + chunk + 1]])
    return float(np.exp(np.mean(losses)))


def smollm2(engines: Engines, folder: Path) -> Iterator[Contest]:
    """Both engines keep the cache in place, and score every position of a prompt."""
    sizes = {"batch_size": 1, "kv_cache_dim": 64, "sequence_length": "1..128", "past_sequence_length": "0..1024"}
    sizes["total_sequence_length"] = "past_sequence_length+sequence_length"
    state = {"present.*": "past_key_values.*"}
    model = engines.ours(folder / "model.onnx", dim=sizes, state=state, const={"attention_mask": 1})
    session = engines.theirs(folder / "model.onnx")
    bound = session.io_binding()
    for output in session.get_outputs()[1:]:
        cache = onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros((1, 3, 1024, 64), np.float32))
        bound.bind_ortvalue_input(output.name.replace("present", "past_key_values"), cache)
        bound.bind_ortvalue_output(output.name, cache)

    def ours(ids: np.ndarray, past: int) -> np.ndarray:
        model.state.past_sequence_length = past
        return model.run(None, {"input_ids": ids[None]})[0]

    def theirs(ids: np.ndarray, past: int) -> np.ndarray:
        logits = np.empty((1, len(ids), 49152), np.float32)
        bound.bind_cpu_input("input_ids", ids[None])
        bound.bind_cpu_input("attention_mask", np.ones((1, past + len(ids)), np.int64))
        bound.bind_ortvalue_output("logits", onnxruntime.OrtValue.ortvalue_from_numpy(logits))
        session.run_with_iobinding(bound)
        return logits

    ids = np.load(folder.parent / "prose.npz")["input_ids"][0]
    own, other = perplexity(ours, ids), perplexity(theirs, ids)
    assert abs(own / other - 1) < 0.01, f"the perplexity is {own}, and ONNX Runtime's {other}"
    for name, past, count in [("a token after 1,000", 1000, 1), ("a token after 32", 32, 1), ("128 tokens", 0, 128)]:
        runs = [functools.partial(step, ids[past : past + count], past) for step in (ours, theirs)]
        yield Contest(name, runs[0], runs[1], f"perplexity {own:.2f} and {other:.2f}")


def minilm(engines: Engines, folder: Path) -> Iterator[Contest]:
    path = folder / "minilm_quantised.onnx"
    model, session = engines.ours(path, dim={"batch_size": 1, "sequence_length": "1..128"}), engines.theirs(path)
    for length in (16, 128):
        ids = np.random.default_rng(length).integers(1000, 20000, (1, length))
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        runs = [functools.partial(engine.run, None, inputs) for engine in (model, session)]
        own, other = (run()[0][0].mean(0) for run in runs)
        cosine = own @ other / np.linalg.norm(own) / np.linalg.norm(other)
        assert cosine > 0.99, f"the embeddings' cosine is {cosine}"
        yield Contest(f"{length} tokens", runs[0], runs[1], f"cosine {cosine:.4f}")


def piper_inputs(count: int, slowness: float) -> Tensors:
    """Syllables of the voice's phonemes, each with its pad, spoken without noise."""
    ids = np.zeros((1, count), np.int64)
    ids[0, ::2] = np.resize([25, 120, 14, 26, 21, 3, 32, 120, 27, 24, 59, 3], (count + 1) // 2)
    return {"input": ids, "input_lengths": np.array([count]), "scales": np.array([0, slowness, 0], np.float32)}


def piper(engines: Engines, folder: Path) -> Iterator[Contest]:
    path, inputs = folder / "piper.onnx", piper_inputs(400, 2.45)
    model, session = engines.ours(path, shape={"input": "1,3..800"}, max_size=2000), engines.theirs(path)
    (own,), (other,) = model.run(None, inputs), session.run(None, inputs)
    assert_close(own, other, slack=2e-3)
    error = f"largest error {np.abs(own - other).max():.0e}"
    yield Contest(
        f"{own.size / 22050:.0f} s of speech", lambda: model.run(None, inputs), lambda: session.run(None, inputs), error
    )


def whisper(engines: Engines, folder: Path) -> Iterator[Contest]:
    """The sound is noise, so both engines are held to 24 steps, as for a sentence."""
    paths = {name: folder / f"{name}.onnx" for name in ("encoder", "decoder")}
    state = {"encoder:heard_*": "decoder:heard_*", "present_*": "past_*"}
    model = engines.ours(paths, dim={"tokens": "1..4", "past": "0..448"}, state=state, last="decoder:logits")
    encoder, decoder = map(engines.theirs, paths.values())
    sound = {"samples": np.random.default_rng(0).normal(0, 0.1, (1, 480_000)).astype(np.float32)}
    heard, past = ([each.name for each in decoder.get_inputs() if role in each.name] for role in ("heard", "past"))

    def decode(step: Callable[[np.ndarray], np.ndarray]) -> list[int]:
        ids = [50258, 50259, 50359, 50363]
        for count in [4] + [1] * 23:
            ids.append(int(step(np.array([ids[-count:]]))[0, -1, :50257].argmax()))
        return ids

    def ours() -> list[int]:
        model.reset()
        model["encoder"].run(None, sound)
        return decode(lambda ids: model["decoder"].run(None, {"input_ids": ids})[0])

    def theirs() -> list[int]:
        kept = dict(zip(heard, encoder.run(None, sound))) | dict.fromkeys(past, np.zeros((1, 6, 0, 64), np.float32))

        def step(ids: np.ndarray) -> np.ndarray:
            logits, *present = decoder.run(None, kept | {"input_ids": ids})
            kept.update(zip(past, present))
            return logits

        return decode(step)

    assert ours() == theirs(), "the tokens differ"
    yield Contest("30 s to 24 tokens", ours, theirs, "the same tokens")


MODELS = {
    "smollm2_int4": (smollm2, "hub/smollm2_int4"),
    "smollm2_float32": (smollm2, "hub/smollm2"),
    "minilm_quantised": (minilm, "hub"),
    "piper": (piper, "examples/speak"),
    "whisper_tiny": (whisper, "examples/transcribe"),
}


def medians(contest: Contest, seconds: float, settles: bool) -> list[float]:
    """The engines take turns of at least 50 ms. Before a turn, the other's threads have time to stop spinning."""
    times: list[list[float]] = [[], []]
    end = time.monotonic() + seconds
    while len(times[0]) < 3 or time.monotonic() < end:
        for run, own in zip((contest.ours, contest.theirs), times):
            time.sleep(0.1 * settles)
            turn: list[float] = []
            while sum(turn) < 0.05:
                start = time.perf_counter()
                run()
                turn.append(time.perf_counter() - start)
            own.append(statistics.median(turn))
    return [statistics.median(own) for own in times]


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.language", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(MODELS)} (default: all)")
    parser.add_argument("--folder", type=Path, default=Path("build"), help="holds examples/ and hub/ (default: build)")
    parser.add_argument("--threads", type=int, action="append", help="may be repeated (default: 1 and 2)")
    parser.add_argument("--seconds", type=float, default=3, help="time spent on each row (default: 3)")
    options = parser.parse_args()
    if unknown := set(options.names) - set(MODELS):
        parser.error(f"there is no model {unknown.pop()}")
    print(f"CPU: {cpu_name()}; ONNX Runtime {onnxruntime.__version__}\n")
    print("| Model | Work | Threads | aotc | ONNX Runtime | Speed-up | Agreement |\n|---|---|--:|--:|--:|--:|---|")
    for name in options.names or MODELS:
        contests, folder = MODELS[name]
        for threads in options.threads or (1, 2):
            for contest in contests(Engines(threads), options.folder / folder):
                own, other = medians(contest, options.seconds, threads > 1)
                cells = f"{duration(own)} | {duration(other)} | {other / own:.2f}x"
                print(f"| {name} | {contest.name} | {threads} | {cells} | {contest.agreement} |", flush=True)


if __name__ == "__main__":
    main()
