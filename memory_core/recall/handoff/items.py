"""The statements that a pack is made of, and the sections that they fall into."""

from datetime import date
from typing import NamedTuple

from msgspec import Struct


class Section(NamedTuple):
    title: str
    noun: str
    priority: int
    """That of its first item, when not all fit."""
    step: int
    """How much each further item gives up."""


SECTIONS = {
    "objective": Section("Objective", "objective", 100, 10),
    "request": Section("Where work stopped", "detail", 99, 2),
    "ruling": Section("The user decided", "ruling", 95, 3),
    "plan": Section("The plan", "plan item", 92, 2),
    "step": Section("Open plan items", "plan item", 92, 3),
    "commit": Section("Commits", "commit", 84, 8),
    "file": Section("Files", "file list", 78, 5),
    "test": Section("Last test results", "test result", 92, 20),
    "failure": Section("Still failing", "failed command", 82, 12),
    "command": Section("Commands that worked", "command", 80, 3),
    "lesson": Section("Lessons", "lesson", 90, 4),
    "open": Section("Other open work", "open thread", 86, 4),
    "finished": Section("Recently finished", "finished thread", 78, 4),
    "constraint": Section("Constraints", "constraint", 96, 2),
    "decision": Section("Decisions", "decision", 88, 2),
    "task": Section("Open tasks", "task", 88, 2),
    "blocker": Section("Blockers", "blocker", 94, 3),
    "failed_attempt": Section("Failed attempts", "failed attempt", 86, 3),
    "fact": Section("Facts", "fact", 78, 2),
    "assumption": Section("Assumptions", "assumption", 76, 3),
    "memory": Section("Standing preferences", "preference", 86, 3),
    "message": Section("Last messages", "message", 84, 4),
}


class Item(Struct):
    section: str
    text: str
    citation: str | None
    source: str
    day: date
    label: str = "unverified"
    reason: str = "as said in the chat"
    remark: str = ""
    """What the pack's text says of its source and label: only what changes how a reader should take it."""
    heading: str = ""
    """Stands in place of its section's title, and gathers the items of one thread."""
    call: int | None = None
    """The call that it tells of, where the cited turn only leads to it."""


class Pack(Struct):
    project: str | None
    header: list[str]
    items: list[Item]

    def groups(self) -> dict[str, list[Item]]:
        """The items under their headings, in the order shown."""
        found: dict[str, list[Item]] = {}
        for item in self.items:
            found.setdefault(item.heading or SECTIONS[item.section].title, []).append(item)
        return found
