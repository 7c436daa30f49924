"""What a subagent is told as it starts, since it gets no handoff."""

from itertools import zip_longest

from memory_core.base.text import aside
from memory_core.recall import lessons
from memory_core.recall.handoff import pack
from memory_core.recall.reminders import failure
from memory_core.recall.reminders.model import Line, Listener
from memory_core.store.transaction import Tx


def lines(tx: Tx, listener: Listener) -> list[Line]:
    """Preferences and lessons take turns, so that neither uses up the room."""
    preferences = [
        Line(item.citation, f"The user prefers: {item.text} [{item.citation}]{aside(item.remark)}")
        for item in pack.preferences(tx, listener.project_id, listener.calendar)
        if item.citation
    ]
    learned = [failure.line_of(lesson, listener) for lesson in lessons.recurring(tx, listener.project_id)]
    return [line for pair in zip_longest(preferences, learned) for line in pair if line]
