"""The notes and preferences in a pack."""

import re
from contextlib import suppress
from pathlib import Path

from memory_core.base.days import Calendar
from memory_core.base.errors import MemcoreError
from memory_core.base.text import MAX_STATEMENT, line, quote, read_text
from memory_core.memories.model import Memory
from memory_core.memories.render import overridden_by
from memory_core.projects.notes.render import author
from memory_core.projects.notes.store import Note
from memory_core.projects.workspace import Workspace
from memory_core.recall.handoff import labels
from memory_core.recall.handoff.items import SECTIONS, Item

_INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md")
_RULES = ("ruling", "constraint", "decision", "fact", "memory")


def of_notes(notes: list[Note], workspace: Workspace | None, calendar: Calendar) -> list[Item]:
    branch = workspace.branch if workspace else None
    items = []
    for note in sorted(notes, key=lambda note: list(SECTIONS).index(note.type)):
        label, day, source = labels.of_note(note, workspace), calendar.day(note.created_at), author(note)
        if note.branch and branch and note.branch not in (branch, "HEAD"):
            source += f" on {line(note.branch, 50)}"
        remark = f"{source}, {day}" + (f"; stale: {label.reason}" if label.name == "stale" else "")
        text = quote(note.content, MAX_STATEMENT)
        items.append(Item(note.type, text, f"note {note.id}", source, day, label.name, label.reason, remark))
    return items


def of_memory(memory: Memory, newer: int | None, calendar: Calendar) -> Item:
    source = "the user" if memory.source == "user" else "the user, through an agent"
    day, warning = calendar.day(memory.affirmed_at), [overridden_by(newer)] if newer else []
    reason, remark = "; ".join(["a stated preference", *warning]), "; ".join([str(day), *warning])
    return Item("memory", quote(memory.content, 600), f"memory {memory.id}", source, day, reason=reason, remark=remark)


def without_known(items: list[Item], workspace: Workspace) -> list[Item]:
    """Without the rules that the project's instruction files state in the same words.

    Claude Code reads one file and Codex the other, so where both exist, both must say it, or one include the other.
    """
    texts = {}
    for name in _INSTRUCTION_FILES:
        with suppress(OSError, MemcoreError):
            if (path := Path(workspace.root, name)).is_file():
                texts[name] = read_text(path)
    known = [_words(text) for text in texts.values() if not any(f"@{name}" in text for name in texts)]
    return [
        item
        for item in items
        if not (known and item.section in _RULES and all(_words(item.text) in text for text in known))
    ]


def _words(text: str) -> str:
    """Each sentence or line between full stops, so that "use tabs" is not found in "never use tabs"."""
    sentences = (" ".join(re.findall(r"\w+", part)) for part in re.split(r"\n|[.!?:]\s", text.casefold()))
    return f".{'.'.join(filter(None, sentences))}."
