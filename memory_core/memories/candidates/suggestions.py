"""Suggests preferences from what the user told their agents. It only ever makes candidates."""

from collections.abc import Iterator
from datetime import date, datetime
from itertools import count
from typing import NamedTuple, Self

from ingest.records import key_of
from memory_core.core import Core
from memory_core.history import texts
from memory_core.index import vectors
from memory_core.memories import queries
from memory_core.memories.candidates import classifier, instructions, model
from memory_core.memories.candidates.gists import Gists
from memory_core.memories.candidates.instructions import ENOUGH, MOST_SESSIONS, Gist, strength
from memory_core.memories.candidates.model import Candidate, Evidence
from memory_core.memories.candidates.offers import MAX_EVIDENCE, Offer, offer, withdraw
from memory_core.memories.relevance import matches
from memory_core.memories.writes import CLEAR_COSINE
from memory_core.store.transaction import Tx, ints

SOURCE = "rule"

_PROGRESS = "classified up to"
"""Under a new name, a store starts over, and so loses what only an earlier method would suggest."""
_SLICE = 500
_PROMPTS = "FROM turns t JOIN sessions s ON s.id = session_id WHERE role = 'user' AND NOT undone"
_REMARKED = "t.id IN (SELECT turn_id FROM remarks WHERE subject = %(subject)s)"


class _Said(NamedTuple):
    turn: int
    session: int
    project: int | None
    at: datetime
    kind: str | None
    text: str
    score: float = 0

    def instructions(self) -> list[Self]:
        return [self._replace(text=text, score=score) for text, score in instructions.find(self.text, self.kind)]


def refresh(core: Core) -> None:
    """Look at the prompts, and the memories, that are new since the last look."""
    known = _Known()
    for number in count():
        with core.db.begin() as tx:
            if tx.fact(_PROGRESS) == _position(tx):
                return
            tx.lock("history", "memories")
            if number == 0:
                _drop_undone(tx)
            _Suggester(tx, core, known).advance()


def refresh_day(core: Core, day: date) -> None:
    """The same, but after a large ingest it looks at one day only, so that a review need not wait for the rest."""
    with core.db.begin() as tx:
        if tx.fact(_PROGRESS) == _position(tx):
            return
        tx.lock("history", "memories")
        _drop_undone(tx)
        (suggester := _Suggester(tx, core, _Known())).advance()
        starts, ends = core.calendar.bounds(day)
        after = int(str(tx.fact(_PROGRESS)).split()[0])
        suggester.look("at >= %(starts)s AND at < %(ends)s ORDER BY t.id", after, starts=starts, ends=ends)


def is_far_behind(tx: Tx) -> bool:
    """Whether `refresh` would take long, as after the first ingest of a large history."""
    return int(_position(tx).split()[0]) - int((tx.fact(_PROGRESS) or "0").split()[0]) > 4 * _SLICE


def _position(tx: Tx) -> str:
    return str(tx.value("SELECT concat_ws(' ', coalesce(max(id), 0), (SELECT max(id) FROM memories)) FROM turns"))


def _drop_undone(tx: Tx) -> None:
    """Withdraw what was said only in turns that have been undone, or found not to be the user's."""
    tx.run(
        """DELETE FROM candidates WHERE kind = 'preference' AND status = 'pending' AND source = %(source)s
           AND NOT EXISTS (SELECT FROM jsonb_array_elements(evidence) item WHERE (
               SELECT role = 'user' AND NOT undone FROM turns WHERE id = substring(item ->> 'ref' FROM '^turn ([0-9]+)$')::int))""",
        source=SOURCE,
    )


def _start_over(tx: Tx) -> None:
    """Withdraw the pending suggestions that are not enough by their wording. Those that repeats support come back."""
    tx.run("DELETE FROM remarks")
    for candidate in model.where(tx, "kind = 'preference' AND status = 'pending' AND source = %(by)s", by=SOURCE):
        is_enough = any(found.standing for found in instructions.find(candidate.description))
        if not (is_enough and candidate.project_id):
            withdraw(tx, candidate)


class _Known:
    """The preference candidates, by gist. It outlasts a transaction, so it reads again each one that it finds."""

    def __init__(self) -> None:
        self._gists, self._last_id = Gists(), 0

    def repeated_by(self, tx: Tx, gist: Gist) -> Iterator[Candidate]:
        added = "SELECT id, description FROM candidates WHERE id > %(last)s AND kind = 'preference' ORDER BY id"
        for candidate_id, description in tx.tuples(added, last=self._last_id):
            self._gists.add(candidate_id, Gist.of(description))
            self._last_id = candidate_id
        for candidate_id in self._gists.repeated_by(gist):
            yield from model.where(tx, "c.id = %(id)s", id=candidate_id)


class _Suggester:
    def __init__(self, tx: Tx, core: Core, known: _Known) -> None:
        self.tx, self.core, self.known = tx, core, known
        self._sessions: dict[int, set[int]] = {}
        self._weighed: set[tuple[Gist, int | None]] = set()

    def advance(self) -> None:
        if self.tx.fact(_PROGRESS) is None:
            _start_over(self.tx)
        turn, *memory = map(int, (self.tx.fact(_PROGRESS) or "0").split())
        self._drop_remembered(memory[0] if memory else 0)
        looked_at = self.look(f"true ORDER BY t.id LIMIT {_SLICE}", turn)
        position = _position(self.tx).split()
        self.tx.set_fact(
            _PROGRESS, " ".join([str(looked_at[-1]), *position[1:]] if len(looked_at) == _SLICE else position)
        )

    def look(self, condition: str, after: int, **params: object) -> list[int]:
        """Returns the ids of the prompts."""
        turns = []
        for said in self._prompts(f"t.id > %(after)s AND {condition}", after=after, **params):
            turns.append(said.turn)
            for found in said.instructions():
                self._consider(found)
        return turns

    def _prompts(self, condition: str, **params: object) -> Iterator[_Said]:
        query = f"SELECT t.id, session_id, project_id, at, kind, {texts.UNLESS_LONG} {_PROMPTS} AND {condition}"
        for turn, session, project, at, kind, text in self.tx.tuples(query, **params):
            yield _Said(turn, session, project, at, kind, texts.whole(self.tx, turn, text))

    def _drop_remembered(self, last_memory: int) -> None:
        """Withdraw what a new memory now says."""
        for memory in queries.where(self.tx, "m.id > %(id)s AND valid_at IS NULL", id=last_memory):
            for candidate in self.known.repeated_by(self.tx, Gist.of(memory.content)):
                if candidate.source == SOURCE and memory.project_id in (None, candidate.project_id):
                    withdraw(self.tx, candidate)

    def _consider(self, said: _Said) -> None:
        gist = Gist.of(said.text)
        here = [other for other in self.known.repeated_by(self.tx, gist) if other.project_id == said.project]
        if here:  # `offer` knows whether a decided one is due again.
            self._offer(here[-1].description, [said], here[-1].memory_id)
        else:
            self._suggest(self._times(said, gist), gist)

    def _times(self, said: _Said, gist: Gist) -> list[_Said]:
        """The latest times that this was said in the project, once they are enough."""
        subject = key_of(repr((said.project, gist.wanted or ("not", gist.unwanted))))
        self.tx.run(
            "INSERT INTO remarks (subject, turn_id) VALUES (%(subject)s, %(turn)s) ON CONFLICT DO NOTHING",
            subject=subject,
            turn=said.turn,
        )
        if subject not in self._sessions:
            query = f"SELECT DISTINCT session_id {_PROMPTS} AND {_REMARKED} LIMIT {MOST_SESSIONS}"
            self._sessions[subject] = set(self.tx.values(query, subject=subject))
        self._sessions[subject].add(said.session)
        # What was weighed and made no candidate is in a memory already, or was forgotten.
        if strength(said.score, len(self._sessions[subject])) < ENOUGH or (gist, said.project) in self._weighed:
            return []
        self._weighed.add((gist, said.project))
        earlier = [
            found
            for prompt in self._prompts(f"{_REMARKED} ORDER BY at DESC LIMIT {MAX_EVIDENCE}", subject=subject)
            for found in prompt.instructions()
            if found != said and found.project == said.project and gist.repeats(Gist.of(found.text))
        ]
        return [*reversed(earlier), said]

    def _suggest(self, times: list[_Said], gist: Gist) -> None:
        if not times:
            return
        text, selection = (
            max(times, key=lambda said: said.score).text,
            queries.Selection("operational", one_project=True, project_id=times[-1].project),
        )
        has_memories = self.tx.value("SELECT EXISTS (TABLE memories)")
        nearby = (
            matches(self.tx, self.core, text, vectors.embed(self.core.embedder, text, english=True), selection)[:10]
            if has_memories
            else []
        )
        if any(gist.repeats(Gist.of(match.memory.content)) for match in nearby):
            return
        rivals = (
            m
            for m in nearby
            if m.fit.cosine >= CLEAR_COSINE or (m.fit.words > 0.2 and gist.clashes_with(Gist.of(m.memory.content)))
        )
        self._offer(text, times, next((match.memory.id for match in rivals), None))

    def _offer(self, description: str, times: list[_Said], rival: int | None) -> None:
        evidence = [Evidence(self.core.calendar.day(said.at), said.text, f"turn {said.turn}") for said in times]
        new = Offer(kind="preference", description=description, source=SOURCE, evidence=evidence, memory_id=rival)
        new.project_id = times[-1].project
        candidate = offer(self.tx, self.core, new)
        if candidate and candidate.status == "pending":
            self._rank(candidate)

    def _rank(self, candidate: Candidate) -> None:
        """By strength. That is far below any rank by date, so what an agent or the user put forward comes first."""
        query = "SELECT count(DISTINCT session_id) FROM turns WHERE id = ANY(%(turns)s::int[])"
        sessions = self.tx.value(query, turns=ints(candidate.turns))
        rank = strength(classifier.score(candidate.description, classifier.Setting()), sessions)
        self.tx.run("UPDATE candidates SET rank = %(rank)s WHERE id = %(id)s", rank=rank, id=candidate.id)
