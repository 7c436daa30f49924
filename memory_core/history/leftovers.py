"""The rows that an older reader stored, and that a newer one no longer finds in the same stretch of a transcript."""

from ingest.records import Span
from memory_core.history import indexing
from memory_core.history.rows import CallRow, TurnRow, load
from memory_core.index import upkeep
from memory_core.index.documents import Kind
from memory_core.store.transaction import Tx, ints

_PASSED_OVER = "session_id = %(session)s AND reader < %(reader)s AND at BETWEEN %(first)s AND %(last)s"
# A session may have several files. The turns of one that is gone stay, with their calls and usage.
_TURNS = f"""WHERE {_PASSED_OVER} AND (segment IS NULL OR segment IN (
    SELECT segment FROM turns WHERE session_id = %(session)s AND reader >= %(reader)s))"""
_WORK = f"WHERE {_PASSED_OVER} AND NOT EXISTS (SELECT FROM turns t WHERE t.id = r.turn_id AND t.reader < %(reader)s)"


def find(tx: Tx, session_id: int, reader: int, span: Span) -> list[TurnRow]:
    return load(tx, TurnRow, _TURNS, session=session_id, reader=reader, first=span.first, last=span.last)


def drop(tx: Tx, session_id: int, reader: int, span: Span, turns: list[TurnRow]) -> None:
    """Delete the turns that `find` gave, and the calls and usage that were passed over too."""
    if turns:
        upkeep.remove(tx, Kind.TURN, indexing.turn_documents(turns))
        for statement in (
            "UPDATE memories SET source_turn = NULL WHERE source_turn = ANY(%(ids)s::int[])",
            "DELETE FROM remarks WHERE turn_id = ANY(%(ids)s::int[])",
            "DELETE FROM turns WHERE id = ANY(%(ids)s::int[])",
        ):
            tx.run(statement, ids=ints(turn.id for turn in turns))
    scope = {"session": session_id, "reader": reader, "first": span.first, "last": span.last}
    upkeep.remove(tx, Kind.ACTIVITY, indexing.activity_documents(load(tx, CallRow, _WORK, **scope)))
    for table in ("calls", "usage"):
        tx.run(f"DELETE FROM {table} r {_WORK}", **scope)
