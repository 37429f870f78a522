"""The one seed from which all tests draw: the environment variable SEED, or 0."""

import os
import random
import zlib
from collections.abc import Sequence
from typing import TypeVar

SEED = int(os.environ.get("SEED") or 0)

Option = TypeVar("Option")


def seed_for(label: object) -> int:
    """A seed of its own for each label, and another for each SEED."""
    return zlib.crc32(str(label).encode(), SEED)


class Dealer(random.Random):
    """Random numbers for a label. `choice` deals a list out like a deck, so no case in it waits for a lucky seed."""

    def __init__(self, label: object) -> None:
        super().__init__(seed_for(label))
        self.decks: dict[str, list[int]] = {}

    def choice(self, options: Sequence[Option]) -> Option:  # type: ignore[override]
        deck = self.decks.setdefault(repr(options), [])
        if not deck:
            deck += self.sample(range(len(options)), len(options))
        return options[deck.pop()]
