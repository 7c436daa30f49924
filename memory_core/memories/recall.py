"""Answers a question from memory: relevance, weighed by how far each memory has faded."""

from datetime import timedelta
from typing import Literal

from msgspec import Struct

from memory_core.core import Core
from memory_core.index import vectors
from memory_core.memories.model import Memory, Scope
from memory_core.memories.queries import Selection
from memory_core.memories.relevance import matches
from memory_core.projects import identity
from memory_core.store.transaction import Tx
from memory_core.text import MAX_QUERY, statement

Window = Literal["7d", "30d", "90d", "1y", "all"]
_WINDOW_DAYS = {"7d": 7, "30d": 30, "90d": 90, "1y": 365}


class Hit(Struct):
    memory: Memory
    relevance: float
    strength: float

    @property
    def score(self) -> float:
        return self.relevance * self.strength


class Recall(Struct):
    hits: list[Hit]
    by_words_only: bool


def select(
    tx: Tx,
    core: Core,
    *,
    namespace: Scope = "all",
    project: str | None = None,
    folder: str | None = None,
    closed: bool = False,
    window: Window = "all",
    as_of: str | None = None,
) -> Selection:
    scope = identity.scope(tx, core, project, folder)
    until = core.calendar.bounds(core.calendar.parse(as_of))[1] if as_of else None
    since = (until or core.now()) - timedelta(days=_WINDOW_DAYS[window]) if window != "all" else None
    return Selection(namespace, scope is not None, scope.id if scope else None, closed, since, until)


def recall(core: Core, question: str, selection: Selection, limit: int = 5) -> Recall:
    question = statement(question, "query", MAX_QUERY)
    vector = vectors.embed(core, question, query=True)
    at = selection.as_of or core.now()
    with core.db.begin() as tx:
        found = [m for m in matches(tx, core, question, vector, selection) if m.relevance > 0]
    hits = [Hit(match.memory, match.relevance, match.memory.strength(core.config, at)) for match in found]
    return Recall(sorted(hits, key=lambda hit: (-hit.score, -hit.memory.id))[:limit], vector is None)
