"""Cards in the store. One that is missing or outdated is built when it is read, so none is ever stale.

It is saved only if no writer is at work, or an ingest could commit between reading the turns and saving their card.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime

import msgspec

from memory_core.base.days import Calendar
from memory_core.base.errors import DiskFull, NotFound
from memory_core.cards import rules
from memory_core.cards.facts import Facts
from memory_core.cards.narrative import Narrative, narrative_of, session_scope
from memory_core.core import Core
from memory_core.store.transaction import Tx, as_json

_decode = msgspec.json.Decoder(Facts).decode


class Card(msgspec.Struct):
    id: int | None
    """None until the card has been saved once."""
    facts: Facts
    day: date | None = None
    narrative: Narrative | None = None
    """A session's. A day's is in its entry."""

    @property
    def citation(self) -> str | None:
        return f"card {self.id}" if self.id else None


def first_work(condition: str) -> str:
    """A query for the time of the first turn or call that meets a condition and was not undone."""
    return _end_of_work("least", "ASC", condition)


def last_work(condition: str) -> str:
    return _end_of_work("greatest", "DESC", condition)


def _end_of_work(pick: str, order: str, condition: str) -> str:
    return f"""SELECT {pick}(
        (SELECT at FROM turns WHERE {condition} AND NOT undone ORDER BY at {order} LIMIT 1),
        (SELECT at FROM calls WHERE {condition} AND (SELECT undone FROM turns WHERE id = turn_id) IS NOT TRUE
         ORDER BY at {order} LIMIT 1))"""


def active_days(tx: Tx, calendar: Calendar, since: date | None = None, until: date | None = None) -> Iterator[date]:
    """The days with any turn or call, in order."""
    start: datetime | None = calendar.start(since) if since else None
    while at := tx.value(
        first_work("at >= coalesce(%(start)s::timestamptz, '-infinity')"),
        start=start,
    ):
        day = calendar.day(at)
        if until and day > until:
            return
        yield day
        start = calendar.bounds(day)[1]


def latest_day(tx: Tx, calendar: Calendar, before: date | None = None) -> date | None:
    """The last day with work, up to today: a wrong clock must not hide the real days behind a future one."""
    limit = calendar.start(before) if before else calendar.bounds(calendar.today())[1]
    at = tx.value(last_work("at < %(limit)s"), limit=limit)
    return calendar.day(at) if at else None if before else next(active_days(tx, calendar), None)


def day_card(tx: Tx, calendar: Calendar, day: date) -> Card | None:
    starts, ends = calendar.bounds(day)
    span: dict[str, object] = {"day": day, "starts": starts, "ends": ends}
    row = tx.row(
        """SELECT id, CASE WHEN (starts, ends) = (%(starts)s, %(ends)s) THEN facts END AS facts
           FROM cards WHERE day = %(day)s""",
        **span,
    )
    if row and row.facts:
        return Card(row.id, _decode(row.facts), day)
    if not tx.value(first_work("at >= %(starts)s AND at < %(ends)s"), **span):
        return None
    may_save = tx.try_lock("history")
    card = Card(row.id if row else None, rules.of_span(tx, starts, ends), day)
    return _saved(tx, card, span) if may_save else card


def _saved(tx: Tx, card: Card, subject: dict[str, object]) -> Card:
    """`subject` holds the card's day with its bounds, or its session."""
    values = dict.fromkeys(("day", "starts", "ends", "session")) | subject | {"facts": as_json(card.facts)}
    with suppress(DiskFull), tx.savepoint():
        card.id = tx.value(
            """UPDATE cards SET starts = %(starts)s, ends = %(ends)s, facts = %(facts)s
               WHERE day = %(day)s OR session_id = %(session)s RETURNING id""",
            **values,
        ) or tx.value(
            """INSERT INTO cards (day, starts, ends, session_id, facts)
               VALUES (%(day)s, %(starts)s, %(ends)s, %(session)s, %(facts)s) RETURNING id""",
            **values,
        )
    return card


def session_card(tx: Tx, session_id: int) -> Card:
    """The card of a session together with its subagents."""
    row = tx.row("SELECT id, facts FROM cards WHERE session_id = %(id)s", id=session_id)
    narrative = narrative_of(tx, session_scope(session_id))
    if row and row.facts:
        return Card(row.id, _decode(row.facts), narrative=narrative)
    may_save = tx.try_lock("history")
    card = Card(row.id if row else None, rules.of_session(tx, session_id), narrative=narrative)
    return _saved(tx, card, {"session": session_id}) if may_save else card


def subject_of(tx: Tx, card_id: int) -> tuple[date | None, int]:
    """A card's day or, if it has none, its session."""
    for day, session_id in tx.tuples("SELECT day, session_id FROM cards WHERE id = %(id)s", id=card_id):
        return day, session_id
    raise NotFound(f"There is no card {card_id}. Ask for a day's card by its date.")


def day_cards(core: Core, since: date | None = None, until: date | None = None) -> list[Card]:
    with core.db.begin() as tx:
        days = list(active_days(tx, core.calendar, since, until))
        return [card for day in days if (card := day_card(tx, core.calendar, day))]


def add_days(core: Core) -> None:
    """Give each day with work a card, still empty: a read or the nightly job fills it."""
    with core.db.begin() as tx:
        tx.lock("history")
        tx.run(
            """INSERT INTO cards (day) SELECT day FROM unnest(%(days)s::date[]) day
               WHERE NOT EXISTS (SELECT FROM cards WHERE cards.day = day.day) ORDER BY day""",
            days=list(active_days(tx, core.calendar)),
        )


def build_days(core: Core) -> int:
    """Build each day's card that is missing or outdated. Returns how many."""
    with core.db.begin() as tx:
        fresh = set(tx.tuples("SELECT day, starts, ends FROM cards WHERE day IS NOT NULL AND facts IS NOT NULL"))
        days = [day for day in active_days(tx, core.calendar) if (day, *core.calendar.bounds(day)) not in fresh]
    for first in range(0, len(days), 20):
        with core.db.begin() as tx:
            tx.lock("history")
            for day in days[first : first + 20]:
                day_card(tx, core.calendar, day)
    return len(days)


def build_sessions(core: Core) -> int:
    with core.db.begin() as tx:
        ids = tx.values(
            """SELECT s.id FROM sessions s LEFT JOIN cards c ON c.session_id = s.id
               WHERE c.facts IS NULL AND parent IS NULL AND last_at IS NOT NULL ORDER BY first_at"""
        )
    for first in range(0, len(ids), 20):
        with core.db.begin() as tx:
            tx.lock("history")
            for session_id in ids[first : first + 20]:
                session_card(tx, session_id)
    return len(ids)
