"""The default model, from the files that `granite_build` writes."""

from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memory_core.index.embedding import files
from memory_core.index.embedding.byte_pairs import BytePairs
from memory_core.index.embedding.runtime import Runtime

START, END = 179_934, 179_938
WINDOW = 64  # In a local layer, a token sees this many tokens on each side.


class Granite(Runtime):
    def __init__(self, folder: Path, max_tokens: int) -> None:
        super().__init__(folder)
        self._tokenizer = BytePairs(folder / files.VOCABULARY)
        self._max_tokens = max_tokens
        positions = np.arange(max_tokens)
        self._window = np.where(abs(positions[:, None] - positions) > WINDOW, -1e9, 0).astype(np.float32)

    def tokenize(self, text: str) -> list[int]:
        """A text that spells out a control token, such as `<|return|>`, is read as the plain text that it is."""
        return [START, *islice(self._tokenizer.tokens(text), self._max_tokens - 2), END]

    def more_inputs(self, length: int) -> dict[str, NDArray[np.float32]]:
        return {"window": self._window[None, None, :length, :length]}
