"""The entry of a day or a range of days: its card, with what depends on other days and on memory."""

from datetime import date, datetime, time

from msgspec import Struct, field

from memory_core.base.days import DAY, Calendar
from memory_core.cards import rules, store
from memory_core.cards.narrative import Narrative, day_scope, narrative_of
from memory_core.cards.store import Card
from memory_core.core import Core
from memory_core.history import reading
from memory_core.memories import queries
from memory_core.memories.candidates.model import Candidate, first_said_on
from memory_core.memories.model import Memory
from memory_core.projects.reach import EVERYWHERE, Reach
from memory_core.store.transaction import Tx

_DAWN = time(5)
_IN_REACH = "(%(project)s::int IS NULL OR session_id IN (SELECT id FROM sessions WHERE project_id = %(project)s))"
_ATTENDED = f"""session_id NOT IN (
    SELECT c.id FROM {reading.WITH_ORIGINS}
    WHERE c.first_at < %(next)s AND c.last_at >= %(dawn)s AND {reading.UNATTENDED})"""


class Entry(Struct):
    day: date | None
    """The first, for a range. None if there is no history at all."""
    card: Card | None
    learned: list[Memory]
    stopped: datetime | None
    stopped_day_before: datetime | None
    latest: date | None
    new_preferences: list[Candidate] = field(default_factory=list)
    narrative: Narrative | None = None
    other_projects: int = 0
    """How many projects with work that day are left out."""
    last_day: date | None = None
    """Only a range has one."""


def day_of(tx: Tx, core: Core, period: str, reach: Reach = EVERYWHERE) -> date | None:
    if period.strip().lower() not in ("latest", ""):
        return core.calendar.parse(period)
    return _latest(tx, core.calendar, reach) or store.latest_day(tx, core.calendar)


def entry(tx: Tx, core: Core, day: date | None, reach: Reach = EVERYWHERE) -> Entry:
    calendar = core.calendar
    if day is None:
        return Entry(None, None, [], None, None, None)
    card, others = _part_in_reach(tx, store.day_card(tx, calendar, day), calendar.bounds(day), reach)
    for project in card.facts.projects if card else ():
        rules.answer_late(tx, project)
    return Entry(
        day,
        card,
        [memory for memory in queries.learned_between(tx, *calendar.bounds(day)) if reach.includes(memory.project_id)],
        _stopped(tx, calendar, day, reach),
        _stopped(tx, calendar, day - DAY, reach),
        _latest(tx, calendar, reach),
        [candidate for candidate in first_said_on(tx, day) if reach.includes(candidate.project_id)],
        None if others else narrative_of(tx, day_scope(calendar, day)),  # It tells of the whole day.
        others,
    )


def range_entry(tx: Tx, core: Core, first: date, last: date, reach: Reach) -> Entry:
    """Its card is built from the turns, so that a thread is whole across days, and is not stored."""
    calendar = core.calendar
    bounds = calendar.start(first), calendar.start(last + DAY)
    facts = rules.of_span(tx, *bounds)
    card, others = _part_in_reach(tx, Card(None, facts, first) if facts.projects else None, bounds, reach)
    for project in card.facts.projects if card else ():
        rules.answer_late(tx, project)
    learned = [memory for memory in queries.learned_between(tx, *bounds) if reach.includes(memory.project_id)]
    return Entry(first, card, learned, None, None, _latest(tx, calendar, reach), other_projects=others, last_day=last)


def _part_in_reach(
    tx: Tx, card: Card | None, bounds: tuple[datetime, datetime], reach: Reach
) -> tuple[Card | None, int]:
    """What a card says of the project in reach, and how many other projects it tells of."""
    if card is None or reach.project_id is None:
        return card, 0
    others = sum(project.project_id != reach.project_id for project in card.facts.projects)
    if others == len(card.facts.projects):
        return None, others
    if others:
        own = next(project for project in card.facts.projects if project.project_id == reach.project_id)
        card = Card(card.id, rules.of_project_span(tx, own, *bounds), card.day)
    return card, others


def _latest(tx: Tx, calendar: Calendar, reach: Reach) -> date | None:
    if reach.everywhere:
        return store.latest_day(tx, calendar)
    at = tx.value(
        store.last_work(f"at < %(tomorrow)s AND {_IN_REACH}"),
        tomorrow=calendar.bounds(calendar.today())[1],
        project=reach.project_id,
    )
    return calendar.day(at) if at else None


def _stopped(tx: Tx, calendar: Calendar, day: date, reach: Reach) -> datetime | None:
    """The user's last work of the waking day, which runs until five the next morning."""
    dawn, next_dawn = (datetime.combine(d, _DAWN, calendar.zone).astimezone() for d in (day, day + DAY))
    waking = f"at >= %(dawn)s AND at < %(next)s AND {_IN_REACH} AND {_ATTENDED}"
    at: datetime | None = tx.value(
        f"""{store.last_work(waking)} WHERE ({store.first_work(waking)}) < %(midnight)s""",
        dawn=dawn,
        project=reach.project_id,
        next=next_dawn,
        midnight=calendar.start(day + DAY),
    )
    return at
