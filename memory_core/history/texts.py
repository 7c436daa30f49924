"""Turns' texts. One may be a pasted log of many megabytes, so a query for many turns leaves the long ones out."""

from memory_core.store.transaction import Tx

LONG = 100_000
UNLESS_LONG = f"CASE WHEN octet_length(text) <= {LONG} THEN text END"
"""A column for `whole` to complete, one turn at a time."""


def whole(tx: Tx, turn_id: int, unless_long: str | None = None) -> str:
    if unless_long is not None:
        return unless_long
    rows = tx.tuples("SELECT text FROM turns WHERE id = %(id)s", id=turn_id)
    return rows[0][0] if rows else ""  # It was forgotten just now.
