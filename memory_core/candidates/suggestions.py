"""Suggests preferences from what the user told their agents. It only ever makes candidates."""

from datetime import date, datetime
from typing import NamedTuple

from ingest.records import key_of
from memory_core.candidates import instructions, model
from memory_core.candidates.instructions import Gist
from memory_core.candidates.model import Evidence
from memory_core.candidates.offers import Offer, offer, withdraw
from memory_core.core import Core
from memory_core.index import vectors
from memory_core.memories import queries
from memory_core.memories.relevance import matches
from memory_core.memories.writes import CLEAR_COSINE
from memory_core.store.transaction import Tx, ints

SOURCE = "rule"
REPEATED_IN_SESSIONS = 3

_PROGRESS = "suggested up to"
_SLICE = 500
_PROMPTS = """SELECT t.id, session_id, project_id, at, text FROM turns t JOIN sessions s ON s.id = session_id
              WHERE role = 'user' AND NOT undone"""


class _Said(NamedTuple):
    turn: int
    session: int
    project: int | None
    at: datetime
    text: str


def refresh(core: Core) -> None:
    """Look at the prompts, and the memories, that are new since the last look."""
    while True:
        with core.db.begin() as tx:
            if tx.fact(_PROGRESS) == _position(tx):
                return
            tx.lock("history", "memories")
            _Suggester(tx, core).advance()


def refresh_day(core: Core, day: date) -> None:
    """The same, but after a large ingest it looks at one day only, so that a review need not wait for the rest."""
    with core.db.begin() as tx:
        if tx.fact(_PROGRESS) == _position(tx):
            return
        tx.lock("history", "memories")
        (suggester := _Suggester(tx, core)).advance()
        starts, ends = core.calendar.bounds(day)
        after = int(str(tx.fact(_PROGRESS)).split()[0])
        suggester.look("at >= %(starts)s AND at < %(ends)s ORDER BY t.id", after, starts=starts, ends=ends)


def is_far_behind(tx: Tx) -> bool:
    """Whether `refresh` would take long, as after the first ingest of a large history."""
    return int(_position(tx).split()[0]) - int((tx.fact(_PROGRESS) or "0").split()[0]) > 4 * _SLICE


def _position(tx: Tx) -> str:
    return str(tx.value("SELECT concat_ws(' ', coalesce(max(id), 0), (SELECT max(id) FROM memories)) FROM turns"))


class _Suggester:
    def __init__(self, tx: Tx, core: Core) -> None:
        self.tx, self.core = tx, core
        self.known = {c.id: (c, Gist.of(c.description)) for c in model.where(tx, "kind = 'preference'")}

    def advance(self) -> None:
        turn, *memory = map(int, (self.tx.fact(_PROGRESS) or "0").split())
        self._drop_unfounded(memory[0] if memory else 0)
        prompts = self.look(f"true ORDER BY t.id LIMIT {_SLICE}", turn)
        position = _position(self.tx).split()
        self.tx.set_fact(
            _PROGRESS, " ".join([str(prompts[-1].turn), *position[1:]] if len(prompts) == _SLICE else position)
        )

    def look(self, condition: str, after: int, **params: object) -> list[_Said]:
        rows = self.tx.tuples(f"{_PROMPTS} AND t.id > %(after)s AND {condition}", after=after, **params)
        for said in (prompts := [_Said(*row) for row in rows]):
            for found in instructions.find(said.text):
                self._consider(said._replace(text=found.text), standing=found.standing)
        return prompts

    def _drop_unfounded(self, last_memory: int) -> None:
        """Withdraw what a new memory now says, and what was said only in turns that have been undone."""
        waiting = [(c, gist) for c, gist in self.known.values() if c.status == "pending" and c.source == SOURCE]
        if not waiting:
            return
        held = [
            (m, Gist.of(m.content))
            for m in queries.where(self.tx, "m.id > %(id)s AND valid_at IS NULL", id=last_memory)
        ]
        cited = ints(turn for candidate, _ in waiting for turn in candidate.turns)
        live = set(self.tx.values("SELECT id FROM turns WHERE id = ANY(%(ids)s::int[]) AND NOT undone", ids=cited))
        for candidate, gist in waiting:
            if live.isdisjoint(candidate.turns) or any(
                m.project_id in (None, candidate.project_id) and gist.repeats(g) for m, g in held
            ):
                withdraw(self.tx, candidate)
                del self.known[candidate.id]

    def _consider(self, said: _Said, *, standing: bool) -> None:
        gist = Gist.of(said.text)
        earlier = next((candidate for candidate, other in self.known.values() if gist.repeats(other)), None)
        if earlier is None:
            self._suggest([said] if standing else self._repeats(said, gist), gist)
        elif earlier.status == "pending":
            self._offer(earlier.description, [said], earlier.memory_id)

    def _repeats(self, said: _Said, gist: Gist) -> list[_Said]:
        """Every time that this was said, once that is in enough sessions."""
        subject = key_of(repr(gist.wanted or ("not", gist.unwanted)))
        self.tx.run(
            "INSERT INTO remarks VALUES (%(subject)s, %(turn)s) ON CONFLICT DO NOTHING", subject=subject, turn=said.turn
        )
        rows = self.tx.tuples(
            f"{_PROMPTS} AND t.id IN (SELECT turn_id FROM remarks WHERE subject = %(subject)s) ORDER BY at",
            subject=subject,
        )
        if len({row[1] for row in rows}) < REPEATED_IN_SESSIONS:
            return []
        prompts = [_Said(*row) for row in rows]
        return [
            p._replace(text=f.text) for p in prompts for f in instructions.find(p.text) if gist.repeats(Gist.of(f.text))
        ]

    def _suggest(self, times: list[_Said], gist: Gist) -> None:
        if not times:
            return
        text, selection = (
            times[-1].text,
            queries.Selection("operational", one_project=True, project_id=times[-1].project),
        )
        has_memories = self.tx.value("SELECT EXISTS (TABLE memories)")
        nearby = (
            matches(self.tx, self.core, text, vectors.embed(self.core, text, english=True), selection)[:10]
            if has_memories
            else []
        )
        if any(gist.repeats(Gist.of(match.memory.content)) for match in nearby):
            return
        rivals = (
            m
            for m in nearby
            if m.cosine >= CLEAR_COSINE or (m.words > 0.2 and gist.clashes_with(Gist.of(m.memory.content)))
        )
        self._offer(text, times, next((match.memory.id for match in rivals), None))

    def _offer(self, description: str, times: list[_Said], rival: int | None) -> None:
        evidence = [Evidence(self.core.calendar.day(said.at), said.text, f"turn {said.turn}") for said in times]
        projects = {said.project for said in times}
        new = Offer(kind="preference", description=description, source=SOURCE, evidence=evidence, memory_id=rival)
        new.project_id = projects.pop() if len(projects) == 1 else None
        if candidate := offer(self.tx, self.core, new):
            self.known[candidate.id] = candidate, Gist.of(candidate.description)
