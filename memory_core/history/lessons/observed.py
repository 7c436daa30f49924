"""A project's lessons, and their dismissal."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from msgspec import Struct

from memory_core.history.lessons import mistakes, remedies, steps
from memory_core.history.lessons.mistakes import Mistake
from memory_core.history.lessons.remedies import Attempt
from memory_core.store.transaction import Tx, ints

_SESSIONS, _FAILURES = 300, 500
"""How far back a project is read, so that the cost does not grow with the store."""
_OCCURRENCES, _FOLLOWING = 10, 6
"""A remedy is sought after a mistake's last few occurrences, in the next few commands."""
_COLUMNS = "id, session_id, turn_id, at, command, folder, error, coalesce(ok, false) OR passed IS NOT NULL"

Occurrences = list[tuple[Mistake, Attempt]]
"""Of one mistake, the newest first."""


class Lesson(Struct):
    id: str
    command: str
    folder: str | None
    """Where it failed, if that is the cause."""
    error: str
    remedy: str
    remedy_folder: str | None
    times: int
    last_at: datetime
    turn: int | None
    """Where the remedy worked."""
    call: int
    """The remedy's."""


def current(tx: Tx, project_id: int, *, at_least: int = 1, limit: int | None = None) -> list[Lesson]:
    """Those that have not lapsed, the most frequent first."""
    sessions = _sessions(tx, project_id)
    groups = [group for group in _occurrences(tx, project_id, sessions).values() if len(group) >= at_least]
    groups.sort(key=len, reverse=True)
    found = (lesson for group in _not_lapsed(tx, sessions, groups) if (lesson := _lesson(tx, group)))
    return list(islice(found, limit))


def about(tx: Tx, project_id: int, mistake: Mistake) -> Lesson | None:
    """For a mistake that has just been made again, which revives a lesson that had lapsed."""
    group = _occurrences(tx, project_id, _sessions(tx, project_id)).get(mistake.id)
    return _lesson(tx, group) if group else None


def dismiss(tx: Tx, project_id: int, lesson_id: str) -> None:
    query = "INSERT INTO dismissals (project_id, lesson) VALUES (%(project)s, %(lesson)s) ON CONFLICT DO NOTHING"
    tx.run(query, project=project_id, lesson=lesson_id)


def _sessions(tx: Tx, project_id: int) -> str:
    query = f"SELECT id FROM sessions WHERE project_id = %(id)s ORDER BY last_at DESC NULLS LAST LIMIT {_SESSIONS}"
    return ints(tx.values(query, id=project_id))


def _attempts(tx: Tx, condition: str, **params: object) -> Iterator[Attempt]:
    rows = tx.tuples(f"SELECT {_COLUMNS} FROM calls WHERE command IS NOT NULL AND {condition}", **params)
    return (Attempt(*row) for row in rows)


def _occurrences(tx: Tx, project_id: int, sessions: str) -> dict[str, Occurrences]:
    dismissed = set(tx.values("SELECT lesson FROM dismissals WHERE project_id = %(id)s", id=project_id))
    failed = f"session_id = ANY(%(sessions)s::int[]) AND error IS NOT NULL ORDER BY at DESC, id DESC LIMIT {_FAILURES}"
    groups: dict[str, Occurrences] = defaultdict(list)
    for attempt in _attempts(tx, failed, sessions=sessions):
        if (mistake := mistakes.find(attempt.command, attempt.error or "")) and mistake.id not in dismissed:
            groups[mistake.id].append((mistake, attempt))
    return groups


def _lesson(tx: Tx, group: Occurrences) -> Lesson | None:
    found = [
        (mistake, failed, remedy)
        for mistake, failed in group[:_OCCURRENCES]
        if (remedy := remedies.find(mistake, failed, _ran_after(tx, failed)))
    ]
    if not found:
        return None
    mistake, failed, remedy = max(found, key=lambda each: each[2].likeness)
    is_misplaced = (mistake.depends_on_folder or remedy.folder) and not mistake.step.moves
    return Lesson(
        id=mistake.id,
        command=mistake.step.text,
        folder=(failed.folder or None) if is_misplaced else None,
        error=mistake.complaint,
        remedy=remedy.command,
        remedy_folder=remedy.folder,
        times=len(group),
        last_at=group[0][1].at,
        turn=remedy.attempt.turn_id,
        call=remedy.attempt.id,
    )


def _ran_after(tx: Tx, failed: Attempt) -> list[Attempt]:
    condition = f"session_id = %(session)s AND (at, id) > (%(at)s, %(id)s) ORDER BY at, id LIMIT {_FOLLOWING}"
    following = _attempts(tx, condition, session=failed.session_id, at=failed.at, id=failed.id)
    return [attempt for attempt in following if attempt.ran and not mistakes.complaint_in(attempt.error or "")]


def _not_lapsed(tx: Tx, sessions: str, groups: list[Occurrences]) -> Iterator[Occurrences]:
    """Without those whose command that failed last has since worked, in the same folder. The calls are read once."""
    last = [group[0] for group in groups]
    rows = tx.tuples(
        """WITH worked AS MATERIALIZED (
               SELECT command, folder, at FROM calls
               WHERE session_id = ANY(%(sessions)s::int[]) AND command IS NOT NULL AND ok AND error IS NULL)
           SELECT ARRAY(SELECT command FROM worked w WHERE w.at > f.at AND w.folder IS NOT DISTINCT FROM f.folder
                        AND strpos(command, step) > 0 LIMIT 100)
           FROM unnest(%(ats)s::timestamptz[], %(folders)s::text[], %(steps)s::text[]) WITH ORDINALITY f (at, folder, step, n)
           ORDER BY n""",
        sessions=sessions,
        ats=[failed.at for _, failed in last],
        folders=[failed.folder for _, failed in last],
        steps=[mistake.step.bare for mistake, _ in last],
    )
    for group, (mistake, _), (later,) in zip(groups, last, rows, strict=True):
        if not any(mistake.step in steps.of(command) for command in later):
            yield group
