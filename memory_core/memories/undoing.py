"""Undoes the step that closed a memory, and nothing else. The time for which it was closed stays on record."""

from datetime import timedelta

from memory_core.base.errors import MemcoreError
from memory_core.core import Core
from memory_core.memories import queries, writes
from memory_core.memories.model import Consent, Memory
from memory_core.store.transaction import Tx

_ONE_STEP = timedelta(seconds=5)
"""The changes of one step are stamped one after another, within this time."""


def reopen(core: Core, memory_id: int, consent: Consent, *, keep_successor: bool = False) -> writes.Saved:
    """Undo an archive, a merge, an edit, a move or a replacement. What that step made is closed, unless both are to hold."""
    with core.db.begin() as tx:
        return restore(tx, core, queries.get(tx, memory_id), consent, keep_successor=keep_successor)


def restore(tx: Tx, core: Core, memory: Memory, consent: Consent, *, keep_successor: bool = False) -> writes.Saved:
    writes.begin_write(tx, memory.namespace, consent)
    memory = queries.get(tx, memory.id)
    if memory.valid_at is None:
        raise MemcoreError(f"Memory {memory.id} is open, so there is nothing to undo.")
    made, closed = _last_made_from(tx, memory), []
    if made.valid_at is None and not keep_successor:
        closed = [writes.close(tx, core, made, "superseded", memory.id, consent)]
    if same := writes.same_wording(tx, memory):
        raise MemcoreError(f"Memory {same.id} already says the same. Archive it first to reopen {memory.id}.")
    if memory.closed_as == "merged":
        _take_back_affirmation(tx, memory)
    if _last_step(tx, memory) in (None, "reopened"):  # Merging projects or stores closes a memory with no event.
        writes.log(tx, memory.valid_at, memory.id, "merged", "done by Memory Core")
    tx.run(
        "UPDATE memories SET valid_at = NULL, closed_as = NULL, superseded_by = NULL WHERE id = %(id)s", id=memory.id
    )
    writes.log(tx, core.now(), memory.id, "reopened", consent.how)
    return writes.Saved(queries.get(tx, memory.id), "reopened", True, closed)


def _last_made_from(tx: Tx, memory: Memory) -> Memory:
    """Follows the successors for as long as each began to hold by the step that closed the one before."""
    while memory.superseded_by and memory.closed_as == "superseded" and _last_step(tx, memory) != "yielded":
        began = tx.value(
            """SELECT bool_or(at BETWEEN %(ended)s - %(step)s AND %(ended)s + %(step)s) FROM (
                   SELECT created_at AS at FROM memories WHERE id = %(id)s
                   UNION SELECT at FROM memory_events WHERE memory_id = %(id)s AND action = 'reopened') beginnings""",
            id=memory.superseded_by,
            ended=memory.valid_at,
            step=_ONE_STEP,
        )
        if not began:  # Version 0.1 did not mark a memory that yielded to an existing one.
            break
        memory = queries.get(tx, memory.superseded_by)
    return memory


def _last_step(tx: Tx, memory: Memory) -> str | None:
    query = (
        "SELECT action FROM memory_events WHERE memory_id = %(id)s AND action <> 'reaffirmed' ORDER BY at DESC, id DESC"
    )
    return next(iter(tx.values(query, id=memory.id)), None)


def _take_back_affirmation(tx: Tx, merged: Memory) -> None:
    """A merge affirms the memory that stays. One that was affirmed again since keeps that."""
    tx.run(
        """UPDATE memories m SET affirmed_at = coalesce(
               (SELECT max(at) FROM memory_events WHERE memory_id = m.id AND action = 'reaffirmed' AND at < m.affirmed_at),
               created_at)
           WHERE id = %(id)s AND affirmed_at BETWEEN %(ended)s - %(step)s AND %(ended)s + %(step)s""",
        id=merged.superseded_by,
        ended=merged.valid_at,
        step=_ONE_STEP,
    )
