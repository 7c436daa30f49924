"""Lists memories and opens one."""

from msgspec import Struct

from memory_core.core import Core
from memory_core.memories import queries, scope, twins
from memory_core.memories.model import Memory
from memory_core.memories.recall import MemoryFilters, recall, select

_MOST_FOUND = 200


class Timeline(Struct):
    memories: list[Memory]
    total: int
    replaced: list[Memory]
    pairs: list[twins.Pair]
    strengths: dict[int, float]
    exceptions: dict[int, list[Memory]]
    """For a user-wide memory, the projects' own that hold in its place."""
    near: set[int]
    """Those that are only among the nearest to the question."""


def listed(core: Core, filters: MemoryFilters, limit: int, offset: int = 0) -> tuple[list[Memory], int]:
    """A page of memories, the most recently affirmed first, and how many there are in all."""
    with core.db.begin() as tx:
        chosen = select(tx, core, filters)
        return queries.newest(tx, chosen, limit, offset), queries.total(tx, chosen)


def timeline(core: Core, filters: MemoryFilters, question: str | None, limit: int, offset: int) -> Timeline:
    """A page of memories, the most recently learned first or, with a `question`, the one that fits best."""
    hits = recall(core, question, filters, _MOST_FOUND).hits if question else []
    with core.db.begin() as tx:
        chosen = select(tx, core, filters)
        if question:
            memories, total = [hit.memory for hit in hits[offset : offset + limit]], len(hits)
        else:
            memories, total = queries.learned_last(tx, chosen, limit, offset), queries.total(tx, chosen)
        narrowed = filters.as_of or filters.project or question or offset
        pairs = [] if narrowed else twins.unsettled(tx, 3, among_newest=2_000)
        strengths = {memory.id: memory.strength(core.config, chosen.as_of or core.now()) for memory in memories}
        excepted = {general for general, _ in scope.exceptions(tx)} & set(strengths)
        exceptions = {general: queries.record(tx, general).exceptions for general in excepted}
        near = {hit.memory.id for hit in hits if not hit.relevant}
        return Timeline(memories, total, queries.replaced_by(tx, memories), pairs, strengths, exceptions, near)


def record(core: Core, memory_id: int) -> queries.Record:
    with core.db.begin() as tx:
        return queries.record(tx, memory_id)


def twin_pairs(core: Core, limit: int) -> list[twins.Pair]:
    with core.db.begin() as tx:
        return twins.unsettled(tx, limit)
