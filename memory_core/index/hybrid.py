"""How well short documents, such as memories and notes, fit a text: by meaning, plus shared words and identifiers."""

from typing import NamedTuple

import numpy as np

from memory_core.index import bm25, postings, vectors
from memory_core.index.analysis import identifiers, query_terms
from memory_core.index.documents import TABLE_OF, Kind
from memory_core.index.embedder import Embedder
from memory_core.index.vectors import Meaning, Nearness
from memory_core.store.transaction import Tx

_WORDS_WEIGHT = 0.25
_IDENTIFIER_WEIGHT = 0.5
_WORDS_AS_MEANING = 0.6
_BM25 = bm25.Bm25(k1=0.9, b=0.3, average_size=9)
_COMPARED = 200


class Fit(NamedTuple):
    nearness: Nearness | None = None
    """None until both the text and the document have a vector."""
    words: float = 0
    """BM25, which is about 1 for a document with every word of the text."""
    named: bool = False
    """The document has an identifier that the text names."""

    @property
    def meaning(self) -> float:
        """Without a vector, shared words stand in for it, so that what waits to be embedded competes fairly."""
        return self.nearness.contrast if self.nearness else _WORDS_AS_MEANING * min(self.words, 1)

    @property
    def relevance(self) -> float:
        return self.meaning + _WORDS_WEIGHT * self.words + (_IDENTIFIER_WEIGHT if self.named else 0)

    @property
    def cosine(self) -> float:
        return self.nearness.cosine if self.nearness else 0


def best(
    tx: Tx,
    embedder: Embedder,
    kind: Kind,
    text: str,
    meaning: Meaning | None,
    count: int,
    among: list[int] | None = None,
) -> dict[int, Fit]:
    """The `count` refs that fit best, best first and the newer of equals. `among` gives the only refs that may be found."""
    terms, names = query_terms(text), identifiers(text)
    lists = postings.fetch(tx, kind, terms)
    refs, scores = _BM25.scores(lists, bm25.idf_shares(lists, tx.value(f"SELECT count(*) FROM {TABLE_OF[kind]}")))
    named = {
        ref for term, entries in zip(terms, lists, strict=True) if term in names for ref in entries["ref"].tolist()
    }
    if among is not None:
        allowed = np.isin(refs, among)
        refs, scores = refs[allowed], scores[allowed]
    by_words, near = bm25.top(refs, scores, count), {}
    if meaning:
        keep = None if among is None else lambda places: np.isin(places["ref"], among)
        sketched = embedder.sketches.nearest(tx, kind, meaning.vector, max(_COMPARED, count), keep)
        near = vectors.similarities(tx, embedder, kind, meaning, {*by_words, *sketched})
    found = list({*by_words, *near})
    words = bm25.look_up(refs, scores, found).tolist()
    fits = {ref: Fit(near.get(ref), shared, ref in named) for ref, shared in zip(found, words, strict=True)}
    return {ref: fits[ref] for ref in sorted(fits, key=lambda ref: (fits[ref].relevance, ref), reverse=True)[:count]}
