"""How well each memory fits a text, by meaning and by words."""

import numpy as np
from msgspec import Struct

from memory_core.core import Core
from memory_core.index import bm25, postings, vectors
from memory_core.index.analysis import identifiers, query_terms
from memory_core.index.documents import Kind
from memory_core.index.sketches import Filter
from memory_core.index.vectors import Meaning, Nearness
from memory_core.memories import queries
from memory_core.memories.corrections import refused, turns_down
from memory_core.memories.model import Memory
from memory_core.memories.queries import Selection
from memory_core.store.transaction import Tx, ints

WORDS_WEIGHT = 0.25
_IDENTIFIER_WEIGHT = 0.5
_BM25 = bm25.Bm25(k1=0.9, b=0.3, average_size=9)
_COMPARED = 200
_LOADED = 40


class Match(Struct):
    memory: Memory
    nearness: Nearness | None
    """None until both the text and the memory have a vector."""
    words: float
    named: bool
    """It has an identifier that the text names."""

    @property
    def meaning(self) -> float:
        """Without a vector, shared words stand in for it."""
        return self.nearness.contrast if self.nearness else 0.6 * min(self.words, 1)

    @property
    def relevance(self) -> float:
        return self.meaning + WORDS_WEIGHT * self.words + (_IDENTIFIER_WEIGHT if self.named else 0)

    @property
    def cosine(self) -> float:
        return self.nearness.cosine if self.nearness else 0


def matches(
    tx: Tx, core: Core, text: str, meaning: Meaning | None, selection: Selection, count: int = 0
) -> list[Match]:
    """The selected memories that come nearest, best first."""
    meaning, terms, names = vectors.comparable(tx, core.embedder, meaning), query_terms(text), identifiers(text)
    lists = postings.fetch(tx, Kind.MEMORY, terms)
    refs, scores = _BM25.scores(lists, bm25.idf_shares(lists, tx.value("SELECT count(*) FROM memories")))
    named = {
        ref for term, entries in zip(terms, lists, strict=True) if term in names for ref in entries["ref"].tolist()
    }
    count = max(count, _LOADED)

    def nearest(keep: Filter | None, kept: slice | bm25.Ints) -> tuple[list[Match], int]:
        by_words = bm25.top(refs[kept], scores[kept], count)
        sketched = (
            core.embedder.sketches.nearest(tx, Kind.MEMORY, meaning.vector, max(_COMPARED, count), keep)
            if meaning
            else []
        )
        near = vectors.similarities(tx, core.embedder, Kind.MEMORY, meaning, {*by_words, *sketched})
        wanted = {*by_words, *sorted(near, key=lambda ref: -near[ref].contrast)[:count]}
        found = queries.where(
            tx, f"m.id = ANY(%(ids)s::int[]) AND {queries.MATCHING}", ids=ints(wanted), **selection.params
        )
        words = bm25.look_up(refs, scores, [memory.id for memory in found]).tolist()
        return [Match(m, near.get(m.id), w, m.id in named) for m, w in zip(found, words, strict=True)], len(wanted)

    found, considered = nearest(None, slice(None))
    # Search again within the selection if memories outside it have taken most of the places.
    if considered >= count and len(found) < considered / 3:
        [(ids,)] = tx.tuples(f"SELECT array_agg(id) FROM memories WHERE {queries.MATCHING}", **selection.params)
        allowed = np.array(ids or [], np.int64)
        found, _ = nearest(lambda places: np.isin(places["ref"], allowed), np.flatnonzero(np.isin(refs, allowed)))
    return sorted(found, key=lambda match: (-match.relevance, -match.memory.id))


def turning_down(tx: Tx, memories: list[Memory], selection: Selection) -> list[Memory]:
    """The selected memories that refuse something which one of these is for. They share its rarest words."""
    if not memories:
        return []
    terms = list(dict.fromkeys(term for memory in memories for term in query_terms(memory.content)[:_LOADED]))
    refs = [
        ref
        for entries in sorted(postings.fetch(tx, Kind.MEMORY, terms), key=len)
        for ref in entries["ref"][-_LOADED:].tolist()
    ]
    sharing = queries.where(
        tx,
        f"m.id = ANY(%(ids)s::int[]) AND {queries.MATCHING}",
        ids=ints(list(dict.fromkeys(refs))[:_LOADED]),
        **selection.params,
    )
    return [
        other for other in sharing if refused(other.content) and any(turns_down(other, memory) for memory in memories)
    ]
