"""The English model, from the files that `minilm_build` writes."""

from collections.abc import Sequence
from itertools import compress, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from memory_core.index.embedding import files
from memory_core.index.embedding.runtime import WIDTH, Runtime

MAX_TOKENS = 128
_KNOWN_SHARE = 0.4


class MiniLM(Runtime):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._tokenizer = Tokenizer.from_file(str(folder / files.TOKENIZER))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)

    def tokenize(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)

    def encode(self, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        """Zeros for other languages, since to this model all texts in one of them look alike."""
        vectors, english = np.zeros((len(texts), WIDTH), np.float32), list(map(self._is_english, texts))
        vectors[english] = super().encode(list(compress(texts, english)))
        return vectors

    def _is_english(self, text: str) -> bool:
        """Whether enough of the letters are in words that the vocabulary holds whole. Dense jargon fails this too."""
        pieces = self._tokenizer.encode(text)
        known = sum(
            len(piece)
            for piece, following in pairwise(pieces.tokens)
            if piece.isascii() and piece.isalpha() and not following.startswith("##")
        )
        return known > _KNOWN_SHARE * sum(map(str.isalpha, text[: max(end for _, end in pieces.offsets)]))
