"""A day's entry: its card, with what depends on other days and on memory."""

from datetime import date, datetime, time

from msgspec import Struct, field

from memory_core.candidates.model import Candidate, first_said_on
from memory_core.cards import rules, store
from memory_core.cards.narrative import Narrative, day_scope, narrative_of
from memory_core.cards.store import Card
from memory_core.core import Core
from memory_core.days import DAY, Calendar
from memory_core.memories import queries
from memory_core.memories.model import Memory
from memory_core.store.transaction import Tx

_DAWN = time(5)


class Entry(Struct):
    day: date | None
    """None if there is no history at all."""
    card: Card | None
    learned: list[Memory]
    stopped: datetime | None
    stopped_day_before: datetime | None
    latest: date | None
    new_preferences: list[Candidate] = field(default_factory=list)
    narrative: Narrative | None = None


def day_of(tx: Tx, core: Core, period: str) -> date | None:
    latest = period.strip().lower() in ("latest", "")
    return store.latest_day(tx, core.calendar) if latest else core.calendar.parse(period)


def entry(tx: Tx, core: Core, day: date | None) -> Entry:
    calendar = core.calendar
    if day is None:
        return Entry(None, None, [], None, None, None)
    learned = queries.learned_between(tx, *calendar.bounds(day))
    card = store.day_card(tx, calendar, day)
    for project in card.facts.projects if card else ():
        rules.answer_late(tx, project)
    return Entry(
        day,
        card,
        learned,
        _stopped(tx, calendar, day),
        _stopped(tx, calendar, day - DAY),
        store.latest_day(tx, calendar),
        first_said_on(tx, day),
        narrative_of(tx, day_scope(calendar, day)),
    )


def _stopped(tx: Tx, calendar: Calendar, day: date) -> datetime | None:
    """The last turn of the waking day, which runs until five the next morning."""
    dawn, next_dawn = (datetime.combine(d, _DAWN, calendar.zone).astimezone() for d in (day, day + DAY))
    at: datetime | None = tx.value(
        """SELECT max(at) FROM turns WHERE at >= %(dawn)s AND at < %(next)s AND NOT undone
           HAVING min(at) < %(midnight)s""",
        dawn=dawn,
        next=next_dawn,
        midnight=calendar.start(day + DAY),
    )
    return at
