"""Answers a question from memory: relevance, weighed by how far each memory has faded."""

import math
import re
from datetime import timedelta
from typing import Literal

from msgspec import Struct

from memory_core.base import deadlines
from memory_core.base.text import MAX_QUERY, statement
from memory_core.core import Core
from memory_core.index import postings, upkeep, vectors
from memory_core.index.analysis import query_terms
from memory_core.index.documents import MEMORY_RANK, Kind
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
_RELEVANT, _PLAUSIBLE = 0.298, 0.16
_CROWD = 200
# Not a short acronym, which is mostly a kind of thing: "which ORM?" asks for a name.
_NAME = re.compile(r"\b(?![A-Z]{2,3}s?\b)[A-Za-z]+[A-Z][A-Za-z]*")
_CAPITALISED = re.compile(r"(?<= )[A-Z][a-z]+\b")
_PERSONAL = re.compile(
    r"\b(?:i|me|my|we|us|our|user|should|prefer\w*|я|мне|мо[йяиё]|мы|наш\w*)\b|我|用户", re.IGNORECASE
)
_PLAINLY_ALIKE, _MOST_WORDS = 0.55, 0.7
_TWIN_DEPTH, _CORRECTED_DEPTH = 10, 3
_MARGIN, _WIDE_MARGIN, _NARROW_MARGIN = 0.26, 0.4, 0.17
"""By how much an older twin may fit better and still come second. See `_fit_alike`."""


class Hit(Struct):
    memory: Memory
    relevance: float
    strength: float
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
    with core.db.begin() as tx:
        selection = select(tx, core, filters)
    question = statement(question, "query", MAX_QUERY)
    meaning = vectors.embed(core.embedder, question, query=True, english=True)
    # Embed any memories that were stored before the model was downloaded.
    deadlines.before_reading(lambda: upkeep.embed_some(core.embedder, at_least=MEMORY_RANK, batch=200))
    at = selection.as_of or core.now()
    with core.db.begin() as tx:
        found = {match.memory.id: match for match in matches(tx, core, question, meaning, selection, limit)}
        relevant = _relevant(list(found.values()), _bar(tx, question, meaning))
        if selection.as_of:
            queries.rewind(tx, [match.memory for match in found.values()], selection.as_of)
        hits = [Hit(match.memory, match.relevance, match.memory.strength(core.config, at)) for match in found.values()]
        hits.sort(key=lambda hit: (hit.memory.id in relevant, hit.score, twins.age(hit.memory)), reverse=True)
        front = hits[:_TWIN_DEPTH] if relevant else []
        # A correction may not mention the subject at all, as in "we moved from Jest to Vitest".
        for memory in turning_down(tx, [hit.memory for hit in front[:_CORRECTED_DEPTH]], selection):
            match = found.setdefault(memory.id, Match(memory, None, 0, False))
            hit = Hit(match.memory, match.relevance, match.memory.strength(core.config, at))
            if hit not in front:
                front.append(hit)
        pairs = twins.among(tx, [hit.memory for hit in front])
    placed = {hit.memory.id for hit in front}
    hits = _newer_first(front, pairs, found, question) + [hit for hit in hits if hit.memory.id not in placed]
    relevant |= {hit.newer for hit in hits if hit.newer and hit.memory.id in relevant}
    return Recall([hit for hit in hits if hit.memory.id in relevant][:limit], meaning is None)


def _bar(tx: Tx, question: str, meaning: Meaning | None) -> float:
    """How well a memory must fit.

    Less for a question about the user or their rules, and among few memories, of which one is less likely to fit by chance.
    More for a question that names something unknown.
    """
    names = _NAME.findall(question)
    # German gives every noun a capital, and so does a title.
    if meaning and meaning.english is not None and not question.istitle():
        names += _CAPITALISED.findall(question)
    names = [term for name in names for term in query_terms(name)[:1]]
    unknown = bool(names) and not all(map(len, postings.fetch(tx, Kind.MEMORY, names)))
    few = math.log(_CROWD / max(tx.value(f"SELECT count(*) FROM (TABLE memories LIMIT {_CROWD}) m"), 1))
    bar = _RELEVANT + 0.1 if unknown else _RELEVANT
    return bar - max(0.04 if _PERSONAL.search(question) else 0, 0.028 * few)


def _relevant(found: list[Match], bar: float) -> set[int]:
    """None, unless one memory clearly fits; then also those that fit less surely."""

    def fits(match: Match, least: float) -> bool:
        if match.nearness is None:
            return match.words > 0
        # Contrast alone overrates a memory that is merely unlike the rest, and one shared word may be chance.
        evidence = min(match.meaning, match.nearness.plain)
        if match.words > 0.5 or match.named:
            evidence += match.relevance - match.meaning
        return evidence >= least or match.cosine >= _PLAINLY_ALIKE or match.words >= _MOST_WORDS

    if not any(fits(match, bar) for match in found):
        return set()
    return {match.memory.id for match in found if fits(match, max(_PLAUSIBLE, found[0].relevance * 0.3))}


def _fit_alike(new: Match, old: Match, asked: set[str]) -> bool:
    """Whether the question is no more about the older twin than about the newer."""
    in_new, in_old = (set(query_terms(match.memory.content)) for match in (new, old))
    lead = old.meaning - new.meaning
    if old.named > new.named or lead < -_MARGIN:
        return False
    if tells_of_a_change(new.memory):  # "Standup moved to 9:30" leaves out much that the question has.
        return lead <= _WIDE_MARGIN
    if len(asked & in_old) <= len(asked & in_new):
        return lead <= min(_MARGIN, old.meaning / 3)
    # The older alone has a word that was asked for. If they fill one pattern in two ways, that word is the point.
    one_pattern = len(in_old & in_new) >= 0.4 * len(in_old | in_new) and len(in_new - in_old) >= 2
    return old.relevance - new.relevance <= _NARROW_MARGIN and not one_pattern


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
