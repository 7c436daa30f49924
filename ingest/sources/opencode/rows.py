"""The shapes of OpenCode's sessions, messages and parts, which are the same in its database and its files."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Any, Protocol

import msgspec
from msgspec import Meta, Struct, field

from ingest.sources.jsonl.repair import salvage

Millis = Annotated[float, Meta(ge=0, le=2**43)]
Place = tuple[float, str]
"""A message's time and id, by which a session is ordered."""
START: Place = (-1, "")
SILENT_PARTS = {"reasoning", "snapshot", "patch", "agent", "retry"}


class Time(Struct):
    created: Millis = 0
    completed: Millis | None = None
    end: Millis | None = None


class Rule(Struct):
    permission: str = ""
    action: str = ""


class Session(Struct):
    id: str
    time: Time
    directory: str = ""
    title: str = ""
    parent: str | None = field(default=None, name="parentID")
    permission: list[Rule] | None = None
    repository: str | None = None
    """The folder of its project, if that is in git."""


class ToolState(Struct):
    status: str = "pending"
    input: Any = None
    output: str | None = None
    error: str | None = None
    metadata: dict[str, Any] | None = None
    time: Time = field(default_factory=Time)


class Part(Struct):
    type: str
    text: str = ""
    synthetic: bool | None = None
    ignored: bool | None = None
    metadata: dict[str, Any] | None = None
    time: Time = field(default_factory=Time)
    tool: str = ""
    state: ToolState = field(default_factory=ToolState)
    tokens: dict[str, Any] | None = None
    mime: str = ""
    command: str | None = None
    overflow: bool | None = None


class Message(Struct):
    role: str
    time: Time
    id: str = ""
    model: str | None = field(default=None, name="modelID")
    summary: Any = None
    """True for the reply that a compaction asked for."""
    finish: str | None = None
    error: Any = None
    parts: list[Part] = []

    @property
    def place(self) -> Place:
        return self.time.created, self.id

    @property
    def ended(self) -> float:
        return max(self.time.created, self.time.completed or 0)


class Chats(Protocol):
    """The database, or the files of earlier versions."""

    def session(self, name: str) -> Session | None: ...

    def messages(self, session: str, after: Place) -> list[Message]:
        """In order, with their parts."""

    def private_messages(self, session: str) -> list[Message]:
        """At least the messages and parts that hold a private tag."""

    def latest(self, session: str, until: Place) -> Message | None:
        """The last message up to that place."""

    def original(self, copy: Message) -> str | None:
        """The session from which a fork copied this message."""


def message_of(name: str, data: str | bytes, parts: Iterable[str | bytes], created: float = 0) -> Message:
    """What cannot be decoded gets a role or a type that no reader knows, and so holds up nothing else."""
    try:
        message = msgspec.json.decode(data, type=Message)
    except (ValueError, RecursionError):
        message = Message("unknown", Time())
    message.id, message.parts = name, list(map(part_of, parts))
    message.time.created = created or message.time.created
    return message


def part_of(data: str | bytes) -> Part:
    try:
        return msgspec.json.decode(data, type=Part)
    except (ValueError, RecursionError):
        repaired, _ = salvage(data.encode() if isinstance(data, str) else data)  # Cut text may split a character.
    try:
        return msgspec.json.decode(b"".join(repaired), type=Part)
    except (ValueError, RecursionError):
        return Part("unknown")


def moment(millis: float) -> datetime:
    return datetime.fromtimestamp(millis / 1000, UTC)
