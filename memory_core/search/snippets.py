"""The part of a text that shows why it was found."""

import re

from memory_core.index.analysis import chunks, packed_terms, term_id
from memory_core.index.bm25 import Floats
from memory_core.search.query import Query, phrase_pattern
from memory_core.text import inert

SIZE = 280
_LEAD = 70
_PIECE = re.compile(r"[!-~]{1,120}|[^\s!-~]{1,16}")


class Snipper:
    def __init__(self, query: Query, shares: Floats) -> None:
        self._phrase = re.compile(phrase_pattern(query.phrases[0])) if query.phrases else None
        self._weights = {
            term_id(term): share + (term in query.identifiers) for term, share in zip(query.terms, shares, strict=True)
        }
        self._any_term = re.compile(b"|".join(re.escape(term.to_bytes(4, "little")) for term in self._weights)).search

    def snip(self, text: str, nearest_chunk: int = 0) -> str:
        """Around the quoted phrase, else where the query's words are densest, else the chunk nearest in meaning."""
        if len(text) <= SIZE:
            start = 0
        elif self._phrase and (found := self._phrase.search(text)):
            start = found.start()
        else:
            pieces = chunks(text)
            best = max(
                range(len(pieces)), key=lambda n: (self._weigh(self._held(pieces[n])) + 0.2 * (n == nearest_chunk), -n)
            )
            start = sum(map(len, pieces[:best])) + self._densest(pieces[best])
        start = max(start - _LEAD, 0)
        start = text.find(" ", start, start + 30) + 1 or start if start else 0
        end = start + SIZE
        end = max(text.rfind(" ", end - 30, end), 0) or end if end < len(text) else end
        return "…" * (start > 0) + " ".join(inert(text[start:end]).split()) + "…" * (end < len(text))

    def _held(self, text: str) -> set[int]:
        return self._weights.keys() & memoryview(packed_terms(text)).cast("I")

    def _weigh(self, held: set[int]) -> float:
        return float(sum(self._weights[term] for term in held))

    def _densest(self, chunk: str) -> int:
        marks = [(p.start(), self._held(p[0])) for p in _PIECE.finditer(chunk) if self._any_term(packed_terms(p[0]))][
            :60
        ]
        reach = SIZE - _LEAD - 40

        def weight(start: int) -> float:
            return self._weigh(set().union(*(held for at, held in marks if start <= at <= start + reach)))

        return max((at for at, _ in marks), key=weight, default=0)
