"""Turns what was ranked into hits, reading only the texts that may be shown."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from memory_core.base.days import Calendar
from memory_core.base.text import line
from memory_core.history import texts
from memory_core.history.rows import CallRow
from memory_core.index.analysis import PASSAGE
from memory_core.projects.notes.render import author
from memory_core.projects.notes.store import Note
from memory_core.recall.search import activity, passages
from memory_core.recall.search.hits import Hit
from memory_core.recall.search.passages import Passage
from memory_core.recall.search.query import Query
from memory_core.recall.search.ranking import Ranked
from memory_core.recall.search.scope import IN_SCOPE, SearchScope
from memory_core.store.transaction import Tx, ints

_BATCH = 32
_SHORT_ANSWER = 80
"""A prompt of up to this many bytes may mean nothing without what it answers."""
_TURNS = f"""SELECT t.id, {texts.UNLESS_LONG}, context, at, role, kind, approved, undone, s.name, source, p.name,
                 CASE WHEN role = 'user' AND context IS NULL AND octet_length(text) <= {_SHORT_ANSWER} THEN (
                     SELECT right({texts.UNLESS_LONG}, 6000) FROM turns
                     WHERE session_id = t.session_id AND seq = t.seq - 1 AND role = 'assistant' AND undone = t.undone LIMIT 1) END
             FROM turns t JOIN sessions s ON s.id = session_id LEFT JOIN projects p ON p.id = project_id
             WHERE t.id = ANY(%(ids)s::int[])"""
_REVERSAL = (
    r"^\W*(actually|wait|no)\M|\m(instead|after all|revert|undo|no longer|changed? my mind|on second thoughts?|scratch that"
    r"|never ?mind|(go|switch|change|move|roll)( \w+)? back)\M"
)
_DETAILS = {"answer": "answering", "refusal": "refusing", "comment": "commenting on"}


class _Turn(NamedTuple):
    id: int
    text: str | None
    context: str | None
    at: datetime
    role: str
    kind: str | None
    approved: bool | None
    undone: bool
    session: str
    source: str
    project: str | None
    proposal: str | None
    """The agent's turn before a short prompt."""


@dataclass
class Found:
    """A hit, with the passages of its turn that it shows."""

    hit: Hit
    likeness: object
    """Equal for what says the same."""
    length: int = 0
    passages: dict[int, Passage] = field(default_factory=dict)
    call: CallRow | None = None
    """Set until `Reader.complete` has described it."""


class Reader:
    def __init__(self, tx: Tx, query: Query, scope: SearchScope, calendar: Calendar) -> None:
        self._tx, self._query, self._scope, self._calendar = tx, query, scope, calendar
        self._places: dict[int, tuple[str | None, str | None, str | None, str]] = {}

    def read(self, ranked: Iterable[Ranked]) -> Iterator[Found]:
        """One for each passage, call or note, in order."""
        rest = iter(ranked)
        while batch := list(islice(rest, _BATCH)):
            by_turn = defaultdict(list)
            for each in batch:
                if isinstance(each.source, int):
                    by_turn[each.source].append(each)
            said: dict[tuple[int, int], Found] = {}
            for turn in map(_Turn._make, self._tx.prepared(_TURNS, ids=ints(by_turn))):
                said |= {(turn.id, number): found for number, found in self._said(turn, by_turn[turn.id])}
            for each in batch:
                if isinstance(each.source, int):
                    found = said.get((each.source, each.passage))
                else:
                    found = self._note(each.source) if isinstance(each.source, Note) else _done(each.source)
                if found:
                    found.hit.score, found.hit.exchange = each.score, each.exchange
                    found.hit.shares_words = each.shares_words
                    yield found

    def complete(self, found: Found) -> Found:
        """Describe a call. That takes queries, so it waits until the call is to be shown."""
        if call := found.call:
            hit, found.call = found.hit, None
            hit.session_id, hit.source, hit.project, checkout = self._place(call.session_id)
            activity.describe(self._tx, hit, call, checkout, self._scope, self._calendar)
        return found

    def reversal(self, decision: Hit, on_the_subject: list[int]) -> Found | None:
        """The user's last turn that takes something back, among their next two and the later ones on the subject."""
        rows = self._tx.prepared(
            f"""SELECT t.id FROM turns t JOIN sessions s ON s.id = t.session_id
                WHERE t.id = ANY(%(ids)s::int[] || ARRAY(
                    SELECT n.id FROM turns d JOIN turns n USING (session_id)
                    WHERE d.id = %(id)s AND n.seq > d.seq AND n.role = 'user' ORDER BY n.seq LIMIT 2))
                AND role = 'user' AND at > %(at)s AND {IN_SCOPE}
                AND CASE WHEN octet_length(text) <= {PASSAGE} THEN text ~* %(pattern)s END ORDER BY at DESC LIMIT 1""",
            ids=ints(on_the_subject),
            id=decision.turn_id,
            at=decision.at,
            pattern=_REVERSAL,
            **self._scope.params,
        )
        later = [Ranked(turn_id, 0, turn_id, decision.score, shares_words=False) for (turn_id,) in rows]
        return next(self.read(later), None)

    def _place(self, session_id: int) -> tuple[str | None, str | None, str | None, str]:
        """A session's name, source, project and checkout."""
        if session_id not in self._places:
            [self._places[session_id]] = self._tx.prepared(
                """SELECT s.name, source, p.name, checkout FROM sessions s LEFT JOIN projects p ON p.id = project_id
                   WHERE s.id = %(id)s""",
                id=session_id,
            ) or [(None, None, None, "")]  # It was forgotten just now.
        return self._places[session_id]

    def _said(self, turn: _Turn, ranked: list[Ranked]) -> Iterator[tuple[int, Found]]:
        text = texts.whole(self._tx, turn.id, turn.text)
        indexed = text if turn.context is None else f"{text}\n{turn.context}"
        cut = passages.numbered(indexed, {0, *(each.passage for each in ranked)}, self._query)
        for each in ranked:
            passage = cut.get(each.passage)
            if self._query.phrases:
                passage = passages.with_phrase(indexed, self._query)
            elif each.chunk:
                passage = passages.chunk(indexed, each.chunk)
            if passage:
                hit = _turn_hit(turn, text)
                if passage.start >= len(text):  # The words are in what it answers.
                    hit.context, passage = passages.flat(passage.text), cut[0]
                passage = Passage(passage.start, passage.end, passage.text[: len(text) - passage.start])
                hit.text = passages.joined({passage.start: passage}, len(text))
                words = re.findall(r"\w+", passage.text.casefold()) or [passage.text]
                whole = hash(text) if len(text) > texts.LONG else None  # A pasted log is like only its exact copy.
                likeness = (turn.role, *words, hit.context, whole)
                yield each.passage, Found(hit, likeness, len(text), {passage.start: passage})

    def _note(self, note: Note) -> Found:
        project = self._tx.value("SELECT name FROM projects WHERE id = %(id)s", id=note.project_id)
        text = line(note.content, 2 * PASSAGE)
        hit = Hit("note", f"note {note.id}", text, note.created_at, project, author(note), role=note.type)
        return Found(hit, hit.citation)


def _turn_hit(turn: _Turn, text: str) -> Hit:
    hit = Hit(
        "turn", f"turn {turn.id}", "", turn.at, turn.project, turn.source, turn.id, turn.session, turn.role, turn.undone
    )
    if turn.kind == "plan":
        hit.detail = {True: "approved plan", False: "refused plan", None: "plan"}[turn.approved]
    elif turn.context:
        hit.detail, hit.context = _DETAILS.get(turn.kind or "", "about"), line(turn.context, 300)
    elif turn.proposal and passages.is_answer(turn.proposal, text):
        hit.detail, hit.context = "answering", passages.answered(turn.proposal, text)
    elif turn.kind in ("summary", "refusal"):
        hit.detail = turn.kind
    return hit


def _done(call: CallRow) -> Found:
    hit = Hit("command", f"turn {call.turn_id}" if call.turn_id else None, "", call.at, None, None, call.turn_id)
    return Found(hit, activity.likeness(call), call=call)
