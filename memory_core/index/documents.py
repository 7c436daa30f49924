"""What can be indexed."""

from datetime import datetime
from enum import IntEnum

from msgspec import Struct


class Kind(IntEnum):
    MEMORY = 1
    TURN = 2
    ACTIVITY = 3
    NOTE = 4


TABLE_OF = {Kind.MEMORY: "memories", Kind.NOTE: "notes", Kind.TURN: "turns", Kind.ACTIVITY: "calls"}


class Document(Struct, gc=False):
    ref: int
    session: int
    at: datetime
    text: str
    rank: int
    """Higher ranks are embedded first."""


MEMORY_RANK, EXCHANGE_RANK, OTHER_RANK = 3, 2, 1

# The kinds that get vectors, each as a query for its documents.
EMBEDDED = {
    Kind.MEMORY: f"SELECT id, 0 AS session, created_at AS at, content, {MEMORY_RANK} AS rank FROM memories",
    Kind.NOTE: f"SELECT id, 0 AS session, created_at AS at, content, {MEMORY_RANK} AS rank FROM notes",
    Kind.TURN: f"""SELECT id, session_id, at, coalesce(text || chr(10) || context, text) AS text,
                          CASE WHEN final OR role = 'user' THEN {EXCHANGE_RANK} ELSE {OTHER_RANK} END AS rank FROM turns""",
}


def minute_of(at: datetime) -> int:
    return int(at.timestamp()) // 60
