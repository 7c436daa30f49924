"""Lists memories and opens one."""

from msgspec import Struct

from memory_core.core import Core
from memory_core.memories import queries, scope, twins
from memory_core.memories.model import Memory, NamespaceFilter
from memory_core.memories.recall import MemoryFilters, select


class Timeline(Struct):
    memories: list[Memory]
    total: int
    replaced: list[Memory]
    pairs: list[twins.Pair]
    strengths: dict[int, float]
    exceptions: dict[int, list[Memory]]
    """For a user-wide memory, the projects' own that hold in its place."""
    project_names: list[str]


def listed(core: Core, filters: MemoryFilters, limit: int, offset: int = 0) -> tuple[list[Memory], int]:
    """A page of memories, the most recently affirmed first, and how many there are in all."""
    with core.db.begin() as tx:
        chosen = select(tx, core, filters)
        return queries.newest(tx, chosen, limit, offset), queries.total(tx, chosen)


def timeline(core: Core, namespace: NamespaceFilter, as_of: str | None, limit: int, offset: int) -> Timeline:
    """A page of memories, the most recently learned first: all of them, or those that held on a past day."""
    with core.db.begin() as tx:
        chosen = select(tx, core, MemoryFilters(namespace, closed=not as_of, as_of=as_of))
        memories = queries.learned_last(tx, chosen, limit, offset)
        pairs = [] if as_of or offset else twins.unsettled(tx, 3, among_newest=2_000)
        strengths = {memory.id: memory.strength(core.config, chosen.as_of or core.now()) for memory in memories}
        excepted = {general for general, _ in scope.exceptions(tx)} & set(strengths)
        exceptions = {general: queries.record(tx, general).exceptions for general in excepted}
        names = tx.values("SELECT name FROM projects WHERE listed ORDER BY name")
        replaced = queries.replaced_by(tx, memories)
        return Timeline(memories, queries.total(tx, chosen), replaced, pairs, strengths, exceptions, names)


def record(core: Core, memory_id: int) -> queries.Record:
    with core.db.begin() as tx:
        return queries.record(tx, memory_id)


def twin_pairs(core: Core, limit: int) -> list[twins.Pair]:
    with core.db.begin() as tx:
        return twins.unsettled(tx, limit)
