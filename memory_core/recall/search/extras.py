"""What a search finds beside turns: notes, commits, changed files, failures and cards. They take no turn's place."""

import re
from collections import Counter
from itertools import islice

import numpy as np

from memory_core.base.days import DAY
from memory_core.base.text import line
from memory_core.cards import store as cards
from memory_core.cards.render import overview
from memory_core.core import Core
from memory_core.history import work
from memory_core.history.indexing import activity_text
from memory_core.history.rows import CallRow
from memory_core.index import bm25, postings, vectors
from memory_core.index.documents import Kind
from memory_core.index.vectors import Meaning
from memory_core.projects.notes import store as notes
from memory_core.projects.notes.render import author
from memory_core.recall.search.hits import Hit
from memory_core.recall.search.query import Query, phrase_pattern
from memory_core.recall.search.scope import SearchScope
from memory_core.store.transaction import Tx, ints

BM25 = bm25.Bm25(k1=0.9, b=0.2, average_size=12)
MIN_SCORE = 0.4
_SHOWN = 4


def find(tx: Tx, core: Core, query: Query, scope: SearchScope, meaning: Meaning | None, turns: list[Hit]) -> list[Hit]:
    return _notes(tx, core, query, scope, meaning) + _activity(tx, query, scope) + _cards(tx, core, query, scope, turns)


def holds_phrases(text: str, query: Query) -> bool:
    return all(re.search(phrase_pattern(phrase), text) for phrase in query.phrases)


def _notes(tx: Tx, core: Core, query: Query, scope: SearchScope, meaning: Meaning | None) -> list[Hit]:
    """Open notes. A note belongs to no client, so a search by source finds none."""
    matching = """closed_at IS NULL AND project_id = coalesce(%(project)s, project_id) AND %(source)s::text IS NULL
                  AND created_at >= coalesce(%(since)s, created_at) AND created_at < coalesce(%(until)s::timestamptz, 'infinity')"""
    [(ids,)] = tx.tuples(f"SELECT array_agg(id) FROM notes WHERE {matching}", **scope.params)
    if not ids:
        return []
    lists = postings.fetch(tx, Kind.NOTE, query.terms)
    shares = bm25.idf_shares(lists, tx.value("SELECT count(*) FROM notes"))
    words = bm25.look_up(*BM25.scores(lists, shares), ids).tolist()
    sketched = (
        core.embedder.sketches.nearest(tx, Kind.NOTE, meaning.vector, 20, lambda p: np.isin(p["ref"], ids))
        if meaning
        else []
    )
    cosines = {
        ref: near.cosine for ref, near in vectors.similarities(tx, core.embedder, Kind.NOTE, meaning, sketched).items()
    }
    scores = {
        ref: max(w, cosines.get(ref, 0)) + w / 4
        for ref, w in zip(ids, words, strict=True)
        if max(w * 1.3, cosines.get(ref, 0)) >= MIN_SCORE
    }
    found = notes.where(tx, "id = ANY(%(ids)s::int[])", ids=ints(sorted(scores, key=lambda ref: -scores[ref])[:20]))
    names = dict(
        tx.tuples("SELECT id, name FROM projects WHERE id = ANY(%(ids)s::int[])", ids=ints(n.project_id for n in found))
    )
    return [
        Hit(
            "note",
            f"note {note.id}",
            line(note.content, 400),
            note.created_at,
            names[note.project_id],
            author(note),
            role=note.type,
        )
        for note in sorted(found, key=lambda note: -scores[note.id])
        if holds_phrases(note.content, query)
    ][:_SHOWN]


def _activity(tx: Tx, query: Query, scope: SearchScope) -> list[Hit]:
    lists = postings.fetch(tx, Kind.ACTIVITY, query.terms)
    shares = bm25.idf_shares(lists, scope.turns + max(map(len, lists), default=0))
    lists = [entries.compress(scope.keep(entries)) for entries in lists]
    if query.spans:
        lists = [entries.compress(query.date_fit(entries["minute"]) > 0) for entries in lists]
    refs, scores = BM25.scores(lists, shares)
    best = bm25.top(refs[scores >= MIN_SCORE], scores[scores >= MIN_SCORE], 40)
    if not best:
        return []
    findable = "(paths IS NOT NULL OR commits IS NOT NULL OR summary IS NOT NULL) AND r.id = ANY(%(ids)s::int[])"
    calls = {call.id: call for call in work.live_calls(tx, findable, ids=ints(best))}
    sessions = tx.tuples(
        """SELECT s.id, s.name, source, p.name, checkout FROM sessions s LEFT JOIN projects p ON p.id = project_id
           WHERE s.id = ANY(%(ids)s::int[])""",
        ids=ints(call.session_id for call in calls.values()),
    )
    places, hits = {row[0]: row[1:] for row in sessions}, dict[str, Hit]()
    for call in (calls[ref] for ref in best if ref in calls):
        hit = _hit(call, *places[call.session_id])
        if holds_phrases(f"{activity_text(call)}\n{hit.text}", query):
            hits.setdefault(hit.text, hit)
    # One of each kind first, so that a much-edited file does not hide the commit.
    firsts = {hit.kind: hit for hit in reversed(hits.values())}
    return sorted(hits.values(), key=lambda hit: firsts[hit.kind] is not hit)[:_SHOWN]


def _hit(call: CallRow, session: str, source: str, project: str | None, checkout: str) -> Hit:
    hit = Hit(
        "failure", f"turn {call.turn_id}" if call.turn_id else None, "", call.at, project, source, call.turn_id, session
    )
    if call.commits:
        hit.kind, hit.text = "commit", "; ".join(f"{(c.sha or '')[:7]} {c.subject}".strip() for c in call.commits)
    elif call.changed and not call.error:
        hit.kind, hit.text = "change", ", ".join(work.relative(path, checkout) for path in call.changed)
    else:
        hit.text = f"{line(call.command or '', 100)} -> {call.error or call.summary}"
    hit.text = line(hit.text, 400)
    return hit


def _cards(tx: Tx, core: Core, query: Query, scope: SearchScope, turns: list[Hit]) -> list[Hit]:
    """The cards of the days that the query names or, failing that, of the day with the best hits."""
    calendar, weights = core.calendar, Counter[object]()
    days = [
        day for first, end in query.days[:1] for day in islice(cards.active_days(tx, calendar, first, end - DAY), 3)
    ]
    if not 0 < len(days) <= 2:
        for place, hit in enumerate(turns, 1):
            weights[calendar.day(hit.at)] += 60 // place
        days = [calendar.day(hit.at) for hit in sorted(turns, key=lambda hit: -weights[calendar.day(hit.at)])[:1]]
    found = []
    for day in days:
        start = calendar.start(day)
        if (scope.since or start) <= start < (scope.until or start + DAY) and (
            card := cards.day_card(tx, calendar, day)
        ):
            project = scope.reach.project
            if scope.reach.everywhere:
                found.append(Hit("card", card.citation, overview(card.facts, calendar), start, None, None))
            elif project and any(facts.project_id == project.id for facts in card.facts.projects):
                text = f"That day's work on {project.name}."
                found.append(Hit("card", card.citation, text, start, project.name, None))
    return found
