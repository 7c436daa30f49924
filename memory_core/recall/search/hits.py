"""One thing that a search found."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field


class Hit(Struct):
    kind: Literal["turn", "command", "failure", "change", "commit", "pull request", "issue", "note"]
    citation: str | None
    text: str
    at: datetime
    project: str | None
    source: str | None
    turn_id: int | None = None
    session_id: str | None = None
    role: str | None = None
    undone: bool = False
    score: float = 0
    shares_words: bool = True
    """False if it was found by its meaning or its neighbours alone."""
    similar: list[int] = field(default_factory=list)
    """The ids of other turns that say the same."""
    detail: str | None = None
    """What sort of turn it is, or how a call went."""
    context: str | None = None
    """What the user answered or refused."""
    outcome: str | None = None
    """What made a failed command pass."""
    exchange: int = 0
    """Equal for the hits of one exchange."""
    rank: int = 0
    """Its number in the list, counted through all pages."""
