"""One thing that a search found."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field


class Hit(Struct):
    kind: Literal["turn", "commit", "change", "failure", "card", "note"]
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
    """The ids of older turns that say nearly the same."""
