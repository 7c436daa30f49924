"""How well each memory fits a text, by meaning and by words."""

import numpy as np
from msgspec import Struct

from memory_core.core import Core
from memory_core.index import bm25, postings, vectors
from memory_core.index.analysis import query_terms
from memory_core.index.documents import Kind
from memory_core.index.sketches import Filter, Vector
from memory_core.memories import queries
from memory_core.memories.model import Memory
from memory_core.memories.queries import Selection
from memory_core.store.transaction import Tx, ints

WORDS_WEIGHT = 0.25
_BM25 = bm25.Bm25(k1=0.9, b=0.3, average_size=9)
_CANDIDATES = 100


class Match(Struct):
    memory: Memory
    cosine: float | None
    """None until both the text and the memory have a vector."""
    words: float

    @property
    def relevance(self) -> float:
        # Without a vector, shared words stand in for shared meaning.
        return (min(self.words, 1) * 0.7 if self.cosine is None else self.cosine) + WORDS_WEIGHT * self.words


def matches(tx: Tx, core: Core, text: str, vector: Vector | None, selection: Selection) -> list[Match]:
    """The selected memories that come nearest, best first."""
    vector = vectors.comparable(tx, core, vector)
    lists = postings.fetch(tx, Kind.MEMORY, query_terms(text))
    refs, scores = _BM25.scores(lists, bm25.idf_shares(lists, tx.value("SELECT max(id) FROM memories") or 0))

    def candidates(keep: Filter | None, kept: slice | bm25.Ints) -> set[int]:
        near = core.sketches.nearest(tx, Kind.MEMORY, vector, _CANDIDATES, keep) if vector is not None else []
        return {*near, *bm25.top(refs[kept], scores[kept], _CANDIDATES // 2)}

    def load(ids: set[int]) -> list[Memory]:
        return queries.where(
            tx, f"m.id = ANY(%(ids)s::int[]) AND {queries.MATCHING}", ids=ints(ids), **selection.params
        )

    memories = load(nearby := candidates(None, slice(None)))
    if len(memories) < len(nearby) / 2:  # Those that the selection hides have crowded the others out.
        [(allowed,)] = tx.tuples(f"SELECT array_agg(id) FROM memories WHERE {queries.MATCHING}", **selection.params)
        allowed = np.array(allowed or [], np.int64)
        memories = load(
            candidates(lambda places: np.isin(places["ref"], allowed), np.flatnonzero(np.isin(refs, allowed)))
        )
    ids = [memory.id for memory in memories]
    cosines = vectors.similarities(tx, core, Kind.MEMORY, vector, ids)
    found = [
        Match(memory, cosines[memory.id][0] if memory.id in cosines else None, words)
        for memory, words in zip(memories, bm25.look_up(refs, scores, ids).tolist(), strict=True)
    ]
    return sorted(found, key=lambda match: (-match.relevance, -match.memory.id))
