"""Writes a folder's tokenizer.json as tokens.bin: for each token, a byte for its length and then its bytes."""

import json
import sys
from pathlib import Path

# Bytes that do not print are spelt as the letters from 256 on.
PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
BYTES = PRINTABLE + sorted(set(range(256)) - set(PRINTABLE))
SPELLINGS = dict(zip(map(chr, [*PRINTABLE, *range(256, 512)]), BYTES))

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    ids = json.loads((folder / "tokenizer.json").read_text("utf-8"))["model"]["vocab"]
    tokens = [bytes(map(SPELLINGS.__getitem__, token)) for token in sorted(ids, key=ids.get)]
    (folder / "tokens.bin").write_bytes(b"".join(bytes([len(token)]) + token for token in tokens))
