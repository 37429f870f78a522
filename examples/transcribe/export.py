"""Exports Whisper-tiny as an encoder of sound, a decoder with a cache, and a vocabulary: python export.py FOLDER"""

import sys
from pathlib import Path

import torch
import transformers

NAME = "openai/whisper-tiny"
PARTS = [f"{kind}_{layer}" for layer in range(4) for kind in ("key", "value")]
SAMPLES, FRAMES, HEADS, DEPTH = 480_000, 1500, 6, 64


def by_head(x: torch.Tensor) -> torch.Tensor:
    return x.unflatten(2, (HEADS, DEPTH)).transpose(1, 2)


class Encoder(torch.nn.Module):
    """From 30 seconds at 16 kHz, through the mel features, to the keys and values that the decoder attends to."""

    def __init__(self, whisper: transformers.WhisperModel) -> None:
        super().__init__()
        self.whisper, self.window = whisper, torch.hann_window(400)
        self.filters = torch.tensor(transformers.WhisperFeatureExtractor().mel_filters.T, dtype=torch.float32)

    def forward(self, samples: torch.Tensor) -> list[torch.Tensor]:
        spectra = torch.view_as_real(torch.stft(samples, 400, 160, window=self.window, return_complex=True))
        levels = (self.filters @ spectra[:, :, :-1].square().sum(3)).clamp(min=1e-10).log10()
        heard = self.whisper.encoder((torch.maximum(levels, levels.max() - 8) + 4) / 4).last_hidden_state
        attentions = [layer.encoder_attn for layer in self.whisper.decoder.layers]
        return [by_head(project(heard)) for each in attentions for project in (each.k_proj, each.v_proj)]


class Decoder(torch.nn.Module):
    """Whisper's decoder, with both its caches as plain tensors."""

    def __init__(self, whisper: transformers.WhisperModel) -> None:
        super().__init__()
        self.decoder = whisper.decoder

    def forward(self, ids: torch.Tensor, heard: list[torch.Tensor], past: list[torch.Tensor]) -> list[torch.Tensor]:
        def attend(block: torch.nn.Module, x: torch.Tensor, *rest: torch.Tensor) -> torch.Tensor:
            y = torch.nn.functional.scaled_dot_product_attention(by_head(block.q_proj(x)), *rest)
            return block.out_proj(y.transpose(1, 2).flatten(2))

        places = torch.arange(past[0].shape[2] + ids.shape[1])
        own = places[past[0].shape[2] :]
        x, present = self.decoder.embed_tokens(ids) + self.decoder.embed_positions.weight[own], []
        for i, layer in enumerate(self.decoder.layers):
            normed = layer.self_attn_layer_norm(x)
            for old, project in zip(past[2 * i :], (layer.self_attn.k_proj, layer.self_attn.v_proj)):
                present.append(torch.cat([old, by_head(project(normed))], 2))
            x = x + attend(layer.self_attn, normed, *present[-2:], places <= own[:, None])
            x = x + attend(layer.encoder_attn, layer.encoder_attn_layer_norm(x), *heard[2 * i : 2 * i + 2])
            x = x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
        return [self.decoder.layer_norm(x) @ self.decoder.embed_tokens.weight.T, *present]


def export_vocabulary(path: Path) -> None:
    """Each token as a byte for its length, then its bytes. Unprintable ones are spelt as letters from 256 on."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    byte_of = {chr(byte): byte for byte in printable} | {chr(256 + at): byte for at, byte in enumerate(others)}
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    tokens = tokenizer.convert_ids_to_tokens(list(range(tokenizer.eos_token_id)))
    path.write_bytes(b"".join(bytes([len(token), *(byte_of[letter] for letter in token)]) for token in tokens))


def export(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    export_vocabulary(folder / "tokens.bin")
    whisper = transformers.WhisperModel.from_pretrained(NAME)
    heard, past, present = ([f"{role}_{part}" for part in PARTS] for role in ("heard", "past", "present"))
    sound = (torch.zeros(1, SAMPLES),)
    names = {"input_names": ["samples"], "output_names": heard}
    torch.onnx.export(Encoder(whisper).eval(), sound, folder / "encoder.onnx", verbose=False, **names)
    caches = ([torch.zeros(1, HEADS, length, DEPTH) for _ in PARTS] for length in (FRAMES, 5))
    torch.onnx.export(
        Decoder(whisper).eval(),
        (torch.ones(1, 3, dtype=torch.int64), *caches),
        folder / "decoder.onnx",
        input_names=["input_ids", *heard, *past],
        output_names=["logits", *present],
        dynamic_shapes=({1: "tokens"}, [{0: torch.export.Dim.STATIC} for _ in PARTS], [{2: "past"} for _ in PARTS]),
        verbose=False,
    )


if __name__ == "__main__":
    export(Path(sys.argv[1]))
