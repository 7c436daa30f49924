"""Days taken together, for charts."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Self

from msgspec import Struct

from memory_core.base.days import DAY, Calendar
from memory_core.cards import store
from memory_core.cards.facts import Facts, Stretch
from memory_core.core import Core
from memory_core.history.threads.model import Thread
from memory_core.store.transaction import Tx

_NAMED_PROJECTS = 5
_WEEKS = 53
_HOUR = timedelta(hours=1)


class Cell(Struct):
    day: date
    turns: int
    level: int
    """0 for no work, else its quartile among the year's days."""


class Column(Struct):
    day: date
    seconds: float
    shares: list[float]
    """Of `seconds`, for each of the period's projects. Projects that ran side by side shrink alike to fit."""
    tokens: int | None


class Period(Struct):
    days: list[Column]
    projects: list[tuple[str, float]]
    seconds: float
    prompts: int
    commits: int
    threads: list[tuple[str, Thread]]
    """Those that changed something, each with its project's name; the latest first."""

    def day_near(self, chosen: date) -> date:
        """The nearest day with work in the same month, or else `chosen` itself."""
        worked = [column.day for column in self.days if column.seconds and column.day.month == chosen.month]
        return min(worked, key=lambda day: abs(day - chosen), default=chosen)


def year_around(tx: Tx, calendar: Calendar, day: date, latest: date) -> list[Cell]:
    """Whole weeks up to the latest work or, for a day before those, up to half a year after it."""
    last = max(day, latest if latest - day < 350 * DAY else day + 180 * DAY)
    first = last - timedelta(last.weekday() + 7 * (_WEEKS - 1))
    days = [first + number * DAY for number in range((last - first).days + 2)]
    starts = list(map(calendar.start, days))
    counts = tx.values(
        """SELECT greatest((SELECT count(*) FROM turns WHERE at >= starts AND at < ends),
                           (EXISTS (SELECT FROM calls WHERE at >= starts AND at < ends))::int)
           FROM unnest(%(starts)s::timestamptz[], %(ends)s::timestamptz[]) d (starts, ends)""",
        starts=starts[:-1],
        ends=starts[1:],
    )
    busy = sorted(filter(None, counts))
    return [Cell(d, n, n and 1 + 4 * bisect_left(busy, n) // len(busy)) for d, n in zip(days, counts, strict=False)]


def summarise(core: Core, first: date, last: date) -> Period:
    facts = {card.day: card.facts for card in store.day_cards(core, first, last) if card.day}
    spent: Counter[str] = Counter()
    for project in (project for day in facts.values() for project in day.projects):
        spent[project.name] += round(project.seconds)
    named = [name for name, _ in spent.most_common(_NAMED_PROJECTS)]

    def by_project(day: Facts) -> list[float]:
        seconds = {project.name: project.seconds for project in day.projects}
        return [*(seconds.pop(name, 0) for name in named), sum(seconds.values())]

    def column(day: date) -> Column:
        if day not in facts:
            return Column(day, 0, [], 0)
        parts, whole = by_project(facts[day]), facts[day].seconds
        return Column(day, whole, [whole * part / (sum(parts) or 1) for part in parts], facts[day].tokens.output)

    columns = [column(first + number * DAY) for number in range((last - first).days + 1)]
    totals = [sum(parts) for parts in zip(*map(by_project, facts.values()), strict=True)]
    return Period(
        days=columns,
        projects=[(name, seconds) for name, seconds in zip([*named, "Others"], totals, strict=False) if seconds],
        seconds=sum(day.seconds for day in facts.values()),
        prompts=sum(day.prompts for day in facts.values()),
        commits=sum(len(project.commits) for day in facts.values() for project in day.projects),
        threads=_threads(facts.values()),
    )


def _threads(days: Iterable[Facts]) -> list[tuple[str, Thread]]:
    """A branch's days are one thread: its last, with the pull requests of all."""
    found: dict[object, tuple[str, Thread]] = {}
    for project in (project for day in days for project in day.projects):
        for thread in (thread for thread in project.threads if thread.worked):
            key = (project.name, thread.branch) if thread.own_branch else thread.started
            if key in found:
                _, earlier = found.pop(key)
                thread.title = thread.title if thread.tickets and not earlier.tickets else earlier.title
                thread.tickets[:0] = earlier.tickets
            found[key] = project.name, thread
    return sorted(found.values(), key=lambda named: named[1].ended, reverse=True)


@dataclass(frozen=True)
class Hours:
    """The whole hours in which a day's work fell, as a scale from 0 to 100."""

    calendar: Calendar
    start: datetime
    count: int

    @classmethod
    def of(cls, facts: Facts, calendar: Calendar, day: date) -> Self:
        midnight = calendar.start(day)
        start = midnight + (facts.stretches[0].start - midnight) // _HOUR * _HOUR
        return cls(calendar, start, (facts.stretches[-1].end - start) // _HOUR + 1)

    @property
    def ticks(self) -> list[tuple[int, float]]:
        hours = range(0, self.count + 1, -(-self.count // 6))
        return [
            (self.calendar.local(self.start + hour * _HOUR).hour, round(100 * hour / self.count, 2)) for hour in hours
        ]

    def place(self, stretch: Stretch) -> tuple[float, float]:
        """Where it begins, and how wide it is."""
        scale = 100 / (3600 * self.count)
        return round((stretch.start - self.start).total_seconds() * scale, 2), round(
            max(stretch.seconds * scale, 0.9), 2
        )
