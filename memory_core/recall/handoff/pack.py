"""Gathers a project's pack."""

import os
from collections.abc import Iterator
from datetime import datetime

from memory_core.base.days import DAY, Calendar
from memory_core.base.text import line, quote
from memory_core.core import Core
from memory_core.history import exchanges
from memory_core.history.capture import catch_up
from memory_core.history.lessons.render import lesson_text
from memory_core.memories import queries, twins
from memory_core.projects import identity, reach
from memory_core.projects.notes import checkpoints
from memory_core.projects.notes import store as notes
from memory_core.projects.notes.render import checkpoint_line
from memory_core.projects.workspace import Workspace
from memory_core.recall import lessons
from memory_core.recall.handoff import checks, compaction, header, recent, standing, telling, written
from memory_core.recall.handoff.items import Item, Pack
from memory_core.recall.handoff.recent import RecentSession
from memory_core.store.transaction import Tx

BUDGET = 6_000
MAX_BUDGET = 10_000_000
_MEMORIES, _MESSAGES, _OWN_CALLS = 100, 12, 1_000


def gather(
    core: Core,
    project: str | None,
    folder: str | None,
    *,
    include_messages: bool = False,
    checkpoint: str | None = None,
    compacted: str | None = None,
) -> Pack:
    """With a checkpoint: what was known then, checked against the repository as it is now.

    `compacted` names a session that has just lost its context. It gets its own work back, and not that of others.
    """
    catch_up(core)
    calendar = core.calendar
    with core.db.begin() as tx:
        found = (
            checkpoints.project_of(tx, core, project, folder)
            if checkpoint
            else reach.one_project(tx, core, project, folder)
        )
        standing_rules = preferences(tx, found.id if found else None, calendar)
        if found is None:
            return Pack(None, ["# Handoff", "No earlier work is recorded for this folder."], standing_rules)
        root = identity.checkout_of(tx, core, found, project if project and os.path.isabs(project) else folder)
        workspace = Workspace(root) if root else None
        saved = checkpoints.get(tx, found.id, checkpoint) if checkpoint else None
        until = saved.created_at if saved else None
        top = [f"# Handoff: {line(found.name, 80)}"]
        if saved:
            top.append(f"From the checkpoint {checkpoint_line(saved, calendar)}, checked against today's repository.")
        top += header.git_lines(workspace)
        if compacted and (sessions := recent.named(tx, found.id, compacted)):
            recent.add_calls(tx, sessions, None, _OWN_CALLS)
            top.append("This session was compacted. What follows is from its own transcript.")
            items = compaction.items(tx, sessions[0], calendar) + checks.items(sessions, [], workspace, calendar)
        else:
            # Sessions from a wrong clock must not hide the real ones.
            sessions = recent.sessions(tx, found.id, workspace, until or core.now() + DAY)
            sessions = sessions or recent.sessions(tx, found.id, workspace, until)
            beside = recent.beside_last(tx, sessions, until)
            items = _work(tx, found.id, sessions, [prompt.session for prompt in beside], workspace, until, calendar)
            if sessions:
                top += header.since_lines(recent.last(sessions), workspace, calendar)
                top += [header.beside_line(prompt, calendar) for prompt in beside]
        if not saved:
            items += _lessons(tx, found.id, calendar)
        kept = checkpoints.notes_of(tx, saved) if saved else notes.of_project(tx, found.id)
        items += [*written.of_notes(kept, workspace, calendar), *standing_rules]
        if include_messages:
            items += [item for session in reversed(sessions[:2]) for item in _messages(tx, session, until, calendar)]
    return Pack(found.name, top, written.without_known(items, workspace) if workspace else items)


def preferences(tx: Tx, project_id: int | None, calendar: Calendar) -> list[Item]:
    selection = queries.Selection("operational", one_project=True, project_id=project_id)
    memories = sorted(queries.newest(tx, selection, _MEMORIES), key=lambda memory: memory.project_id is None)
    newer = twins.overriding(tx, memories)
    return [written.of_memory(memory, newer.get(memory.id), calendar) for memory in memories]


def _lessons(tx: Tx, project_id: int, calendar: Calendar) -> Iterator[Item]:
    for lesson in lessons.recurring(tx, project_id):
        text, citation = lesson_text(lesson, calendar), f"turn {lesson.turn}" if lesson.turn else None
        day = calendar.day(lesson.last_at)
        yield Item("lesson", text, citation, "observed", day, reason="as the commands ran", call=lesson.call)


def _work(
    tx: Tx,
    project_id: int,
    sessions: list[RecentSession],
    overlapping: list[RecentSession],
    workspace: Workspace | None,
    until: datetime | None,
    calendar: Calendar,
) -> list[Item]:
    pieces = standing.pieces(tx, sessions, workspace, until)
    leading = standing.leading(pieces, sessions, overlapping)
    live = [piece for piece in leading if piece.state == "open" or (piece.is_here and piece.state != "merged")]
    live += [piece for piece in pieces if piece.is_here and piece.thread.tests and piece.state != "merged"][:1]
    tested = [s for s in sessions if any(s.id in piece.thread.sessions[-2:] for piece in live)]
    recent.add_calls(tx, [s for s in sessions if s in tested or s is recent.last(sessions)], until)
    tests = "project_id = %(id)s AND test IS NOT NULL AND created_at <= coalesce(%(until)s, created_at) ORDER BY id DESC LIMIT 20"
    recorded = notes.where(tx, tests, id=project_id, until=until)
    return [
        *(item for piece in leading for item in telling.in_full(piece, calendar, is_first=piece is leading[0])),
        *telling.rulings(pieces, leading, calendar),
        *checks.items(tested, recorded, workspace, calendar),
        *telling.in_brief([piece for piece in pieces if piece not in leading], calendar),
    ]


def _messages(tx: Tx, session: RecentSession, until: datetime | None, calendar: Calendar) -> Iterator[Item]:
    rows = tx.tuples(
        f"""SELECT id, role, at, left(text, 5000) FROM turns WHERE session_id = %(id)s AND NOT undone
            AND (final OR role IN ('user', 'command')) AND at <= coalesce(%(until)s, at)
            ORDER BY seq DESC LIMIT {_MESSAGES}""",
        id=session.id,
        until=until,
    )
    after_gap = exchanges.pair(tx, (row[0] for row in rows)).after_gap
    for turn, role, at, said in reversed(rows):
        speaker, day = "the agent" if role == "assistant" else "the user", calendar.day(at)
        text = quote(said, 1200) + (f" ({exchanges.GAP_NOTICE})" if turn in after_gap else "")
        yield Item("message", text, f"turn {turn}", speaker, day, remark=f"{speaker}, {day}")
