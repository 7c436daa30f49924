"""The part of a text that shows why it was found."""

import re

import numpy as np

from memory_core.base.text import inert
from memory_core.history.texts import LONG
from memory_core.index.analysis import chunks, packed_terms, term_id
from memory_core.index.bm25 import Floats
from memory_core.index.packing import LAST_CHUNK, Entries
from memory_core.recall.search.query import Query, phrase_pattern

SIZE = 280
_LEAD = 70
_STRETCH = 1 << 20
_PIECE = re.compile(r"[!-~]{1,120}|[^\s!-~]{1,16}")


class Snipper:
    def __init__(self, query: Query, lists: list[Entries], shares: Floats) -> None:
        self._lists = lists
        self._shares = [share + (term in query.identifiers) for term, share in zip(query.terms, shares, strict=True)]
        self._phrase = re.compile(phrase_pattern(query.phrases[0])) if query.phrases else None
        self._weights = dict(zip(map(term_id, query.terms), self._shares, strict=True))
        self._any_term = re.compile(b"|".join(re.escape(term.to_bytes(4, "little")) for term in self._weights)).search

    def snip(self, turn_id: int, text: str, nearest_chunk: int = 0) -> str:
        """Around the quoted phrase, else where the query's words are densest, else the chunk nearest in meaning."""
        if len(text) <= SIZE:
            start = 0
        elif found := self._find_phrase(text):
            start = found.start()
        else:
            start = self._find_words(turn_id, text, nearest_chunk)
        start = max(start - _LEAD, 0)
        start = text.find(" ", start, start + 30) + 1 or start if start else 0
        end = start + SIZE
        end = max(text.rfind(" ", end - 30, end), 0) or end if end < len(text) else end
        return ("…" if start else "") + " ".join(inert(text[start:end]).split()) + ("…" if end < len(text) else "")

    def _find_phrase(self, text: str) -> re.Match[str] | None:
        """A stretch at a time, since no other thread runs during a match."""
        if self._phrase:
            for start in range(0, len(text), _STRETCH):
                found = self._phrase.search(text, start, start + _STRETCH + LONG)
                if found and found.start() < start + _STRETCH:
                    return found
        return None

    def _find_words(self, turn_id: int, text: str, nearest_chunk: int) -> int:
        # Of a long text, only the chunks that the indexes point to are read.
        wanted = {nearest_chunk, self._best_indexed_chunk(turn_id)} if len(text) > LONG else None
        best_weight, best_start, best, start = -1.0, 0, "", 0
        for number, chunk in enumerate(chunks(text)):
            if wanted is None or min(number, LAST_CHUNK) in wanted:
                weight = self._weigh(self._held(chunk)) + (0.2 if number == nearest_chunk else 0)
                if weight > best_weight:
                    best_weight, best_start, best = weight, start, chunk
            start += len(chunk)
        return best_start + self._densest(best)

    def _best_indexed_chunk(self, turn_id: int) -> int:
        weights = np.zeros(LAST_CHUNK + 1)
        for entries, share in zip(self._lists, self._shares, strict=True):
            weights[entries["chunk"][entries["ref"] == turn_id]] += share
        return int(weights.argmax())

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
