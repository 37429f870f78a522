"""The one seed from which all tests draw: the environment variable SEED, or 0."""

import os
import random
import zlib

SEED = int(os.environ.get("SEED") or 0)


def seed_for(label: object) -> int:
    """A seed of its own for each label, and another for each SEED."""
    return zlib.crc32(str(label).encode(), SEED)


def chooser(label: object) -> random.Random:
    return random.Random(seed_for(label))
