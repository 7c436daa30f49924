"""Which part of history a search may see."""

from dataclasses import dataclass, replace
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
    outside: bool = False
    """It holds every project but that of its reach."""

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

    def other_projects(self, tx: Tx) -> "SearchScope":
        """What `project=all` would add."""
        return replace(
            self, sessions=sessions_in(tx, self.reach.project_id, self.source, outside=True)[0], outside=True
        )

    def open_notes(self, tx: Tx) -> list[int]:
        """A note belongs to no client, so a search by source has none."""
        [(ids,)] = tx.tuples(
            """SELECT array_agg(id) FROM notes
               WHERE closed_at IS NULL AND project_id = coalesce(%(project)s, project_id) AND %(source)s::text IS NULL
               AND created_at >= coalesce(%(since)s, created_at) AND created_at < coalesce(%(until)s::timestamptz, 'infinity')""",
            **self.params,
        )
        return ids or []

    @property
    def narrow(self) -> bool:
        return self.sessions is not None or bool(self.since or self.until)

    @property
    def params(self) -> dict[str, object]:
        return {
            "project": self.reach.project_id,
            "outside": self.outside,
            "source": self.source,
            "since": self.since,
            "until": self.until,
            "undone": self.include_undone,
        }


_SESSION_IN_SCOPE = """(%(project)s::int IS NULL OR s.project_id IS NOT DISTINCT FROM %(project)s) <> %(outside)s
    AND (%(source)s::text IS NULL OR s.source = %(source)s)"""
# Holds for a turn `t` of a session `s`, given a scope's `params`.
IN_SCOPE = f"""(%(undone)s OR NOT t.undone) AND {_SESSION_IN_SCOPE}
    AND (%(since)s::timestamptz IS NULL OR t.at >= %(since)s) AND (%(until)s::timestamptz IS NULL OR t.at < %(until)s)"""


def resolve(tx: Tx, core: Core, filters: Filters) -> SearchScope:
    calendar, source = core.calendar, source_named(filters.source)
    reached = reach.for_reading(tx, core, filters.project, filters.folder)
    since = calendar.start(calendar.parse(filters.since)) if filters.since else None
    until = calendar.bounds(calendar.parse(filters.until))[1] if filters.until else None
    if since and until and since >= until:
        raise MemcoreError(
            "The first day is after the last, so no day is left.", for_callers="Swap `since` and `until`."
        )
    if reached.everywhere and not source:
        # Not the highest id: an ingest that is cut off uses ids up.
        turns = tx.value("SELECT sum(last_seq) FROM sessions")
        return SearchScope(reached, None, since, until, filters.include_undone, None, turns or 0)
    sessions, turns = sessions_in(tx, reached.project_id, source, outside=False)
    return SearchScope(reached, source, since, until, filters.include_undone, sessions, turns)


def sessions_in(tx: Tx, project: int | None, source: str | None, *, outside: bool) -> tuple[NDArray[np.bool_], int]:
    """By session id, whether it is chosen; and how many turns the chosen have."""
    [(packed, turns)] = tx.tuples(
        f"SELECT string_agg(int4send(id), ''), sum(last_seq) FROM sessions s WHERE {_SESSION_IN_SCOPE}",
        project=project,
        source=source,
        outside=outside,
    )
    ids = np.frombuffer(packed or b"", ">i4")
    sessions = np.zeros(ids.max(initial=0) + 2, bool)
    sessions[ids] = True
    return sessions, turns or 0
