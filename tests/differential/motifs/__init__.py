"""The pieces that random graphs are made of. To add one, put @motif on a function in any of these modules."""

from . import attention, control, indexing, layers, quantised, recurrent, reductions, rewrites, steps
from .table import MOTIFS, Motif, Start

__all__ = [
    "MOTIFS", "Motif", "Start", "attention", "control", "indexing", "layers", "quantised", "recurrent", "reductions",
    "rewrites", "steps",
]  # fmt: skip
