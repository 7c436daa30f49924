"""A project's latest sessions, as far as a handoff needs them."""

import os
from dataclasses import dataclass, field
from datetime import datetime

from ingest.activity import shell, verdicts
from memory_core.history import exchanges, reading, work
from memory_core.history.rows import CallRow
from memory_core.projects.workspace import Workspace
from memory_core.store.transaction import Tx, ints

SESSIONS, DETAILED = 8, 3
_SEARCHED = 50
_TURNS, _CALLS = 12, 150


@dataclass
class Said:
    id: int
    role: str
    at: datetime
    text: str
    request: int | None = None
    """The turn that it answers."""
    after_gap: bool = False


@dataclass(eq=False)
class RecentSession:
    id: int
    name: str
    source: str
    checkout: str
    last_at: datetime
    branch: str | None
    worked: bool = False
    """It changed a file, ran tests, committed or planned."""
    elsewhere: bool = False
    """It was in another worktree or clone that still exists."""
    said: list[Said] = field(default_factory=list)
    """The last prompts and final answers."""
    calls: list[CallRow] = field(default_factory=list)
    """The last commands and edits, subagents' included, and all planning."""


def sessions(tx: Tx, project_id: int, workspace: Workspace | None, until: datetime | None) -> list[RecentSession]:
    """Those of the current branch and worktree first, then the others; each group latest first."""
    rows = tx.tuples(
        f"""SELECT s.id, name, source, checkout, t.at, t.branch FROM sessions s, LATERAL (
               SELECT at, branch FROM turns WHERE session_id = s.id AND NOT undone AND at <= coalesce(%(until)s, at)
               ORDER BY seq DESC LIMIT 1) t
           WHERE project_id = %(project)s AND parent IS NULL AND NOT {reading.UNATTENDED} ORDER BY t.at DESC""",
        project=project_id,
        until=until,
    )
    found = [RecentSession(*row) for row in rows]
    branch = workspace.status.branch if workspace and workspace.status else None
    others = {
        c
        for c in {s.checkout for s in found}
        if workspace and c != workspace.root and os.path.exists(os.path.join(c, ".git"))
    }
    for session in found:
        session.elsewhere = session.checkout in others
    here = [s for s in found if not s.elsewhere and (branch is None or s.branch in (branch, None, "HEAD"))]
    _mark_work(tx, [*here[:_SEARCHED], *found[: 2 * SESSIONS]], until)
    worked = [session for session in here if session.worked][:DETAILED]
    latest = here[: SESSIONS - 2]
    chosen = latest + [session for session in worked if session not in latest]
    chosen += [session for session in found[: 2 * SESSIONS] if session not in chosen][: SESSIONS - len(latest)]
    _fill(tx, {session.id: session for session in chosen}, until)
    return chosen


def _mark_work(tx: Tx, found: list[RecentSession], until: datetime | None) -> None:
    worked = tx.values(
        f"""SELECT s FROM unnest(%(ids)s::int[]) s, LATERAL (
                SELECT FROM calls r WHERE session_id = s AND {work.NOTABLE} AND at <= coalesce(%(until)s, at) LIMIT 1) c""",
        ids=ints(session.id for session in found),
        until=until,
    )
    for session in found:
        session.worked = session.id in worked


def _fill(tx: Tx, chosen: dict[int, RecentSession], until: datetime | None) -> None:
    params = {"ids": ints(chosen), "until": until}
    for session_id, *said in tx.tuples(
        f"""SELECT s, id, role, at, left(text, 3000) FROM unnest(%(ids)s::int[]) s, LATERAL (
                SELECT * FROM turns WHERE session_id = s AND NOT undone AND (final OR role IN ('user', 'command'))
                AND kind IS DISTINCT FROM 'answer' AND (role <> 'assistant' OR coalesce((
                    SELECT role <> 'machine' FROM turns asked WHERE session_id = s AND seq < turns.seq
                    AND role <> 'assistant' AND kind IS DISTINCT FROM 'teammate' ORDER BY seq DESC LIMIT 1), true))
                AND at <= coalesce(%(until)s, at) ORDER BY seq DESC LIMIT {_TURNS}) t ORDER BY seq""",
        **params,
    ):
        chosen[session_id].said.append(Said(*said))
    spoken = [said for session in chosen.values() for said in session.said]
    pairing = exchanges.pair(tx, (said.id for said in spoken))
    for turn in spoken:
        turn.request, turn.after_gap = pairing.request_of.get(turn.id), turn.id in pairing.after_gap
    owners = dict(
        tx.tuples(
            """SELECT c.id, s.id FROM sessions s JOIN sessions c ON (c.parent, c.source) = (s.name, s.source)
               WHERE s.id = ANY(%(ids)s::int[])""",
            **params,
        )
    ) | {session_id: session_id for session_id in chosen}
    latest = f"""r.key = ANY(ARRAY(
        SELECT key FROM unnest(%(ids)s::int[]) s, LATERAL (
            (SELECT key FROM calls WHERE session_id = s AND (paths IS NOT NULL OR command IS NOT NULL)
             AND at <= coalesce(%(until)s, at) ORDER BY at DESC LIMIT {_CALLS})
            UNION SELECT key FROM calls WHERE session_id = s AND plan IS NOT NULL AND at <= coalesce(%(until)s, at)) c))"""
    for call in work.live_calls(tx, latest, ids=ints(owners), until=until):
        if call.plan is None or call.session_id in chosen:
            call.session_id = owners[call.session_id]
            chosen[call.session_id].calls.append(call)


def unresolved_failures(calls: list[CallRow]) -> list[CallRow]:
    """Commands that failed and never passed, latest first. Looking around, tests and throwaway scripts are not meant."""
    failing: dict[tuple[str, ...], CallRow] = {}
    lengths = set[int]()
    for call in calls:
        told_as_test = call.passed is not None or call.summary == verdicts.NONE_RAN
        if call.command and call.ok is not None and "\n" not in call.command.strip():
            command = tuple(call.command.replace("2>&1", "").partition(" | ")[0].split())
            failing.pop(command, None)
            # A longer command line that has this one in it, such as `cd app && make`, settles it too.
            for length in lengths if call.ok else ():
                for start in range(len(command) - length + 1):
                    failing.pop(command[start : start + length], None)
            if not call.ok and not told_as_test and not shell.is_probe(call.command):
                failing[command] = call
                lengths.add(len(command))
    return list(failing.values())[::-1]
