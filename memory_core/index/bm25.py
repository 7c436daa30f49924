"""BM25 over posting lists, scaled so that a document of average length with every term once scores 1."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from memory_core.index.packing import Entries

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]


@dataclass(frozen=True)
class Bm25:
    k1: float
    b: float
    average_size: float

    def damp(self, tf: Ints, size: Ints) -> Floats:
        """A term's count, as if its text were of average length."""
        return tf / (np.float32(1 - self.b) + np.float32(self.b / self.average_size) * size)

    def saturate(self, tf: Floats) -> Floats:
        return tf * (self.k1 + 1) / (tf + self.k1)

    def scores(self, lists: list[Entries], shares: Floats) -> tuple[Ints, Floats]:
        """The documents that hold any term, in order of ref, each with the score of its best chunk."""
        if not sum(map(len, lists)):
            return np.zeros(0, np.int64), np.zeros(0)
        refs, chunk, tf, size = (np.concatenate([e[field] for e in lists]) for field in ("ref", "chunk", "tf", "size"))
        weights = self.saturate(self.damp(tf, size)) * np.repeat(shares, list(map(len, lists)))
        places = refs.astype(np.int64) << 16 | chunk
        order = np.argsort(places, kind="stable")  # The lists are runs in order, which this only merges.
        places, chunks = _groups(places[order])
        found, documents = _groups(places >> 16)
        best = np.zeros(len(found))
        np.maximum.at(best, documents, np.bincount(chunks, weights[order]))
        return found, best


def _groups(ordered: Ints) -> tuple[Ints, Ints]:
    """The distinct values, and for each value its number among them."""
    starts = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    return ordered.compress(starts), np.cumsum(starts) - 1


def idf_shares(lists: list[Entries], documents: int) -> Floats:
    """Each term's part of the query's weight."""
    frequencies = np.minimum([len(entries) for entries in lists], documents)
    idf = np.log1p((documents - frequencies + 0.5) / (frequencies + 0.5))
    shares: Floats = idf / idf.sum() if len(idf) else idf
    return shares


def top(refs: Ints, scores: Floats, count: int) -> list[int]:
    """The best refs, best first; the newer of equals."""
    if len(refs) > count:
        chosen = np.argpartition(scores + refs * 1e-12, -count)[-count:]
        refs, scores = refs[chosen], scores[chosen]
    return list(refs[np.lexsort((-refs, -scores))].tolist())


def look_up(refs: Ints, scores: Floats, wanted: Ints | list[int]) -> Floats:
    """The score of each wanted ref, or 0."""
    if not len(refs):
        return np.zeros(len(wanted))
    places = np.minimum(np.searchsorted(refs, wanted), len(refs) - 1)
    return np.where(refs[places] == wanted, scores[places], 0)
