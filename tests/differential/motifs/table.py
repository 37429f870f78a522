"""A motif takes a float tensor [batch, channels, height, width], and gives another. It need not suit every tensor:
if ONNX Runtime rejects one of its nodes, or `require` fails, it is taken back."""

import dataclasses
from collections.abc import Callable
from typing import Literal

from ..sketch import Sketch, Value

Apply = Callable[[Sketch, Value], Value]
Start = Literal["tiny", "edges", "sequence", "signal", "image", "large"]


@dataclasses.dataclass(frozen=True)
class Motif:
    name: str
    apply: Apply
    share: float  # of the draws
    starts: tuple[Start, ...]  # the kinds of input for a graph that is drawn around it
    largest: int  # the most elements that it takes


MOTIFS: list[Motif] = []


def motif(*starts: Start, share: float = 1, largest: int = 4000) -> Callable[[Apply], Apply]:
    def register(apply: Apply) -> Apply:
        MOTIFS.append(Motif(apply.__name__, apply, share, starts or ("tiny",), largest))
        return apply

    return register
