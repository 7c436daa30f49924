"""Reads memories."""

from collections.abc import Collection
from datetime import datetime

from msgspec import Struct, structs

from memory_core.base.errors import NotFound
from memory_core.memories.model import Event, Memory, NamespaceFilter
from memory_core.store.transaction import Tx, ints

_SELECT = """SELECT m.id, namespace, category, content, project_id, p.name, source, source_turn, consent, created_at,
                    affirmed_at, valid_at, closed_as, superseded_by
             FROM memories m LEFT JOIN projects p ON p.id = project_id"""

_CLOSED_THEN = """SELECT memory_id FROM (
        SELECT DISTINCT ON (memory_id) memory_id, action FROM memory_events
        WHERE at < %(as_of)s::timestamptz AND action <> 'reaffirmed' ORDER BY memory_id, at DESC, id DESC) last_steps
    WHERE action <> 'reopened'"""
"""A memory that was reopened later has no `valid_at` to show for the time between."""
_HELD = f"""(valid_at IS NULL OR valid_at >= %(as_of)s::timestamptz)
    AND (%(as_of)s::timestamptz IS NULL OR m.id NOT IN ({_CLOSED_THEN}))"""
_EXCEPTED = f"""SELECT general FROM exceptions JOIN memories m ON m.id = own
    WHERE project_id = %(project_id)s::int AND {_HELD}
    AND (%(as_of)s::timestamptz IS NULL OR starts_at < %(as_of)s) AND (ends_at IS NULL OR ends_at >= %(as_of)s::timestamptz)"""

MATCHING = f"""(%(namespace)s = 'all' OR namespace = %(namespace)s)
    AND (NOT %(one_project)s OR project_id IS NULL OR project_id = %(project_id)s::int)
    AND (%(since)s::timestamptz IS NULL OR affirmed_at >= %(since)s)
    AND (%(as_of)s::timestamptz IS NULL OR created_at < %(as_of)s)
    AND (%(closed)s OR {_HELD} AND (NOT %(one_project)s OR m.id NOT IN ({_EXCEPTED})))"""


class Selection(Struct, frozen=True):
    """Which memories a read may see. User-wide ones belong to every project that has no exception to them."""

    namespace: NamespaceFilter = "all"
    one_project: bool = False
    project_id: int | None = None
    closed: bool = False
    since: datetime | None = None
    as_of: datetime | None = None

    @property
    def params(self) -> dict[str, object]:
        return structs.asdict(self)


class Record(Struct):
    memory: Memory
    replaced: list[Memory]
    successor: Memory | None
    events: list[Event]
    exceptions: list[Memory]
    """The projects' own memories that hold there in its place."""
    exception_to: list[Memory]


def where(tx: Tx, condition: str, **params: object) -> list[Memory]:
    return [Memory(*row) for row in tx.tuples(f"{_SELECT} WHERE {condition}", **params)]


def selected(tx: Tx, wanted: Collection[int], selection: Selection) -> list[Memory]:
    """Those of the wanted ids that are in the selection, in the order given."""
    query = f"{_SELECT} WHERE m.id = ANY(%(ids)s::int[]) AND {MATCHING}"
    found = {row[0]: Memory(*row) for row in tx.prepared(query, ids=ints(wanted), **selection.params)}
    return [found[memory_id] for memory_id in wanted if memory_id in found]


def ids(tx: Tx, selection: Selection) -> list[int]:
    [(found,)] = tx.tuples(f"SELECT array_agg(id) FROM memories m WHERE {MATCHING}", **selection.params)
    return found or []


def get(tx: Tx, memory_id: int) -> Memory:
    for row in tx.prepared(f"{_SELECT} WHERE m.id = %(id)s", id=memory_id):
        return Memory(*row)
    raise NotFound(
        f"There is no memory {memory_id}.",
        for_callers="review_long_term_memory, or `memcore memory list`, gives the ids.",
    )


def rewind(tx: Tx, memories: list[Memory], until: datetime) -> None:
    """Give each memory the last affirmation that it had by then."""
    rows = tx.tuples(
        """SELECT memory_id, max(at) FROM memory_events WHERE memory_id = ANY(%(ids)s::int[]) AND at < %(until)s
           AND action = 'reaffirmed' GROUP BY memory_id""",
        ids=[memory.id for memory in memories],
        until=until,
    )
    earlier = dict(rows)
    for memory in memories:
        if memory.affirmed_at >= until:
            memory.affirmed_at = earlier.get(memory.id, memory.created_at)


def last_version(tx: Tx, memory: Memory) -> Memory:
    while memory.superseded_by:
        memory = get(tx, memory.superseded_by)
    return memory


def newest(tx: Tx, selection: Selection, limit: int, offset: int = 0) -> list[Memory]:
    order = "ORDER BY affirmed_at DESC, m.id DESC LIMIT %(limit)s OFFSET %(offset)s"
    return where(tx, f"{MATCHING} {order}", limit=limit, offset=offset, **selection.params)


def learned_last(tx: Tx, selection: Selection, limit: int, offset: int) -> list[Memory]:
    order = "ORDER BY created_at DESC, m.id DESC LIMIT %(limit)s OFFSET %(offset)s"
    return where(tx, f"{MATCHING} {order}", limit=limit, offset=offset, **selection.params)


def replaced_by(tx: Tx, memories: list[Memory]) -> list[Memory]:
    return where(tx, "superseded_by = ANY(%(ids)s::int[])", ids=[memory.id for memory in memories])


def total(tx: Tx, selection: Selection) -> int:
    return int(tx.value(f"SELECT count(*) FROM memories m WHERE {MATCHING}", **selection.params))


def learned_between(tx: Tx, starts: datetime, ends: datetime) -> list[Memory]:
    """What was learned in that time and still held at its end."""
    condition = f"created_at >= %(starts)s AND created_at < %(as_of)s AND {_HELD}"
    return where(tx, condition + " ORDER BY created_at DESC LIMIT 200", starts=starts, as_of=ends)


def record(tx: Tx, memory_id: int) -> Record:
    memory = get(tx, memory_id)
    replaced = where(
        tx,
        """m.id IN (WITH RECURSIVE earlier AS (
                        SELECT id FROM memories WHERE superseded_by = %(id)s
                        UNION SELECT o.id FROM memories o JOIN earlier e ON o.superseded_by = e.id)
                    TABLE earlier) ORDER BY valid_at DESC""",
        id=memory_id,
    )
    events = tx.tuples(
        "SELECT at, action, consent, wording FROM memory_events WHERE memory_id = %(id)s ORDER BY id", id=memory_id
    )
    successor = get(tx, memory.superseded_by) if memory.superseded_by else None
    paired = "valid_at IS NULL AND m.id IN (SELECT {} FROM exceptions WHERE {} = %(id)s AND ends_at IS NULL)"
    exceptions = where(tx, paired.format("own", "general"), id=memory_id)
    exception_to = where(tx, paired.format("general", "own"), id=memory_id)
    return Record(memory, replaced, successor, [Event(*event) for event in events], exceptions, exception_to)
