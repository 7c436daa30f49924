"""Local calendar days."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from memory_core.base.errors import MemcoreError

DAY = timedelta(days=1)
MAX_DAYS = 92


@dataclass(frozen=True)
class Calendar:
    zone: tzinfo | None
    """None is the system's zone."""
    now: Callable[[], datetime]

    def local(self, at: datetime) -> datetime:
        return at.astimezone(self.zone)

    def day(self, at: datetime) -> date:
        return self.local(at).date()

    def today(self) -> date:
        return self.day(self.now())

    def start(self, day: date) -> datetime:
        return datetime.combine(day, time(), self.zone).astimezone(UTC)

    def bounds(self, day: date) -> tuple[datetime, datetime]:
        """The day's first instant and the next day's. They are 23 or 25 hours apart when the clocks change."""
        return self.start(day), self.start(day + DAY)

    def stamp(self, at: datetime) -> str:
        return f"{self.local(at):%Y-%m-%d %H:%M}"

    def parse(self, text: str) -> date:
        word = text.strip().lower()
        if word in ("today", "yesterday"):
            return self.today() if word == "today" else self.today() - DAY
        try:
            moment = datetime.fromisoformat(word.upper())
            if 1971 <= moment.year <= 2999:
                return self.day(moment) if moment.tzinfo else moment.date()
        except ValueError:
            pass
        raise MemcoreError(f"{text[:40]!r} is not a day. Write it as YYYY-MM-DD, or say today or yesterday.")

    def parse_days(self, text: str) -> tuple[date, date] | None:
        """The first and the last day of `A..B`, `week`, `last-week` or `month`. None if the text names no range."""
        word, today = text.strip().lower(), self.today()
        monday = today - today.weekday() * DAY
        named = {
            "week": (monday, today),
            "last-week": (monday - 7 * DAY, monday - DAY),
            "month": (today.replace(day=1), today),
        }
        if ".." not in word:
            return named.get(word)
        start, _, end = word.partition("..")
        first, last = self.parse(start), self.parse(end)
        if last < first:
            raise MemcoreError(f"The range ends before it begins. Write {last}..{first}.")
        if (last - first).days >= MAX_DAYS:
            raise MemcoreError(f"A card covers at most {MAX_DAYS} days. Ask for a shorter range.")
        return first, last
