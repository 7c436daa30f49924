"""The turns around some others, in order of conversation and without their text."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from memory_core.index.bm25 import Floats, Ints
from memory_core.recall.search.scope import IN_SCOPE, SearchScope
from memory_core.store.transaction import Tx, ints

_REACH = 12
"""An exchange is followed for this many turns each way."""
_NUMBERS = {
    "id": "t.id",
    "session": "t.session_id",
    "seq": "t.seq",
    "minute": "floor(date_part('epoch', t.at) / 60)::int",
    "last_seq": "s.last_seq",
    "size": "octet_length(t.text)",
}
_FLAGS = {
    "user": "t.role = 'user'",
    "opens": "t.role <> 'assistant' AND t.kind IS DISTINCT FROM 'answer'",
    "plan": "t.kind IS NOT DISTINCT FROM 'plan'",
    "choice": "t.role = 'user' AND t.kind IS NOT NULL",
    "asks": "octet_length(t.text) < 2000 AND right(t.text, 120) ~ '[?？]'",
}
TURN = np.dtype([(name, "i4") for name in _NUMBERS] + [(name, "?") for name in _FLAGS], align=True)
_SENT = np.dtype([(name, ">i4") for name in _NUMBERS] + [(name, "?") for name in _FLAGS])
_PACKED = " || ".join(
    [f"int4send({value})" for value in _NUMBERS.values()] + [f"boolsend({value})" for value in _FLAGS.values()]
)


def around(tx: Tx, turn_ids: Iterable[int], scope: SearchScope) -> NDArray[np.void]:
    """Each turn's exchange, with the turn before it and the two after it."""
    [(packed,)] = tx.prepared(
        f"""WITH spans AS (
                SELECT n.session_id, unnest(range_agg(int4range(
                    coalesce((SELECT max(seq) FROM turns WHERE session_id = n.session_id AND role <> 'assistant'
                              AND seq BETWEEN n.seq - {_REACH} AND n.seq), n.seq - {_REACH}) - 1,
                    coalesce((SELECT min(seq) FROM turns WHERE session_id = n.session_id AND role <> 'assistant'
                              AND seq BETWEEN n.seq + 1 AND n.seq + {_REACH}), n.seq + {_REACH}) + 1, '[]'))) AS span
                FROM turns n WHERE n.id = ANY(%(ids)s::int[]) GROUP BY n.session_id)
            SELECT string_agg({_PACKED}, '') FROM spans,
                LATERAL (SELECT * FROM sessions WHERE id = spans.session_id OFFSET 0) s,
                LATERAL (SELECT * FROM turns WHERE session_id = s.id AND seq >= lower(span) AND seq < upper(span) OFFSET 0) t
            WHERE {IN_SCOPE}""",
        ids=ints(turn_ids),
        **scope.params,
    )
    turns = np.frombuffer(packed or b"", _SENT).astype(TURN)
    return turns.take(np.lexsort((turns["id"], turns["seq"], turns["session"])))


def shifted(turns: NDArray[np.void], values: Floats, by: int) -> Floats:
    """For each turn, the value of the turn `by` places later in its session, or 0."""
    other, session, seq = np.arange(len(turns)) + by, turns["session"], turns["seq"]
    moved = values.take(other, axis=0, mode="clip")
    moved[(session.take(other, mode="clip") != session) | (seq.take(other, mode="clip") != seq + by)] = 0
    return moved


def exchange_starts(turns: NDArray[np.void]) -> Ints:
    """For each turn, the row at which its exchange begins: at a request, or where turns are missing."""
    begins = turns["opens"] | (shifted(turns, np.ones(len(turns)), -1) == 0)
    return np.maximum.accumulate(np.where(begins, np.arange(len(turns)), 0))
