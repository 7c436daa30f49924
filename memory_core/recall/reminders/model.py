"""Who is reminded, and of what."""

from dataclasses import dataclass
from datetime import datetime

from memory_core.base.days import Calendar


@dataclass(frozen=True)
class Listener:
    """One context of one agent. A compaction or /clear begins a new one, and a subagent has its own."""

    project_id: int
    session: str
    """The client's id of the session."""
    session_id: int | None
    """The stored session, once its transcript has been read."""
    folder: str
    since: datetime
    """When the context began. What its own session said from then on, the agent still knows."""
    told: frozenset[str]
    """The keys of what this context has been given."""
    calendar: Calendar


@dataclass(frozen=True)
class Line:
    key: str
    """Its citation, such as "turn 12", "call 5", "memory 3" or "note 7"."""
    text: str
    """One dated, cited line or a short group of them, with quoted history kept as text."""
    call: int | None = None
    """The call that it tells of, which is recorded in place of the turn that it cites."""
