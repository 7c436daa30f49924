"""What a language model wrote about a day or a session. It is kept beside the card, and never changes its facts."""

from datetime import date, datetime

import msgspec
from msgspec import Struct

from memory_core.base.days import Calendar
from memory_core.store.transaction import Tx

BY_MODEL = "the model "
"""With the model's name, the source of a candidate that came with a narrative."""


class Point(Struct):
    text: str
    turns: list[int]


class Narrative(Struct):
    model: str
    summary: str
    highlights: list[Point]
    open_threads: list[Point]
    written_at: datetime
    outdated: bool


class Scope(Struct, frozen=True):
    """A day or a session."""

    name: str
    day: date | None = None
    starts: datetime | None = None
    ends: datetime | None = None
    session_id: int | None = None

    @property
    def params(self) -> dict[str, object]:
        return msgspec.structs.asdict(self)

    @property
    def turns(self) -> str:
        """A condition on `turns t`."""
        within = "t.at >= %(starts)s AND t.at < %(ends)s" if self.day else "t.session_id = %(session_id)s"
        return f"{within} AND NOT t.undone"

    @property
    def stamp(self) -> str:
        """A query whose result changes when a turn is added, extended or undone. It reads no text."""
        return f"SELECT concat_ws(' ', count(*), sum(t.id), sum(octet_length(t.text))) FROM turns t WHERE {self.turns}"

    @property
    def column(self) -> str:
        return "day" if self.day else "session_id"


def day_scope(calendar: Calendar, day: date) -> Scope:
    return Scope(str(day), day, *calendar.bounds(day))


def session_scope(session_id: int, name: str = "") -> Scope:
    return Scope(f"session {name}", session_id=session_id)


def narrative_of(tx: Tx, scope: Scope) -> Narrative | None:
    row = tx.row(
        f"""SELECT model, summary, highlights, open_threads, written_at, stamp <> ({scope.stamp}) AS outdated
            FROM narratives WHERE {scope.column} = %({scope.column})s""",
        **scope.params,
    )
    return msgspec.convert(row._asdict(), Narrative) if row else None
