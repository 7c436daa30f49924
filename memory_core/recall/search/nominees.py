"""The turns, calls and notes that are worth scoring. Words, meaning and dates each nominate some."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from memory_core.history import work
from memory_core.history.indexing import activity_text
from memory_core.history.rows import CallRow
from memory_core.index import vectors
from memory_core.index.documents import Kind
from memory_core.index.embedder import Embedder
from memory_core.index.vectors import Meaning, Nearness
from memory_core.projects.notes import store as notes
from memory_core.projects.notes.store import Note
from memory_core.recall.search import phrases
from memory_core.recall.search.matching import Words
from memory_core.recall.search.query import Query
from memory_core.recall.search.scope import IN_SCOPE, SearchScope
from memory_core.store.transaction import Tx, ints

_SKETCHED = 3
"""How many sketches are scored exactly for each turn that meaning nominates."""


@dataclass(frozen=True)
class Sense:
    """A query's meaning, with the embedder that can compare it."""

    embedder: Embedder
    meaning: Meaning

    def near(self, tx: Tx, kind: Kind, refs: list[int]) -> dict[int, Nearness]:
        return vectors.similarities(tx, self.embedder, kind, self.meaning, refs) if refs else {}


AwaitedSense = Callable[[], Sense | None]
"""The query is embedded on another thread, so all that words can do comes before this is called."""


@dataclass(frozen=True)
class Nominees:
    turns: list[int]
    calls: list[CallRow]
    notes: list[Note]
    complete: bool
    """Asking for more would add no match."""


def nominate(tx: Tx, query: Query, scope: SearchScope, words: Words, awaited: AwaitedSense, count: int) -> Nominees:
    if query.phrases:
        turns = phrases.turns_with(tx, query, scope, words.turns, count)
    else:
        turns = _by_words(query, words, count) + _by_date(tx, query, scope, count)
    complete = len(set(turns)) < count and (bool(query.phrases) or len(words.calls.scored[0]) <= count)
    calls, sense = _calls(tx, query, scope, words, count), awaited()
    if sense and not query.phrases:
        turns += _by_meaning(tx, query, scope, sense, count)
    return Nominees(list(dict.fromkeys(turns)), calls, _notes(tx, query, scope, words, sense, count), complete)


def _by_words(query: Query, words: Words, count: int) -> list[int]:
    nominees = words.turns.best(count)
    for term, entries in zip(query.terms, words.turns.lists, strict=True):
        if term in query.identifiers:
            nominees += words.turns.best_of(np.unique(entries["ref"]), count // 4)
    return nominees + words.turns.dated(query).best(count) if query.spans else nominees


def _by_date(tx: Tx, query: Query, scope: SearchScope, count: int) -> list[int]:
    """The last requests of the days that the query names or, if it has no words, of those in scope."""
    if not query.spans and (query.terms or not (scope.since or scope.until)):
        return []
    first, end, _ = query.spans[0] if query.spans else (0, 2**31, 1)
    return tx.values(
        f"""SELECT t.id FROM turns t JOIN sessions s ON s.id = t.session_id WHERE role = 'user' AND {IN_SCOPE}
            AND at >= to_timestamp(%(first)s) AND at < to_timestamp(%(end)s) ORDER BY at DESC LIMIT %(count)s""",
        first=first * 60,
        end=end * 60,
        count=count // 2 if query.terms else count,
        **scope.params,
    )


def _by_meaning(tx: Tx, query: Query, scope: SearchScope, sense: Sense, count: int) -> list[int]:
    nearest, vector = sense.embedder.sketches.nearest, sense.meaning.vector
    sketched = nearest(tx, Kind.TURN, vector, _SKETCHED * count, scope.keep if scope.narrow else None)
    near = sense.near(tx, Kind.TURN, sketched)
    nominees = sorted(near, key=lambda ref: -near[ref].contrast)[:count]
    if query.spans:
        nominees += nearest(
            tx, Kind.TURN, vector, count // 2, lambda p: scope.keep(p) & (query.date_fit(p["minute"]) > 0)
        )
    return nominees


def _calls(tx: Tx, query: Query, scope: SearchScope, words: Words, count: int) -> list[CallRow]:
    if query.phrases:
        best = (phrases.candidates(tx, Kind.ACTIVITY, query, scope, words.calls) or [])[: 4 * count]
    else:
        best = words.calls.best(count)
        if query.wants_command:  # A command often shares one word with the question, and the talk around it the rest.
            best += words.calls.beside(words.turns, words.turns.best(3)).best(count)
        if query.spans:
            best += words.calls.dated(query).best(count)
    calls = work.live_calls(tx, "r.id = ANY(%(ids)s::int[])", ids=ints(best)) if best else []
    if query.phrases:
        return [call for call in calls if query.is_quoted_in(f"{activity_text(call)}\n{call.command or ''}")]
    return calls


def _notes(tx: Tx, query: Query, scope: SearchScope, words: Words, sense: Sense | None, count: int) -> list[Note]:
    best = words.notes.best(count)
    if sense and (ids := scope.open_notes(tx)):
        best += sense.embedder.sketches.nearest(
            tx, Kind.NOTE, sense.meaning.vector, count // 4, lambda places: np.isin(places["ref"], ids)
        )
    found = notes.where(tx, "id = ANY(%(ids)s::int[])", ids=ints(best)) if best else []
    return [note for note in found if query.is_quoted_in(note.content)]
