"""Answers a question from memory.

Memories rank by their relevance, weighed by how far each has faded. A newer twin that fits about as well, or that turns
a memory down, goes in front of it. Those under one bar of relevance are still listed, marked as merely near.
"""

from datetime import timedelta
from typing import Literal

from msgspec import Struct

from memory_core.base import deadlines
from memory_core.base.text import MAX_QUERY, statement
from memory_core.core import Core
from memory_core.index import upkeep, vectors
from memory_core.index.analysis import query_terms
from memory_core.index.documents import MEMORY_RANK
from memory_core.index.hybrid import Fit
from memory_core.index.vectors import Meaning
from memory_core.memories import queries, twins
from memory_core.memories.corrections import tells_of_a_change, turns_down
from memory_core.memories.model import Memory, NamespaceFilter
from memory_core.memories.queries import Selection
from memory_core.memories.relevance import Match, matches, turning_down
from memory_core.projects import reach
from memory_core.store.transaction import Tx

Window = Literal["7d", "30d", "90d", "1y", "all"]
_WINDOW_DAYS = {"7d": 7, "30d": 30, "90d": 90, "1y": 365}
_RELEVANT = 0.32
_NEAREST = 5
"""Memories that are merely near fill an answer up to this many lines."""
_TWIN_DEPTH, _CORRECTED_DEPTH = 10, 3
_MARGIN, _WIDE_MARGIN, _NARROW_MARGIN = 0.26, 0.4, 0.17
"""By how much an older twin may fit better and still come second. See `_fit_alike`."""


class Hit(Struct):
    memory: Memory
    relevance: float
    strength: float
    relevant: bool
    """It clearly fits, or corrects one that does. Otherwise it is only among the nearest."""
    newer: int | None = None
    """A twin that holds where the two disagree: a newer one, or the project's own."""

    @property
    def score(self) -> float:
        return self.relevance * self.strength


class Recall(Struct):
    hits: list[Hit]
    by_words_only: bool


class MemoryFilters(Struct, frozen=True):
    """Which memories a caller asks for, as it worded them."""

    namespace: NamespaceFilter = "all"
    project: str | None = None
    folder: str | None = None
    closed: bool = False
    as_of: str | None = None
    window: Window = "all"


def select(tx: Tx, core: Core, filters: MemoryFilters) -> Selection:
    reached = reach.for_reading(tx, core, filters.project, filters.folder)
    until = core.calendar.bounds(core.calendar.parse(filters.as_of))[1] if filters.as_of else None
    since = (until or core.now()) - timedelta(days=_WINDOW_DAYS[filters.window]) if filters.window != "all" else None
    return Selection(filters.namespace, not reached.everywhere, reached.project_id, filters.closed, since, until)


def recall(core: Core, question: str, filters: MemoryFilters, limit: int = 5) -> Recall:
    question = statement(question, "query", MAX_QUERY)
    meaning = vectors.embed(core.embedder, question, query=True, english=True)
    with core.db.begin() as tx:
        selection = select(tx, core, filters)
        if meaning is None or not upkeep.is_behind(tx, core.embedder, MEMORY_RANK):
            return _answer(tx, core, question, meaning, selection, limit)
    # Some memories were stored before the model was downloaded.
    deadlines.before_reading(lambda: upkeep.embed_some(core.embedder, at_least=MEMORY_RANK, batch=200))
    with core.db.begin() as tx:
        return _answer(tx, core, question, meaning, selection, limit)


def _answer(tx: Tx, core: Core, question: str, meaning: Meaning | None, selection: Selection, limit: int) -> Recall:
    found = {m.memory.id: m for m in matches(tx, core, question, meaning, selection, max(limit, _TWIN_DEPTH))}
    if selection.as_of:
        queries.rewind(tx, [match.memory for match in found.values()], selection.as_of)
    at = selection.as_of or core.now()

    def as_hit(match: Match) -> Hit:
        relevance = max(match.fit.relevance, 0)
        return Hit(match.memory, relevance, match.memory.strength(core.config, at), relevance >= _RELEVANT)

    hits = [as_hit(match) for match in found.values()]
    hits.sort(key=lambda hit: (hit.relevant, hit.score, twins.age(hit.memory)), reverse=True)
    front = {hit.memory.id: hit for hit in hits[:_TWIN_DEPTH]}
    # A correction may not mention the subject at all, as in "we moved from Jest to Vitest".
    for memory in turning_down(tx, [hit.memory for hit in hits[:_CORRECTED_DEPTH]], selection):
        front.setdefault(memory.id, as_hit(found.setdefault(memory.id, Match(memory, Fit()))))
    pairs = twins.among(tx, [hit.memory for hit in front.values()])
    hits = _newer_first(list(front.values()), pairs, found, question) + [h for h in hits if h.memory.id not in front]
    for hit in reversed(hits):
        if hit.relevant and hit.newer:
            front[hit.newer].relevant = True
    return Recall(_worth_listing(hits)[:limit], meaning is None)


def _worth_listing(hits: list[Hit]) -> list[Hit]:
    """All that are relevant, then the nearest others, unless they are far behind those."""
    relevant = [hit for hit in hits if hit.relevant]
    least = max((hit.relevance for hit in relevant), default=0) / 3
    near = [hit for hit in hits if not hit.relevant and hit.relevance >= least]
    return relevant + near[: max(_NEAREST - len(relevant), 0)]


def _fit_alike(new: Match, old: Match, asked: set[str]) -> bool:
    """Whether the question is no more about the older twin than about the newer."""
    in_new, in_old = (set(query_terms(match.memory.content)) for match in (new, old))
    lead = old.fit.meaning - new.fit.meaning
    if old.fit.named > new.fit.named or lead < -_MARGIN:
        return False
    if tells_of_a_change(new.memory):  # "Standup moved to 9:30" leaves out much that the question has.
        return lead <= _WIDE_MARGIN
    if len(asked & in_old) <= len(asked & in_new):
        return lead <= min(_MARGIN, old.fit.meaning / 3)
    # The older alone has a word that was asked for. If they fill one pattern in two ways, that word is the point.
    one_pattern = len(in_old & in_new) >= 0.4 * len(in_old | in_new) and len(in_new - in_old) >= 2
    return old.fit.relevance - new.fit.relevance <= _NARROW_MARGIN and not one_pattern


def _newer_first(hits: list[Hit], pairs: set[tuple[int, int]], found: dict[int, Match], question: str) -> list[Hit]:
    """Move each memory's newer twin in front of it, unless the question is clearly about the older.

    Of many twins only the one that fits best moves, and any that turn it down: a family of look-alikes would fill the answer.
    """
    asked = set(query_terms(question))

    def overrides(newer: Memory, older: Memory) -> bool:
        return (older.id, newer.id) in pairs and (
            turns_down(newer, older) or _fit_alike(found[newer.id], found[older.id], asked)
        )

    ordered, overtaken = list[Hit](), set[int]()
    for hit in hits:
        overridden = {
            place: older.id
            for place, older in enumerate(other.memory for other in ordered)
            if overrides(hit.memory, older) and (older.id not in overtaken or turns_down(hit.memory, older))
        }
        overtaken.update(overridden.values())
        ordered.insert(min(overridden, default=len(ordered)), hit)
    for place, hit in enumerate(ordered):
        hit.newer = next((other.memory.id for other in ordered[:place] if overrides(other.memory, hit.memory)), None)
    return ordered
