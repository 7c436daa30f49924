"""Searches everything that was said and done."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from msgspec import Struct

from memory_core.core import Core
from memory_core.history import texts
from memory_core.history.capture import catch_up
from memory_core.index import postings, vectors
from memory_core.index.analysis import query_terms
from memory_core.index.documents import Kind
from memory_core.index.packing import Entries
from memory_core.recall.search import extras, ranking
from memory_core.recall.search.hits import Hit
from memory_core.recall.search.query import Query, parse
from memory_core.recall.search.ranking import Ranked
from memory_core.recall.search.scope import Filters, SearchScope, resolve
from memory_core.recall.search.snippets import Snipper
from memory_core.store.transaction import Tx, ints

_ELSEWHERE_SCORE = 0.5
_TURNS = f"""SELECT t.id, {texts.UNLESS_LONG}, at, role, undone, s.name, source, p.name
            FROM turns t JOIN sessions s ON s.id = session_id
            LEFT JOIN projects p ON p.id = project_id WHERE t.id = ANY(%(ids)s::int[])"""


class Results(Struct):
    turns: list[Hit]
    others: list[Hit]
    project: str | None
    everywhere: bool
    elsewhere: int
    """How many turns of other projects share most of the query's words."""
    by_words_only: bool
    absent: list[str]
    """The query's words that no turn has."""


def search(core: Core, text: str, filters: Filters, limit: int = 10, *, by_meaning: bool = True) -> Results:
    query = parse(text, core.calendar)
    catch_up(core)
    with ThreadPoolExecutor(1) as aside, core.db.begin() as tx:
        embedding = aside.submit(vectors.embed, core.embedder, query.text, query=True) if by_meaning else None
        scope, lists = resolve(tx, core, filters), postings.fetch(tx, Kind.TURN, query.terms)
        words = ranking.match_words(lists, scope)
        meaning = vectors.comparable(tx, core.embedder, embedding.result()) if embedding else None
        snipper = Snipper(query, words.lists, words.shares)
        for widening in (1, 20):  # A prompt typed a hundred times may have filled the first round alone.
            ranked = ranking.rank(tx, core, query, scope, words, meaning, limit * widening)
            turns = _hits(tx, query, ranked, snipper, limit)
            if len(turns) == limit or len(ranked) < 30:
                break
        others = extras.find(tx, core, query, scope, meaning, turns)
    project, elsewhere = scope.reach.project.name if scope.reach.project else None, _elsewhere(lists, scope, words)
    return Results(turns, others, project, scope.reach.everywhere, elsewhere, meaning is None, _absent(query, lists))


def _absent(query: Query, lists: list[Entries]) -> list[str]:
    unknown = {term for term, entries in zip(query.terms, lists, strict=True) if not len(entries)}
    words = dict.fromkeys(re.findall(r"\w+", query.text) if unknown else ())
    return [word for word in words if (terms := query_terms(word)) and unknown.issuperset(terms)]


def _hits(tx: Tx, query: Query, ranked: list[Ranked], snipper: Snipper, limit: int) -> list[Hit]:
    """The best turns. Of near-identical ones the newest is shown, in the place of the best."""
    hits: dict[str, Hit] = {}
    for start in range(0, len(ranked), step := limit + 5):
        page = ranked[start : start + step]
        rows = {row[0]: row[1:] for row in tx.tuples(_TURNS, ids=ints(turn.turn_id for turn in page))}
        for turn in page:
            if turn.turn_id in rows:
                text, at, role, undone, session, source, project = rows[turn.turn_id]
                text = texts.whole(tx, turn.turn_id, text)
                likeness = _likeness(text, query)
                if likeness in hits or len(hits) < limit:
                    hit = Hit(
                        "turn",
                        f"turn {turn.turn_id}",
                        snipper.snip(turn.turn_id, text, turn.nearest_chunk),
                        at,
                        project,
                        source,
                    )
                    hit.turn_id, hit.session_id, hit.role, hit.undone, hit.score = (
                        turn.turn_id,
                        session,
                        role,
                        undone,
                        turn.score,
                    )
                    hit.shares_words = turn.coverage > 0
                    hits[likeness] = _newest(hits[likeness], hit) if likeness in hits else hit
        if len(hits) >= limit:
            break
    return list(hits.values())


def _likeness(text: str, query: Query) -> str:
    """Equal for texts that differ only in case, punctuation or, if they are sentences, in numbers not asked about."""
    if len(text) > texts.LONG:  # A pasted log is like only its exact copy.
        return f"#{hash(text)}"
    words = re.findall(r"\w+", text.casefold())
    asked = set(re.findall(r"\d+", query.text))
    return " ".join(w for w in words if len(words) < 6 or not w.isdigit() or w in asked) or text


def _newest(best: Hit, other: Hit) -> Hit:
    shown, hidden = (other, best) if other.at > best.at else (best, other)
    shown.score, shown.similar = best.score, [*best.similar, hidden.turn_id or 0]
    return shown


def _elsewhere(lists: list[Entries], scope: SearchScope, words: ranking.Words) -> int:
    if scope.reach.everywhere or scope.sessions is None:
        return 0
    outside = [e.compress(scope.in_time(e) & ~scope.sessions.take(e["session"], mode="clip")) for e in lists]
    return int(np.count_nonzero(ranking.BM25.scores(outside, words.shares)[1] >= _ELSEWHERE_SCORE))
