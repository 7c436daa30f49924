"""A project's latest sessions, as far as a handoff needs them."""

import os
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from ingest.activity import shell, verdicts
from memory_core.history import reading, work
from memory_core.history.rows import CallRow
from memory_core.history.threads.grouping import is_own
from memory_core.projects.workspace import Workspace
from memory_core.store.transaction import Tx, ints

_LATEST, _OF_BRANCH, _WORKED, _SCRIPTS = 8, 4, 3, 2
_SEARCHED = 200
_CALLS = 150


@dataclass(eq=False)
class RecentSession:
    id: int
    name: str
    source: str
    checkout: str
    last_at: datetime
    branch: str | None
    scripted: bool
    """Only programs prompted it."""
    elsewhere: bool = False
    """It was in another worktree or clone that still exists."""
    calls: list[CallRow] = field(default_factory=list)
    """After `add_calls`: the last commands and edits, subagents' included, and all planning."""


class Prompt(NamedTuple):
    session: RecentSession
    turn: int
    text: str


def _select(tx: Tx, condition: str, until: datetime | None, **params: object) -> list[RecentSession]:
    rows = tx.tuples(
        f"""SELECT s.id, name, source, checkout, t.at, t.branch, {reading.UNATTENDED} FROM sessions s, LATERAL (
               SELECT at, branch FROM turns WHERE session_id = s.id AND NOT undone AND at <= coalesce(%(until)s, at)
               ORDER BY seq DESC LIMIT 1) t
           WHERE parent IS NULL AND {condition} ORDER BY t.at DESC, s.id DESC""",
        until=until,
        **params,
    )
    return [RecentSession(*row) for row in rows]


def named(tx: Tx, project_id: int, name: str) -> list[RecentSession]:
    return _select(tx, "project_id = %(project)s AND name = %(name)s", None, project=project_id, name=name)[:1]


def sessions(tx: Tx, project_id: int, workspace: Workspace | None, until: datetime | None) -> list[RecentSession]:
    """Latest first: the user's latest, those of this branch, and the latest that did work, also a script's.

    So neither quick questions nor scripts push the user's work out.
    """
    found = _select(tx, "project_id = %(project)s", until, project=project_id)
    users, scripts = [s for s in found if not s.scripted], [s for s in found if s.scripted][:_SEARCHED]
    worked = set(
        tx.values(
            f"""SELECT s FROM unnest(%(ids)s::int[]) s, LATERAL (
                    SELECT FROM calls r WHERE session_id = s AND {work.NOTABLE} AND at <= coalesce(%(until)s, at) LIMIT 1) c""",
            ids=ints(session.id for session in [*users[:_SEARCHED], *scripts]),
            until=until,
        )
    )
    branch = workspace.branch if workspace else None
    chosen = {
        *users[:_LATEST],
        *[s for s in users if is_own(branch) and s.branch == branch][:_OF_BRANCH],
        *[s for s in users if s.id in worked][:_WORKED],
    }
    since = min((session.last_at for session in chosen), default=None)
    chosen.update([s for s in scripts if s.id in worked and (since is None or s.last_at >= since)][:_SCRIPTS])
    for session in chosen if workspace else ():
        has_git = os.path.exists(os.path.join(session.checkout, ".git"))
        session.elsewhere = bool(workspace and session.checkout != workspace.root and has_git)
    return [session for session in found if session in chosen]


def add_calls(tx: Tx, sessions: list[RecentSession], until: datetime | None, limit: int = _CALLS) -> None:
    chosen = {session.id: session for session in sessions}
    owners = reading.owners(tx, chosen)
    latest = f"""r.key = ANY(ARRAY(
        SELECT key FROM unnest(%(ids)s::int[]) s, LATERAL (
            (SELECT key FROM calls WHERE session_id = s AND (paths IS NOT NULL OR command IS NOT NULL)
             AND at <= coalesce(%(until)s, at) ORDER BY at DESC LIMIT {limit})
            UNION SELECT key FROM calls WHERE session_id = s AND plan IS NOT NULL AND at <= coalesce(%(until)s, at)) c))"""
    for call in work.live_calls(tx, latest, ids=ints(owners), until=until):
        if call.plan is None or call.session_id in chosen:
            call.session_id = owners[call.session_id]
            chosen[call.session_id].calls.append(call)


def unresolved_failures(calls: list[CallRow]) -> list[CallRow]:
    """Commands that failed, latest first, unless an edit, a commit or a working run of the same task followed.

    Looking around, tests and throwaway scripts are not meant.
    """
    failing: dict[tuple[str, ...], CallRow] = {}
    for call in calls:
        if call.commits or call.changed:
            failing.clear()
        if not call.command or call.ok is None:
            continue
        tasks = [tuple(words[:2]) for words in shell.tasks(call.command)]
        told_as_test = call.passed is not None or call.summary == verdicts.NONE_RAN
        for task in tasks if call.ok else tasks[:1]:
            failing.pop(task, None)
        if tasks and not (call.ok or told_as_test or "\n" in call.command.strip()) and call.exit_code:
            failing[tasks[0]] = call
    return list(failing.values())[::-1]


def last(sessions: list[RecentSession]) -> RecentSession:
    """The user's latest, or a script's where the user has none."""
    return next((session for session in sessions if not session.scripted), sessions[0])


def beside_last(tx: Tx, sessions: list[RecentSession], until: datetime | None) -> list[Prompt]:
    """Where sessions overlap, the one active last need not be the one that started last, or that the user spoke in last.

    Those are returned with their last prompts.
    """
    users = {session.id: session for session in sessions if not session.scripted}
    rows = tx.rows(
        """SELECT s.id, first_at, t.id AS turn, t.at, t.text FROM sessions s, LATERAL (
               SELECT id, at, left(text, 1000) AS text FROM turns WHERE session_id = s.id AND role = 'user' AND NOT undone
               AND at <= coalesce(%(until)s, at) ORDER BY seq DESC LIMIT 1) t
           WHERE s.id = ANY(%(ids)s::int[]) ORDER BY s.id""",
        ids=ints(users),
        until=until,
    )
    latest = sorted(rows, key=lambda row: row.at)[-1:] + sorted(rows, key=lambda row: row.first_at)[-1:]
    return [Prompt(users[row.id], row.turn, row.text) for row in dict.fromkeys(latest) if row.id != last(sessions).id]
