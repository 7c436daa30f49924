"""Which part of history a search may see."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from memory_core.base.errors import MemcoreError
from memory_core.core import Core
from memory_core.history.reading import source_named
from memory_core.index.documents import minute_of
from memory_core.projects import reach
from memory_core.projects.reach import Reach
from memory_core.store.transaction import Tx


@dataclass(frozen=True)
class Filters:
    """As the caller gave them."""

    project: str | None = None
    source: str | None = None
    since: str | None = None
    until: str | None = None
    include_undone: bool = False
    folder: str | None = None


@dataclass(frozen=True)
class SearchScope:
    reach: Reach
    source: str | None
    since: datetime | None
    until: datetime | None
    include_undone: bool
    sessions: NDArray[np.bool_] | None
    """By session id, whether it is in scope; None if all are."""
    turns: int

    def keep(self, places: NDArray[np.void]) -> NDArray[np.bool_]:
        """Which index entries are in scope."""
        kept = self.in_time(places)
        return kept if self.sessions is None else kept & self.sessions.take(places["session"], mode="clip")

    def in_time(self, places: NDArray[np.void]) -> NDArray[np.bool_]:
        kept = np.ones(len(places), bool)
        if self.since:
            kept &= places["minute"] >= minute_of(self.since)
        if self.until:
            kept &= places["minute"] < minute_of(self.until)
        return kept

    @property
    def narrow(self) -> bool:
        return self.sessions is not None or bool(self.since or self.until)

    @property
    def params(self) -> dict[str, object]:
        return {
            "project": self.reach.project_id,
            "source": self.source,
            "since": self.since,
            "until": self.until,
            "undone": self.include_undone,
        }


# Holds for a turn `t` of a session `s`, given a scope's `params`.
IN_SCOPE = """(%(undone)s OR NOT t.undone) AND (%(project)s::int IS NULL OR s.project_id = %(project)s)
    AND (%(source)s::text IS NULL OR s.source = %(source)s)
    AND (%(since)s::timestamptz IS NULL OR t.at >= %(since)s) AND (%(until)s::timestamptz IS NULL OR t.at < %(until)s)"""


def resolve(tx: Tx, core: Core, filters: Filters) -> SearchScope:
    calendar, source = core.calendar, source_named(filters.source)
    reached = reach.for_reading(tx, core, filters.project, filters.folder)
    since = calendar.start(calendar.parse(filters.since)) if filters.since else None
    until = calendar.bounds(calendar.parse(filters.until))[1] if filters.until else None
    if since and until and since >= until:
        raise MemcoreError("`since` is after `until`, so no day is left. Swap them.")
    if reached.everywhere and not source:
        # Not the highest id: an ingest that is cut off uses ids up.
        turns = tx.value("SELECT sum(last_seq) FROM sessions")
        return SearchScope(reached, None, since, until, filters.include_undone, None, turns or 0)
    [(packed, turns)] = tx.tuples(
        """SELECT string_agg(int4send(id), ''), sum(last_seq) FROM sessions
           WHERE (%(project)s::int IS NULL OR project_id = %(project)s) AND source = coalesce(%(source)s, source)""",
        project=reached.project_id,
        source=source,
    )
    ids = np.frombuffer(packed or b"", ">i4")
    sessions = np.zeros(ids.max(initial=0) + 2, bool)
    sessions[ids] = True
    return SearchScope(reached, source, since, until, filters.include_undone, sessions, turns or 0)
