"""Marks the cards that a change outdates, in the transaction that makes the change."""

from collections.abc import Iterable
from datetime import datetime

from memory_core.store.transaction import Tx, ints


def mark(tx: Tx, touched: Iterable[tuple[int, datetime]]) -> None:
    """Outdate the cards of each session, and of its days from the given time on: a plan carries over to later days."""
    spans: dict[int, list[datetime]] = {}
    for session_id, at in touched:
        span = spans.setdefault(session_id, [at, at])
        if at < span[0]:
            span[0] = at
        elif at > span[1]:
            span[1] = at
    if spans:
        tx.run(
            """WITH touched AS (
                   SELECT s.id, s.source, s.parent, first, greatest(last, s.last_at) AS last
                   FROM unnest(%(ids)s::int[], %(firsts)s::timestamptz[], %(lasts)s::timestamptz[]) t (id, first, last)
                   JOIN sessions s USING (id))
               UPDATE cards c SET facts = NULL WHERE facts IS NOT NULL AND (
                   day IS NOT NULL AND EXISTS (SELECT FROM touched WHERE c.starts <= last AND c.ends > first)
                   OR session_id IN (SELECT id FROM touched)
                   OR session_id IN (SELECT p.id FROM touched t JOIN sessions p ON p.name = t.parent))""",
            ids=ints(spans),
            firsts=[first for first, _ in spans.values()],
            lasts=[last for _, last in spans.values()],
        )


def mark_all(tx: Tx) -> None:
    tx.run("UPDATE cards SET facts = NULL")
