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
    """Higher ranks are embedded first, and `UNEMBEDDED` never."""


MEMORY_RANK, EXCHANGE_RANK, OTHER_RANK, UNEMBEDDED = 3, 2, 1, 0
REMARK = 300
"""What an agent says between its calls is a passing remark if it has fewer bytes. Its words find it well enough."""

# The kinds that get vectors, each as a query for its documents.
EMBEDDED = {
    Kind.MEMORY: f"SELECT id, 0 AS session, created_at AS at, content, {MEMORY_RANK} AS rank FROM memories",
    Kind.NOTE: f"SELECT id, 0 AS session, created_at AS at, content, {MEMORY_RANK} AS rank FROM notes",
    Kind.TURN: f"""SELECT id, session_id, at, coalesce(text || chr(10) || context, text) AS text,
                          CASE WHEN final OR role = 'user' THEN {EXCHANGE_RANK}
                               WHEN role = 'assistant' AND octet_length(text) < {REMARK} THEN {UNEMBEDDED}
                               ELSE {OTHER_RANK} END AS rank FROM turns""",
}
MOST_CHUNKS = {Kind.MEMORY: 48, Kind.NOTE: 48, Kind.TURN: 1}
"""A turn's start says what it is about. The rest is found by its words."""


def minute_of(at: datetime) -> int:
    return int(at.timestamp()) // 60
