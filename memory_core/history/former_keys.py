"""Keeps the rows and tombstones of the first release, which took every id from a provider for globally unique."""

from datetime import datetime

from ingest.records import Call, FormerKey, Interim, Result, Turn, Usage
from ingest.sources.reader import Piece
from memory_core.history.sessions import session_key, title_key
from memory_core.store import tombstones
from memory_core.store.transaction import Tx, ints

_SINCE = "former_keys_until"


def restore(tx: Tx, pieces: list[Piece], now: datetime) -> None:
    """Give a record its former key, if its conversation was stored or forgotten under that."""
    changes = [record for piece in pieces for record in piece.records if type(record) is FormerKey]
    if not changes:
        return
    former = _stored(tx, changes) | _forgotten(tx, changes, now)
    for record in (record for piece in pieces for record in piece.records):
        if isinstance(record, Turn | Interim | Call | Result | Usage):
            record.key = former.get(record.key, record.key)
        if isinstance(record, Call | Usage) and record.turn:
            record.turn = former.get(record.turn, record.turn)


def _stored(tx: Tx, changes: list[FormerKey]) -> dict[int, int]:
    """A row is the conversation's if its session holds it, or the one that holds its prompt, as a fork's original does."""
    holders = dict(
        tx.tuples(
            """SELECT r.key, s.key FROM (SELECT key, session_id FROM turns UNION ALL SELECT key, session_id FROM calls
                                         UNION ALL SELECT key, session_id FROM usage) r
               JOIN sessions s ON s.id = session_id WHERE r.key = ANY(%(keys)s::bigint[])""",
            keys=ints({key for change in changes for key in (change.former, change.prompt)}),
        )
    )
    return {
        change.key: change.former
        for change in changes
        if change.former in holders and holders[change.former] in (_session(change), holders.get(change.prompt))
    }


def _forgotten(tx: Tx, changes: list[FormerKey], now: datetime) -> dict[int, int]:
    """A tombstone does not say whose `msg_0` it was. It holds for all that was written while such ids still merged,
    and later only in a session that has forgotten something."""
    if not (since := tx.fact(_SINCE)):
        tx.set_fact(_SINCE, since := now.isoformat())
    gone = tombstones.among(tx, {key for change in changes for key in (change.former, title_key(_session(change)))})
    return {
        change.key: change.former
        for change in changes
        if change.former in gone and (change.at < datetime.fromisoformat(since) or title_key(_session(change)) in gone)
    }


def _session(change: FormerKey) -> int:
    return session_key(change.source, change.session)
