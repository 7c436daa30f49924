"""What a session needs back once its client has compacted it: its own goal, instructions, plan and commands."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from ingest.activity import shell
from ingest.sources.known import SOURCES
from memory_core.base.days import Calendar
from memory_core.base.text import first_few, line, quote
from memory_core.history import outcomes, work
from memory_core.history.rows import CallRow
from memory_core.recall.handoff.items import Item
from memory_core.recall.handoff.recent import RecentSession
from memory_core.store.transaction import Tx

_PROMPTS, _COMMANDS, _COMMITS, _FILES = 200, 6, 6, 20
_GOAL, _INSTRUCTION, _PLAN = 1_200, 600, 1_500
_FEWEST_WORDS = 3
"""A shorter prompt, such as "yes" or "go on", says nothing without the turn before it."""
_BOOKKEEPING = ("git", "gh", "cd", "mkdir", "rm", "mv", "cp", "sleep", "sed", "chmod", "touch", "export")


class _Turn(NamedTuple):
    id: int
    at: datetime
    kind: str | None
    context: str | None
    text: str


def items(tx: Tx, session: RecentSession, calendar: Calendar) -> list[Item]:
    def item(section: str, text: str, turn: int | None, at: datetime, heading: str = "") -> Item:
        cited = f"turn {turn}" if turn else None
        return Item(section, text, cited, SOURCES[session.source].label, calendar.day(at), heading=heading)

    said = _turns(tx, session, "role = 'user' AND text NOT LIKE '/compact %%'", "", 1)
    later = _turns(tx, session, "role = 'user'", "DESC", _PROMPTS)
    found = [item("objective", quote(t.text, _GOAL), t.id, t.at, "This session's goal") for t in said]
    for turn in reversed({turn.text: turn for turn in later if turn not in said and _says_something(turn)}.values()):
        text = quote(turn.text, _INSTRUCTION) + (f" (on {quote(turn.context, 140)})" if turn.context else "")
        found.append(item("ruling", text, turn.id, turn.at, "What the user has said since, oldest first"))
    for plan in _turns(tx, session, "kind = 'plan' AND approved IS NOT FALSE", "DESC", 1):
        found.append(item("plan", quote(plan.text, _PLAN), plan.id, plan.at))
    calls = session.calls
    for step in work.open_steps(calls):
        found.append(item("step", quote(step.text) + (" (under way)" if step.started else ""), step.turn, step.at))
    for commit in [commit for commit in outcomes.commits(calls) if not (commit.reset or commit.repository)][-_COMMITS:]:
        text = f"{(commit.sha or '')[:7]} {quote(commit.subject, 100)}".strip()
        found.append(item("commit", text, commit.turn, commit.at))
    files = sorted(work.changed_files(calls, {session.id: session.checkout}), key=lambda file: file.at, reverse=True)
    if files := work.in_project(files):
        found.append(item("file", first_few([file.path for file in files], _FILES, 900), files[0].turn, files[0].at))
    return found + [item("command", f"`{line(c.command or '')}`", c.turn_id, c.at) for c in _commands(calls)]


def _turns(tx: Tx, session: RecentSession, condition: str, order: str, limit: int) -> list[_Turn]:
    rows = tx.tuples(
        f"""SELECT id, at, kind, context, left(text, {4 * _PLAN + 1}) FROM turns
            WHERE session_id = %(id)s AND NOT undone AND {condition} ORDER BY seq {order} LIMIT {limit}""",
        id=session.id,
    )
    return [_Turn(*row) for row in rows]


def _says_something(turn: _Turn) -> bool:
    return bool(turn.context) or len(turn.text.split()) >= _FEWEST_WORDS or not turn.text.isascii()


def _commands(calls: list[CallRow]) -> Iterator[CallRow]:
    """For each program and its task, the last command line that worked. The most used come first."""
    last: dict[tuple[str, ...], CallRow] = {}
    uses: Counter[tuple[str, ...]] = Counter()
    for call in calls:
        command = (call.command or "").strip()
        if call.ok and call.passed is not False and not call.error and "\n" not in command and len(command) <= 200:
            tasks = (tuple(words[:3]) for words in shell.tasks(command) if words[0] not in _BOOKKEEPING)
            if task := next(tasks, None):
                last[task] = call
                uses[task] += 1
    return (last[task] for task, _ in uses.most_common(_COMMANDS))
