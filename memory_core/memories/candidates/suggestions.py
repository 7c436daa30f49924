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
from memory_core.memories.candidates import classifier, cues, instructions, model, written
from memory_core.memories.candidates.classifier import MOST_SESSIONS, Setting
from memory_core.memories.candidates.gists import Gists
from memory_core.memories.candidates.instructions import ENOUGH, Gist
from memory_core.memories.candidates.model import Candidate, Evidence
from memory_core.memories.candidates.offers import MAX_EVIDENCE, Offer, offer, withdraw
from memory_core.memories.relevance import matches
from memory_core.memories.writes import CLEAR_COSINE
from memory_core.store.transaction import Tx, ints

SOURCE = "rule"

_PROGRESS = "weighed up to"
"""Under a new name, a store starts over, and so loses what only an earlier method would suggest."""
_SLICE = 500
_PROMPTS = "FROM turns t JOIN sessions s ON s.id = session_id WHERE role = 'user' AND NOT undone"
_REMARKED = "t.id IN (SELECT turn_id FROM remarks WHERE subject = %(subject)s)"


class _Position(NamedTuple):
    """The highest ids."""

    turn: int = 0
    memory: int = 0
    call: int = 0


class _Said(NamedTuple):
    turn: int
    session: int
    project: int | None
    at: datetime
    setting: Setting
    text: str
    score: float = 0

    def instructions(self) -> list[Self]:
        """Each belongs to the prompt's project, unless its own words widen it."""
        return [
            self._replace(text=text, score=score, project=None if cues.EVERYWHERE.search(text) else self.project)
            for text, score in instructions.find(self.text, self.setting)
        ]


def refresh(core: Core) -> None:
    """Look at the prompts, and the memories, that are new since the last look."""
    known = _Known()
    for number in count():
        with core.db.begin() as tx:
            if _progress(tx) == _position(tx):
                return
            tx.lock("history", "memories")
            if number == 0:
                _drop_undone(tx)
            _Suggester(tx, core, known).advance()


def refresh_day(core: Core, day: date) -> None:
    """The same, but after a large ingest it looks at one day only, so that a review need not wait for the rest."""
    with core.db.begin() as tx:
        if _progress(tx) == _position(tx):
            return
        tx.lock("history", "memories")
        _drop_undone(tx)
        (suggester := _Suggester(tx, core, _Known())).advance()
        starts, ends = core.calendar.bounds(day)
        later = "t.id > %(after)s AND at >= %(starts)s AND at < %(ends)s ORDER BY t.id"
        suggester.look(later, after=_progress(tx).turn, starts=starts, ends=ends)


def look_again(tx: Tx) -> None:
    """Have the next `refresh` go through all prompts, as when a newer reader has corrected them."""
    tx.lock("history", "memories")
    if tx.fact(_PROGRESS):
        _set_progress(tx, _Position())


def is_far_behind(tx: Tx) -> bool:
    """Whether `refresh` would take long, as after the first ingest of a large history."""
    return _position(tx).turn - _progress(tx).turn > 4 * _SLICE


def _position(tx: Tx) -> _Position:
    highest = (f"(SELECT coalesce(max(id), 0) FROM {table})" for table in ("turns", "memories", "calls"))
    return _Position(*tx.tuples(f"SELECT {', '.join(highest)}")[0])


def _progress(tx: Tx) -> _Position:
    return _Position(*map(int, (tx.fact(_PROGRESS) or "").split()))


def _set_progress(tx: Tx, position: _Position) -> None:
    tx.set_fact(_PROGRESS, " ".join(map(str, position)))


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
        self._written: dict[int, set[int]] = {}
        self._weighed: set[tuple[Gist, int | None]] = set()

    def advance(self) -> None:
        if self.tx.fact(_PROGRESS) is None:
            _start_over(self.tx)
        done, position = _progress(self.tx), _position(self.tx)
        self._drop_remembered(done.memory)
        # A prompt is often read before the agent has answered it.
        if done.turn and (since_written := written.prompts(self.tx, "c.id > %(call)s", call=done.call)):
            self.look("t.id = ANY(%(ids)s::int[]) AND t.id <= %(seen)s", ids=ints(since_written), seen=done.turn)
        looked_at = self.look(f"t.id > %(after)s ORDER BY t.id LIMIT {_SLICE}", after=done.turn)
        if len(looked_at) == _SLICE:
            position = position._replace(turn=looked_at[-1])
        _set_progress(self.tx, position)

    def look(self, condition: str, **params: object) -> list[int]:
        """Returns the ids of the prompts."""
        turns = []
        for said in self._prompts(condition, **params):
            turns.append(said.turn)
            for found in said.instructions():
                self._consider(found)
        return turns

    def _prompts(self, condition: str, **params: object) -> Iterator[_Said]:
        query = f"SELECT t.id, session_id, project_id, at, kind, {texts.UNLESS_LONG} {_PROMPTS} AND {condition}"
        for turn, session, project, at, kind, text in self.tx.tuples(query, **params):
            yield _Said(
                turn, session, project, at, self._setting(turn, session, kind), texts.whole(self.tx, turn, text)
            )

    def _setting(self, turn: int, session: int, kind: str | None) -> Setting:
        if session not in self._written:
            self._written[session] = written.prompts(self.tx, "c.session_id = %(id)s", id=session)
        return Setting(kind, turn in self._written[session])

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
        score = classifier.fitted().repeated(said.score, len(self._sessions[subject]))
        if score < ENOUGH or (gist, said.project) in self._weighed:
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
        """By score. That is far below any rank by date, so what an agent or the user put forward comes first."""
        query = "SELECT id, session_id, kind FROM turns WHERE id = ANY(%(turns)s::int[])"
        rows, scorer = self.tx.tuples(query, turns=ints(candidate.turns)), classifier.fitted()
        read, sessions = scorer.read(candidate.description), len({session for _, session, _ in rows})
        rank = max(scorer.weigh(classifier.signals(read, read, self._setting(*row), sessions)) for row in rows)
        self.tx.run("UPDATE candidates SET rank = %(rank)s WHERE id = %(id)s", rank=rank, id=candidate.id)
