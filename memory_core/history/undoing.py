"""Marks the turns that the user took back, by a rollback or a revert. They stay in the store."""

from collections.abc import Iterable
from datetime import datetime

from ingest.records import Retraction, Revert, Rollback
from memory_core.history.sessions import SessionRow
from memory_core.store.transaction import Tx, ints


def roll_back(tx: Tx, rollbacks: Iterable[tuple[SessionRow, Rollback]]) -> list[tuple[int, datetime]]:
    """Returns the session and time of each turn that this undid."""
    undone = []
    for session, rollback in rollbacks:
        undone += tx.tuples(
            """UPDATE turns SET undone = true WHERE session_id = %(session)s AND NOT undone
               AND seq BETWEEN (SELECT seq FROM turns WHERE key = %(first)s) AND (SELECT seq FROM turns WHERE key = %(last)s)
               RETURNING session_id, at""",
            session=session.id,
            first=rollback.first,
            last=rollback.last,
        )
    return undone


def retract(tx: Tx, retractions: Iterable[tuple[SessionRow, Retraction]]) -> list[tuple[int, datetime]]:
    """Returns the session and time of each turn that this undid."""
    undone = []
    for session, retraction in retractions:
        undone += tx.tuples(
            """UPDATE turns SET undone = true
               WHERE session_id = %(session)s AND NOT undone AND at > %(after)s AND at <= %(until)s
               RETURNING session_id, at""",
            session=session.id,
            after=retraction.after,
            until=retraction.until,
        )
    return undone


def save_reverts(tx: Tx, reverts: Iterable[tuple[SessionRow, Revert]]) -> None:
    """They are kept, since the turns that they undo may be read later."""
    for session, revert in reverts:
        tx.run(
            """INSERT INTO reverts (session_id, segment, ordinal, at)
               VALUES (%(session)s, %(segment)s, %(ordinal)s, %(at)s) ON CONFLICT DO NOTHING""",
            session=session.id,
            segment=revert.segment,
            ordinal=revert.ordinal,
            at=revert.at,
        )


def apply_reverts(tx: Tx, session_ids: Iterable[int]) -> list[tuple[int, datetime]]:
    """Returns the session and time of each turn that this undid."""
    reverted = tx.values(
        "SELECT DISTINCT session_id FROM reverts WHERE session_id = ANY(%(ids)s::int[])", ids=ints(session_ids)
    )
    if not reverted:  # What follows reads all of a session's turns.
        return []
    _order_segments(tx, reverted)
    return tx.tuples(
        """UPDATE turns t SET undone = true FROM reverts r
           WHERE r.session_id = ANY(%(ids)s::int[]) AND t.session_id = r.session_id AND NOT t.undone
             AND t.segment <> r.segment AND t.ordinal >= r.ordinal AND t.at <= r.at
           RETURNING t.session_id, t.at""",
        ids=ints(reverted),
    )


def _order_segments(tx: Tx, session_ids: list[int]) -> None:
    """A reverted thread has several files, whose turns may have been read in any order. Gaps are kept."""
    tx.run(
        """UPDATE turns t SET seq = place FROM (
               SELECT id, sum(step) OVER (PARTITION BY t.session_id ORDER BY r.at NULLS FIRST, seq) AS place
               FROM (SELECT id, session_id, segment, seq,
                            seq - lag(seq, 1, 0) OVER (PARTITION BY session_id ORDER BY seq) AS step
                     FROM turns WHERE session_id = ANY(%(ids)s::int[])) t
               LEFT JOIN reverts r USING (session_id, segment)
           ) ordered WHERE t.id = ordered.id AND seq <> place""",
        ids=ints(session_ids),
    )
