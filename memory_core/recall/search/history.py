"""Searches everything that was said and done."""

import re
from collections.abc import Iterator
from concurrent.futures import Future
from functools import cache
from itertools import chain, islice

import numpy as np
from msgspec import Struct

from memory_core.base.errors import MemcoreError
from memory_core.base.text import count
from memory_core.core import Core
from memory_core.history.capture import catch_up
from memory_core.index import vectors
from memory_core.index.analysis import query_terms
from memory_core.index.vectors import Meaning
from memory_core.recall.search import phrases, ranking
from memory_core.recall.search.hits import Hit
from memory_core.recall.search.matching import BM25, Words, match
from memory_core.recall.search.nominees import AwaitedSense, Sense, nominate
from memory_core.recall.search.pages import Pages
from memory_core.recall.search.query import Query, parse
from memory_core.recall.search.ranking import Ranked
from memory_core.recall.search.reading import Found, Reader
from memory_core.recall.search.scope import Filters, SearchScope, resolve
from memory_core.store.transaction import Tx

_ELSEWHERE_SCORE = 0.5
_MOST_NOMINEES = 5_000
_LEADING = 3
"""A decision among this many best passages is followed by what takes it back."""


class Results(Struct):
    turns: list[Hit]
    others: list[Hit]
    project: str | None
    everywhere: bool
    elsewhere: int
    """How many turns of other projects hold the quoted phrases or, without any, most of the query's words."""
    by_words_only: bool
    absent: list[str]
    """The query's words that nothing has."""
    next_page: int | None = None

    @property
    def hits(self) -> list[Hit]:
        """Turns and others as one list."""
        return sorted(self.turns + self.others, key=lambda hit: hit.rank)


def search(
    core: Core, text: str, filters: Filters, limit: int = 10, page: int = 1, *, by_meaning: bool = True
) -> Results:
    query = parse(text, core.calendar)
    if not (query.text or filters.since or filters.until):
        raise MemcoreError("The query is empty. Give some words, or the days to list with `since` or `until`.")
    only_dates = not query.text or bool(query.spans and not query.terms)
    catch_up(core)
    wanted = by_meaning and not only_dates
    embedding = core.embedder.aside.submit(vectors.embed, core.embedder, query.text, query=True) if wanted else None
    with core.db.begin() as tx:
        scope = resolve(tx, core, filters)
        words = match(tx, query, scope)
        elsewhere, sense = _elsewhere(tx, query, scope, words), cache(lambda: _sense(tx, core, embedding))
        reader = Reader(tx, query, scope, core.calendar)
        found = reader.read(_ranked(tx, core, query, scope, words, sense, limit))
        pages = Pages(reader, _with_reversal(reader, found) if query.terms and not query.phrases else found, limit)
        hits = pages.next()
        for made in range(1, page):
            if not pages.more:
                raise MemcoreError(f"There is no page {page}: the reply has {count(made, 'page')}.")
            hits = pages.next()
        by_words_only = sense() is None and not only_dates
    return Results(
        [hit for hit in hits if hit.kind == "turn"],
        [hit for hit in hits if hit.kind != "turn"],
        scope.reach.project.name if scope.reach.project else None,
        scope.reach.everywhere,
        elsewhere,
        by_words_only,
        _absent(query, words),
        page + 1 if pages.more else None,
    )


def _sense(tx: Tx, core: Core, embedding: Future[Meaning | None] | None) -> Sense | None:
    meaning = vectors.comparable(tx, core.embedder, embedding.result()) if embedding else None
    return Sense(core.embedder, meaning) if meaning else None


def _ranked(
    tx: Tx, core: Core, query: Query, scope: SearchScope, words: Words, sense: AwaitedSense, limit: int
) -> Iterator[Ranked]:
    """Best first. More are nominated only when a later page, or a prompt typed a hundred times, has used these up."""
    size, seen = max(ranking.NOMINEES, 2 * limit), set()
    while True:
        nominees = nominate(tx, query, scope, words, sense, size)
        for each in ranking.rank(tx, query, scope, words, sense(), nominees, core.now()):
            key = (each.source if isinstance(each.source, int) else (type(each.source), each.source.id), each.passage)
            if key not in seen:
                seen.add(key)
                yield each
        if nominees.complete or size >= _MOST_NOMINEES:
            return
        size = min(8 * size, _MOST_NOMINEES)


def _with_reversal(reader: Reader, found: Iterator[Found]) -> Iterator[Found]:
    """An agent that sees a decision but not its reversal would act on the wrong one."""
    best = list(islice(found, 30))
    prompts = [(place, each.hit) for place, each in enumerate(best) if each.hit.role == "user"]
    if prompts and prompts[0][0] < _LEADING:
        place, decision = prompts[0]
        if later := reader.reversal(decision, [hit.turn_id or 0 for _, hit in prompts if hit.shares_words]):
            best.insert(place + 1, later)
    return chain(best, found)


def _absent(query: Query, words: Words) -> list[str]:
    said = dict.fromkeys(re.findall(r"\w+", query.text) if words.unknown else ())
    return [word for word in said if (terms := query_terms(word)) and words.unknown.issuperset(terms)]


def _elsewhere(tx: Tx, query: Query, scope: SearchScope, words: Words) -> int:
    if scope.reach.everywhere or scope.sessions is None:
        return 0
    others = scope.other_projects(tx)
    if query.phrases:
        return len(phrases.turns_with(tx, query, others, words.turns, _MOST_NOMINEES))
    outside = [entries.compress(others.keep(entries)) for entries in words.everywhere]
    return int(np.count_nonzero(BM25.scores(outside, words.turns.shares)[1] >= _ELSEWHERE_SCORE))
