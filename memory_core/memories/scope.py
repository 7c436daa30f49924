"""Where a memory holds.

It holds in one project or in all. It can end another only if it holds wherever the other does. So a project's memory
that replaces a user-wide one becomes its exception: while it is open, the user-wide one is not told in that project.
"""

from datetime import datetime

from memory_core.memories.model import Memory
from memory_core.store.transaction import Tx


def can_except(own: Memory, general: Memory) -> bool:
    return own.project_id is not None and general.project_id is None


def make_exception(tx: Tx, own: Memory, general: Memory, now: datetime) -> None:
    if (general.id, own.id) not in exceptions(tx):
        _add(tx, general.id, own.id, now)


def end_exception(tx: Tx, one: Memory, other: Memory, now: datetime) -> None:
    tx.run(
        """UPDATE exceptions SET ends_at = %(now)s
           WHERE ends_at IS NULL AND (general, own) IN ((%(a)s, %(b)s), (%(b)s, %(a)s))""",
        a=one.id,
        b=other.id,
        now=now,
    )


def hand_on(tx: Tx, old: Memory, new: Memory, now: datetime) -> None:
    """What takes a memory's place takes its part in exceptions, if it is still on the same side of them."""
    standing = exceptions(tx)
    if new.project_id is None:
        inherited = {(new.id, own) for general, own in standing if general == old.id}
    else:
        inherited = {(general, new.id) for general, own in standing if own == old.id}
    for general, own in inherited - standing:
        _add(tx, general, own, now)


def exceptions(tx: Tx) -> set[tuple[int, int]]:
    """Each user-wide memory with its exception."""
    return set(tx.tuples("SELECT general, own FROM exceptions WHERE ends_at IS NULL"))


def _add(tx: Tx, general: int, own: int, now: datetime) -> None:
    tx.run(
        """INSERT INTO exceptions (general, own, starts_at) VALUES (%(general)s, %(own)s, %(now)s)
           ON CONFLICT (general, own, starts_at) DO UPDATE SET ends_at = NULL""",
        general=general,
        own=own,
        now=now,
    )
