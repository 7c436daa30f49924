"""Shows the user what a session was told. Each citation is looked up, so what was forgotten is gone from here too."""

from datetime import datetime

from msgspec import Struct

from memory_core.base.days import Calendar
from memory_core.base.text import line
from memory_core.store.transaction import Tx, ints

_EXCERPT = 300
_TEXTS = {
    "turn": ("turns", "text"),
    "memory": ("memories", "content"),
    "note": ("notes", "content"),
    "call": ("calls", "coalesce(command, tool)"),
}
_OCCASIONS = {
    "start": "In the handoff",
    "prompt": "At a prompt",
    "failure": "When a command failed",
    "file": "On opening a file",
    "subagent": "At the start",
}


class Cited(Struct):
    ref: str
    text: str
    """How the cited thing begins."""


class Reminder(Struct):
    at: datetime
    moment: str
    subagent: str | None
    cited: list[Cited]

    @property
    def occasion(self) -> str:
        return _OCCASIONS[self.moment] + (f", to subagent {line(self.subagent, 40)}" if self.subagent else "")


def of_session(tx: Tx, name: str) -> list[Reminder]:
    """Oldest first, with what its subagents were told."""
    parent, _, agent = name.partition("/agent-")
    rows = tx.tuples(
        """SELECT at, moment, nullif(agent, ''), ARRAY(SELECT jsonb_array_elements(cited) ->> 'ref') FROM reminders
           WHERE session = %(name)s OR agent = %(agent)s AND session IN (
               SELECT %(parent)s UNION SELECT parent FROM sessions WHERE name = %(name)s) ORDER BY at, id""",
        name=name,
        parent=parent,
        agent=agent or name,
    )
    texts = _texts(tx, {ref for row in rows for ref in row[3] if ref})
    found = [
        Reminder(at, moment, subagent, [Cited(ref, texts[ref]) for ref in refs if ref in texts])
        for at, moment, subagent, refs in rows
    ]
    return [reminder for reminder in found if reminder.cited]


def _texts(tx: Tx, refs: set[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for kind, (table, column) in _TEXTS.items():
        if ids := [int(ref.split()[1]) for ref in refs if ref.startswith(f"{kind} ")]:
            query = f"SELECT id, left({column}, {4 * _EXCERPT + 1}) FROM {table} WHERE id = ANY(%(ids)s::int[])"
            found |= {f"{kind} {number}": line(text, _EXCERPT) for number, text in tx.tuples(query, ids=ints(ids))}
    return found


def text(reminders: list[Reminder], calendar: Calendar) -> str:
    rows = ["## What Memory Core told this session"]
    for reminder in reminders:
        rows.append(f"{reminder.occasion}, {calendar.stamp(reminder.at)}:")
        rows += [f"- “{cited.text}” [{cited.ref}]" for cited in reminder.cited]
    return "\n".join(rows)
