"""What the diary shows around a day's card."""

from datetime import date

from msgspec import Struct

from memory_core.base.days import DAY
from memory_core.cards import periods, store
from memory_core.core import Core
from memory_core.history import reading
from memory_core.recall.day import Entry


class Surroundings(Struct):
    neighbours: tuple[date | None, date | None]
    """The nearest days with work, before and after."""
    year: list[periods.Cell]
    later: date | None
    """Where to go for the work that came after that year."""
    titles: dict[int, str]
    """Of the day's sessions, by id."""


def surroundings(core: Core, day: date, entry: Entry) -> Surroundings:
    ids = [span.id for project in entry.card.facts.projects for span in project.sessions] if entry.card else []
    with core.db.begin() as tx:
        before = store.latest_day(tx, core.calendar, before=day)
        after = next(store.active_days(tx, core.calendar, day + DAY), None)
        titles = {session.id: session.title for session in reading.where(tx, "s.id = ANY(%(ids)s::int[])", ids=ids)}
        latest = store.latest_day(tx, core.calendar) or day
        year = periods.year_around(tx, core.calendar, day, latest)
        return Surroundings((before, after), year, year[-1].day if year[-1].day < latest else None, titles)


def card_subject(core: Core, card_id: int) -> date | reading.Session:
    with core.db.begin() as tx:
        day, session_id = store.subject_of(tx, card_id)
        return day or reading.where(tx, "s.id = %(id)s", id=session_id)[0]
