"""Which request each of the agent's turns replies to.

The user's answer to a question is no request: the exchange goes on.
A request that is forgotten or kept out leaves its `seq` unused. The agent's turns after such a gap reply to no stored request.
"""

from collections.abc import Collection, Iterable

from msgspec import Struct, field

from memory_core.store.transaction import Tx, ints

GAP_NOTICE = "A turn before this one was forgotten or left out. Do not read this as the answer to an earlier request."


class Pairing(Struct):
    request_of: dict[int, int] = field(default_factory=dict)
    after_gap: set[int] = field(default_factory=set)


def awaits_answer(role: str, text: str) -> bool:
    """What the user types after `/compact` steers the summary, and gets no reply."""
    return role == "user" and not text.startswith("/compact ")


def pair(tx: Tx, turn_ids: Iterable[int]) -> Pairing:
    """Covers these turns, and all between them and their requests."""
    rows = tx.tuples(
        """SELECT t.id, t.session_id, t.seq, t.role, t.kind, t.undone
           FROM (SELECT session_id, min(seq) AS first, max(seq) AS last FROM turns
                 WHERE id = ANY(%(ids)s::int[]) GROUP BY session_id) span,
           LATERAL (SELECT * FROM turns WHERE session_id = span.session_id AND seq <= last AND seq >= coalesce(
               (SELECT seq FROM turns WHERE session_id = span.session_id AND seq <= first AND role <> 'assistant'
                AND kind IS DISTINCT FROM 'answer' AND NOT undone ORDER BY seq DESC LIMIT 1), -2147483648) OFFSET 0) t
           ORDER BY t.session_id, t.seq""",
        ids=ints(turn_ids),
    )
    pairing = Pairing()
    session, previous, request, gap = None, 0, None, False
    for turn_id, session_id, seq, role, kind, undone in rows:
        if session_id != session:
            session, previous, request, gap = session_id, 0, None, False
        if kind == "answer":
            if seq > previous + 1:
                request, gap = None, True
        elif role != "assistant":
            if not undone:
                request = turn_id
            gap = False
        elif gap or seq > previous + 1:
            request, gap = None, True
            pairing.after_gap.add(turn_id)
        elif request:
            pairing.request_of[turn_id] = request
        previous = seq
    return pairing


def reply_after(tx: Tx, turn_id: int) -> list[int]:
    """The agent's turns that follow this one, up to the next request or gap."""
    rows = tx.tuples(
        """SELECT t.id, t.seq - start.seq FROM turns start JOIN turns t USING (session_id)
           WHERE start.id = %(id)s AND t.seq > start.seq AND t.seq < coalesce(
               (SELECT min(seq) FROM turns WHERE session_id = start.session_id AND seq > start.seq AND role <> 'assistant'),
               2147483647) ORDER BY t.seq""",
        id=turn_id,
    )
    return [reply for place, (reply, distance) in enumerate(rows, 1) if distance <= place]


def close_up(tx: Tx, session_ids: Collection[int], leaving: Collection[int]) -> None:
    """Before some of the agent's turns go, move their request up to the rest of its reply, so that no gap parts them."""
    rows = tx.tuples(
        """SELECT id, session_id, role FROM turns WHERE session_id = ANY(%(ids)s::int[]) ORDER BY session_id, seq DESC""",
        ids=ints(session_ids),
    )
    gone, moves = set(leaving), {}
    session, distance = None, 0
    for turn_id, session_id, role in rows:
        if session_id != session:
            session, distance = session_id, 0
        if turn_id in gone:
            distance += 1
        elif distance:
            moves[turn_id] = distance
        if role != "assistant":
            distance = 0
    tx.run(
        """UPDATE turns t SET seq = seq + distance FROM unnest(%(ids)s::int[], %(distances)s::int[]) m (id, distance)
           WHERE t.id = m.id""",
        ids=ints(moves),
        distances=ints(moves.values()),
    )
