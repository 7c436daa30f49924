"""Spends a reply's characters on the best passages first, and puts those of one exchange together."""

from collections.abc import Iterator
from itertools import chain

from memory_core.recall.search import passages
from memory_core.recall.search.hits import Hit
from memory_core.recall.search.reading import Found, Reader

ROOM = 400
"""The characters of a reply for each turn that it may hold."""
_LABEL, _HEADING = 32, 40
"""About what a hit's citation and author take, and a session's date."""
_WEAK = 6
"""What scores this much less than a page's best is far less likely to help, and waits for the next page."""


class Pages:
    def __init__(self, reader: Reader, found: Iterator[Found], limit: int) -> None:
        self._reader, self._limit = reader, limit
        self._found = found
        self._shown: dict[object, Hit] = {}
        self._count = 0
        self.more = False
        """Whether another page follows the last one made."""

    def next(self) -> list[Hit]:
        page: dict[object, Found] = {}
        room, self.more = ROOM * max(self._limit, 3), False
        for found in self._found:
            if same := self._shown.get(found.likeness):
                if found.hit.kind == "turn" and found.hit.turn_id not in (same.turn_id, *same.similar):
                    same.similar.append(found.hit.turn_id or 0)
                continue
            key = found.hit.turn_id if found.hit.kind == "turn" else found.likeness
            cost = _size(self._reader.complete(found).hit, list(page.values()), new=key not in page)
            turns = {each.hit.turn_id for each in [*page.values(), found] if each.hit.kind == "turn"}
            behind = next(iter(page.values()), found).hit.score - found.hit.score
            if page and (cost > room or len(turns) > self._limit or behind > _WEAK):
                self._found, self.more = chain([found], self._found), True
                break
            room -= cost
            held = page.setdefault(key, found)
            if held is not found:
                held.passages |= found.passages
                held.hit.text = passages.joined(held.passages, held.length)
                held.hit.shares_words |= found.hit.shares_words
            self._shown[found.likeness] = held.hit
        return self._grouped([found.hit for found in page.values()])

    def _grouped(self, hits: list[Hit]) -> list[Hit]:
        """Exchanges in the order of their best hit."""
        exchanges = list(dict.fromkeys(hit.exchange for hit in hits))
        hits.sort(key=lambda hit: exchanges.index(hit.exchange))
        for hit in hits:
            self._count = hit.rank = self._count + 1
        return hits


def _size(hit: Hit, page: list[Found], *, new: bool) -> int:
    if not new:
        return len(hit.text)
    heading = 0 if any(each.hit.session_id == hit.session_id for each in page) else _HEADING
    return heading + _LABEL + sum(len(part or "") for part in (hit.text, hit.detail, hit.context, hit.outcome))
