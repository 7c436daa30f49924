"""What the reader of OpenCode's chats remembers between two reads. It holds no conversation text."""

from typing import Literal

from msgspec import Struct

from ingest.sources.opencode.rows import START, Place


class State(Struct, array_like=True):
    """After the last message that will not change."""

    place: Place = START
    prompt: int = 0
    """Stands for the latest `user` message in the keys of what follows it."""
    turn: int | None = None
    plan: int | None = None
    expects: Literal["", "interjection", "shell", "replay"] = ""
    """What the next message is, where it cannot tell itself."""
    private: str = ""
    """The private tags that the last reply left open."""
    has_private: bool = False


class Mark(Struct, array_like=True):
    """How far one session has been read."""

    state: State
    seen: Place = START
    """The last message that gave records, finished or not."""
    seen_until: float = 0
    stamp: int = 0
    tail: int | None = None
    """Stands for the unfinished messages, if any, since their rows change with no trace in the session's."""


class Cursor(Struct):
    marks: dict[str, Mark] = {}
    unparsed: int = 0
