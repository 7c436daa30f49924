"""The default model, from the files that `granite_build` writes."""

from pathlib import Path

import msgspec
import numpy as np
import tiktoken
from numpy.typing import NDArray

from memory_core.index.embedding import files
from memory_core.index.embedding.runtime import Runtime

START, END, UNKNOWN = 179_934, 179_938, 180_000
WINDOW = 64  # In a local layer, a token sees this many tokens on each side.


class Granite(Runtime):
    def __init__(self, folder: Path, max_tokens: int) -> None:
        super().__init__(folder)
        # The vocabulary is a ranked byte-level BPE, which tiktoken loads far faster and smaller than tokenizers does.
        pattern, ranks = msgspec.msgpack.decode((folder / files.VOCABULARY).read_bytes())
        # tiktoken panics on a byte that has no token. The published tokenizer drops such bytes, and so does `tokenize`.
        ranks |= {bytes([byte]): UNKNOWN + byte for byte in range(256) if bytes([byte]) not in ranks}
        self._tokenizer = tiktoken.Encoding("granite", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
        self._max_tokens = max_tokens
        positions = np.arange(max_tokens)
        self._window = np.where(abs(positions[:, None] - positions) > WINDOW, -1e9, 0).astype(np.float32)

    def tokenize(self, text: str) -> list[int]:
        """A text that spells out a control token, such as `<|return|>`, is read as the plain text that it is."""
        ids = [token for token in self._tokenizer.encode_ordinary(text) if token < UNKNOWN]
        return [START, *ids[: self._max_tokens - 2], END]

    def more_inputs(self, length: int) -> dict[str, NDArray[np.float32]]:
        return {"window": self._window[None, None, :length, :length]}
