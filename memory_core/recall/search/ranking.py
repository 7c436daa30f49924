"""Ranks turns. Words and vectors each nominate candidates, which are then scored with their neighbours.

A turn is often only half of a thought: "yes, drop it" answers the turn before. So a turn also scores by the words and
meaning around it, and by how well its session fits.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from memory_core.core import Core
from memory_core.index import bm25, postings, vectors
from memory_core.index.bm25 import Floats, Ints
from memory_core.index.documents import Kind, minute_of
from memory_core.index.packing import Entries
from memory_core.index.vectors import Meaning, Nearness
from memory_core.recall.search.query import Query, phrase_pattern, phrase_terms
from memory_core.recall.search.scope import IN_SCOPE, SearchScope
from memory_core.store.transaction import Tx, ints

WEIGHTS = {
    "meaning": 1.0,
    "answers": 0.3,  # The meaning of the turn before, if that one asks something.
    "window": 0.45,
    "coverage": 0.3,  # The share of the query's words that the turn itself has.
    "rare": 0.3,  # It has a word that hardly any other turn has.
    "identifier": 1.0,
    "session": 0.8,
    "date": 1.1,
    "length": 0.14,
    "exchange": 0.25,  # A prompt or a final answer, not a remark on the way.
    "opening": 0.18,  # A session's first turns say what it is about.
    "asks": -0.07,
    "recency": 0.02,
}
BM25 = bm25.Bm25(k1=1.0, b=0.25, average_size=40)
_WINDOW = {-2: 0.5, -1: 1.0, 0: 2.0, 1: 0.7}
"""How much a word counts for a turn, by the place of the turn that has it."""
_LONG_ENOUGH = 300
"""A turn that says something beats "ok", but beyond this many bytes length earns nothing: a pasted log cannot win."""
_NOMINEES, _SKETCHED = 40, 200
_RARE = 3
_RELEVANT_COSINE = 0.3


@dataclass(frozen=True)
class Words:
    """The query's terms in the index, within scope."""

    lists: list[Entries]
    shares: Floats
    refs: Ints
    scores: Floats


@dataclass(frozen=True)
class Ranked:
    turn_id: int
    score: float
    nearest_chunk: int
    coverage: float


def match_words(lists: list[Entries], scope: SearchScope) -> Words:
    if scope.narrow:
        lists = [entries.compress(scope.keep(entries)) for entries in lists]
    shares = bm25.idf_shares(lists, scope.turns)
    return Words(lists, shares, *BM25.scores(lists, shares))


def rank(
    tx: Tx, core: Core, query: Query, scope: SearchScope, words: Words, meaning: Meaning | None, limit: int
) -> list[Ranked]:
    ids, features, near = candidates(tx, core, query, scope, words, meaning, limit)
    scores = sum((WEIGHTS[name] * values for name, values in features.items()), np.zeros(len(ids)))
    alike = np.isin(ids, [ref for ref, nearness in near.items() if nearness.cosine >= _RELEVANT_COSINE])
    relevant = alike | (features["window"] > 0) | bool(query.phrases) | (features["date"] == 1)
    order = np.lexsort((-ids, -scores))
    order = order[relevant[order]]
    return [
        Ranked(ref, score, near[ref].chunk if ref in near else 0, coverage)
        for ref, score, coverage in zip(
            *(values[order].tolist() for values in (ids, scores, features["coverage"])), strict=True
        )
    ]


def candidates(
    tx: Tx, core: Core, query: Query, scope: SearchScope, words: Words, meaning: Meaning | None, limit: int
) -> tuple[Ints, dict[str, Floats], dict[int, Nearness]]:
    """The turns worth scoring, with their features."""
    count = max(_NOMINEES, 2 * limit)
    if query.phrases:
        nominees = _with_phrases(tx, query, scope, words, 2 * count)
    else:
        nominees = _by_words(tx, query, scope, words, count) + _by_meaning(tx, core, query, scope, meaning, count)
    rows = tx.tuples(
        f"""SELECT DISTINCT t.id, t.session_id, t.seq, date_part('epoch', t.at), octet_length(t.text), t.final OR t.role = 'user',
                   octet_length(t.text) < 2000 AND right(t.text, 120) ~ '[?？]'
            FROM turns n JOIN sessions s ON s.id = n.session_id
            JOIN LATERAL (SELECT * FROM turns WHERE session_id = n.session_id AND seq BETWEEN n.seq - 1 AND n.seq + 2 OFFSET 0) t ON true
            WHERE n.id = ANY(%(ids)s::int[]) AND {IN_SCOPE} ORDER BY t.session_id, t.seq""",
        ids=ints(set(nominees)),
        **scope.params,
    )
    table = np.array(rows, np.int64).reshape(-1, 7)
    ids = table[:, 0]
    near = vectors.similarities(tx, core.embedder, Kind.TURN, meaning, ids.tolist())
    features = _features(table, query, words, near, minute_of(core.now()))
    chosen = np.isin(ids, nominees) if query.phrases else slice(None)
    return ids[chosen], {name: values[chosen] for name, values in features.items()}, near


def _by_words(tx: Tx, query: Query, scope: SearchScope, words: Words, count: int) -> list[int]:
    nominees = bm25.top(words.refs, words.scores, count)
    for term, entries in zip(query.terms, words.lists, strict=True):
        if term in query.identifiers:
            holders = np.unique(entries["ref"])
            nominees += bm25.top(holders, bm25.look_up(words.refs, words.scores, holders), count // 2)
    if query.spans:
        dated = [entries.compress(query.date_fit(entries["minute"]) > 0) for entries in words.lists]
        nominees += bm25.top(*BM25.scores(dated, words.shares), count)
        first, end, _ = query.spans[0]
        nominees += tx.values(
            f"""SELECT t.id FROM turns t JOIN sessions s ON s.id = t.session_id WHERE role = 'user' AND {IN_SCOPE}
                AND at >= to_timestamp(%(first)s) AND at < to_timestamp(%(end)s) ORDER BY at DESC LIMIT %(count)s""",
            first=first * 60,
            end=end * 60,
            count=count // 2,
            **scope.params,
        )
    return nominees


def _by_meaning(tx: Tx, core: Core, query: Query, scope: SearchScope, meaning: Meaning | None, count: int) -> list[int]:
    if meaning is None:
        return []
    sketched = core.embedder.sketches.nearest(
        tx, Kind.TURN, meaning.vector, max(_SKETCHED, 3 * count), scope.keep if scope.narrow else None
    )
    near = vectors.similarities(tx, core.embedder, Kind.TURN, meaning, sketched)
    nominees = sorted(near, key=lambda ref: -near[ref].contrast)[:count]
    if query.spans:
        nominees += core.embedder.sketches.nearest(
            tx, Kind.TURN, meaning.vector, count // 2, lambda p: scope.keep(p) & (query.date_fit(p["minute"]) > 0)
        )
    return nominees


def _with_phrases(tx: Tx, query: Query, scope: SearchScope, words: Words, count: int) -> list[int]:
    """The best turns that hold every quoted phrase. A phrase of stop words alone takes a scan, newest first."""
    needed = [term for phrase in query.phrases for term in phrase_terms(phrase)][:20]
    params = {"patterns": list(map(phrase_pattern, query.phrases)), "count": count, **scope.params}
    holds = f"JOIN sessions s ON s.id = t.session_id WHERE {IN_SCOPE} AND t.text ~ ALL(%(patterns)s::text[])"
    if not needed:
        return tx.values(f"SELECT t.id FROM turns t {holds} ORDER BY t.at DESC LIMIT %(count)s", **params)
    holders = [entries["ref"][scope.keep(entries)] for entries in postings.fetch(tx, Kind.TURN, needed)]
    refs = reduce(
        lambda few, many: few[np.isin(few, many)], sorted(holders, key=len)[1:], np.unique(min(holders, key=len))
    )
    ordered, found = bm25.top(refs, bm25.look_up(words.refs, words.scores, refs), len(refs)), []
    for start in range(0, len(ordered), 500):
        found += tx.values(
            f"SELECT t.id FROM unnest(%(ids)s::int[]) WITH ORDINALITY c (id, n) JOIN turns t USING (id) {holds} ORDER BY n",
            ids=ints(ordered[start : start + 500]),
            **params,
        )
        if len(found) >= count // 2:
            break
    return found[:count]


def _features(table: Ints, query: Query, words: Words, near: dict[int, Nearness], now: int) -> dict[str, Floats]:
    """`table` has a row for each turn, in order of conversation."""
    ids, sessions, places, seconds, sizes, exchange, asks = table.T

    def shifted(values: Floats, by: int) -> Floats:
        """For each turn, the value of the turn `by` places later in its session, or 0."""
        other = np.clip(np.arange(len(ids)) + by, 0, max(len(ids) - 1, 0))
        return np.where((sessions[other] == sessions) & (places[other] == places + by), values[..., other], 0)

    present = np.zeros((len(words.lists), len(ids)))
    order = np.argsort(ids)
    for row, entries in zip(present, words.lists, strict=True):
        hits = entries.compress(np.isin(entries["ref"], ids, kind="table"))
        np.maximum.at(row, order[np.searchsorted(ids[order], hits["ref"])], BM25.damp(hits["tf"], hits["size"]))
    # The words of a very long turn may lie pages apart, so they count for less as a window.
    closeness = np.minimum(1, np.sqrt(3_000 / np.maximum(sizes, 1)))
    spread = np.minimum(present, 2) * closeness
    around = sum((weight * shifted(spread, by) for by, weight in _WINDOW.items()), np.zeros_like(spread))
    own, window = bm25.look_up(words.refs, words.scores, ids), words.shares @ BM25.saturate(around)
    # Until a turn is embedded, its words stand in for its meaning, so that it competes fairly with those that are.
    meaning = np.array([near[ref].contrast if ref in near else np.nan for ref in ids.tolist()])
    meaning = np.where(np.isnan(meaning), 0.3 * np.minimum(own, 1), meaning)
    session_numbers, best = np.unique(sessions, return_inverse=True)[1], np.zeros(len(ids))
    np.maximum.at(best, session_numbers, meaning + WEIGHTS["window"] * window)
    has = present > 0
    return {
        "meaning": meaning,
        "answers": shifted(meaning * asks, -1),
        "window": window,
        "coverage": closeness * has.sum(axis=0) / max(len(has), 1),
        "rare": (words.shares * [len(entries) <= _RARE for entries in words.lists]) @ has,
        "identifier": has[[term in query.identifiers for term in query.terms]].sum(axis=0)
        / max(len(query.identifiers), 1),
        "session": best[session_numbers],
        "date": query.date_fit(seconds // 60),
        "length": np.log1p(np.minimum(sizes, _LONG_ENOUGH) / 6),
        "exchange": exchange,
        "opening": 1 / np.sqrt(np.maximum(places, 1)),
        "asks": asks,
        "recency": np.exp(-0.01 * np.maximum(now - seconds // 60, 0) / 1440),
    }
