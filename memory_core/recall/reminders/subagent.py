"""What a subagent is told as it starts, since it gets no handoff."""

from memory_core.base.text import aside
from memory_core.recall.handoff import pack
from memory_core.recall.reminders.model import Line, Listener
from memory_core.store.transaction import Tx


def lines(tx: Tx, listener: Listener) -> list[Line]:
    return [
        Line(item.citation, f"The user prefers: {item.text} [{item.citation}]{aside(item.remark)}")
        for item in pack.preferences(tx, listener.project_id, listener.calendar)
        if item.citation
    ]
