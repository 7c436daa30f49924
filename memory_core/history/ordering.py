"""Puts the turns that a newer reader finds between those that are stored."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from memory_core.store.transaction import Tx, ints


class Arrival(NamedTuple):
    key: int | None
    """None is the gap that a request leaves when it is forgotten or kept out."""
    at: datetime


class Order:
    """What one batch adds to one stored session. Until `save`, its new turns stand at the end."""

    def __init__(self, session_id: int, reader: int, last_seq: int, last_at: datetime) -> None:
        self._session_id, self._reader, self._last_seq, self._last_at = session_id, reader, last_seq, last_at
        self._waiting: list[Arrival] = []
        self._before: dict[int, list[int | None]] = defaultdict(list)

    def add(self, key: int | None, at: datetime) -> None:
        self._waiting.append(Arrival(key, at))

    def reach(self, key: int) -> None:
        """The reader has come to this stored turn, so what it found since the last one goes before it."""
        if self._waiting:
            self._before[key] = [arrival.key for arrival in self._waiting]
            self._waiting = []

    def cancel_gap(self) -> None:
        """The turn after the gap was stored by this reader, and has its place."""
        while self._waiting and self._waiting[-1].key is None:
            self._waiting.pop()

    def save(self, tx: Tx) -> bool:
        """Number the session's turns. Returns whether it had to."""
        if not (self._before or any(arrival.at <= self._last_at for arrival in self._waiting)):
            return False
        new = {key for keys in self._before.values() for key in keys} | {arrival.key for arrival in self._waiting}
        rows = tx.rows(
            "SELECT key, seq, at, role, reader FROM turns WHERE session_id = %(id)s ORDER BY seq", id=self._session_id
        )
        waiting = self._waiting[::-1]
        slots: list[int | None] = []
        previous = 0
        for turn in rows:
            if turn.key in new:
                continue
            arrivals = self._before[turn.key]
            # The batch ended before the next stored turn was reached, so only the time tells where these belong.
            while waiting and turn.reader < self._reader and waiting[-1].at <= turn.at:
                arrivals.append(waiting.pop().key)
            if turn.seq > previous + 1 and None not in arrivals:
                arrivals.insert(0 if turn.role == "assistant" else len(arrivals), None)
            slots += arrivals
            slots.append(turn.key)
            previous = turn.seq
        if self._last_seq > previous and all(arrival.key is not None for arrival in waiting):
            slots.append(None)
        slots += [arrival.key for arrival in reversed(waiting)]
        ours = {turn.key for turn in rows}  # A fork gives the turns that it repeats back to their original.
        slots = [key for key in slots if key is None or key in ours]
        places = {key: seq for seq, key in enumerate(slots, 1) if key is not None}
        tx.run(
            """WITH session AS (UPDATE sessions SET last_seq = %(last)s WHERE id = %(id)s)
               UPDATE turns t SET seq = place FROM unnest(%(keys)s::bigint[], %(places)s::int[]) p (key, place)
               WHERE t.key = p.key AND seq <> place""",
            id=self._session_id,
            last=len(slots),
            keys=ints(places),
            places=ints(places.values()),
        )
        return True
