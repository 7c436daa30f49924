"""A ranked byte-level BPE. The libraries for it take 50 MB or more for this vocabulary, and this takes 3."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np
import regex

_NO_TOKEN = 1 << 30
_LONGEST_WORD = 1024
"""Bytes. Merging is quadratic, so a longer run is read in parts."""


class BytePairs:
    def __init__(self, vocabulary: Path) -> None:
        pattern, ranks = msgspec.msgpack.decode(vocabulary.read_bytes())
        hashes = np.fromiter(map(hash, ranks), np.int64)
        order = np.argsort(hashes)
        self._words = regex.compile(pattern)
        self._hashes, self._ranks = hashes[order].data, np.fromiter(ranks.values(), np.int32)[order].data

    def tokens(self, text: str) -> Iterator[int]:
        """A byte that has no token is dropped, as the published tokenizer does."""
        for found in self._words.finditer(text):
            word = found[0].encode(errors="replace")
            for start in range(0, len(word), _LONGEST_WORD):
                ranks = map(self._rank, self._merge(word[start : start + _LONGEST_WORD]))
                yield from (rank for rank in ranks if rank != _NO_TOKEN)

    def _rank(self, piece: bytes) -> int:
        place = bisect_left(self._hashes, hash(piece), hi=len(self._hashes) - 1)
        return self._ranks[place] if self._hashes[place] == hash(piece) else _NO_TOKEN

    def _merge(self, word: bytes) -> list[bytes]:
        """Join the two neighbours that make the lowest token, for as long as any make one."""
        if self._rank(word) != _NO_TOKEN:
            return [word]
        parts = [bytes([byte]) for byte in word]
        joined = [self._rank(left + right) for left, right in pairwise(parts)]
        while (lowest := min(joined, default=_NO_TOKEN)) != _NO_TOKEN:
            at = joined.index(lowest)
            parts[at] += parts.pop(at + 1)
            start = max(at - 1, 0)
            joined[start : at + 2] = [self._rank(left + right) for left, right in pairwise(parts[start : at + 2])]
        return parts
