"""What the reader of Gemini CLI's chats remembers between two reads."""

from datetime import datetime

from ingest.sources.jsonl.parser import State


class GeminiState(State):
    cwd: str = ""
    began: datetime | None = None
    subagent: bool = False
    opened: bool = False
    """The client's own first message has been read."""
    copying: bool = False
    """The client is writing the messages that it keeps once more, under new ids."""
    reply: int | None = None
    typed_at: datetime | None = None
    """When the latest prompt was typed. None while only a program has prompted."""
    interrupted: bool = False
    refused: tuple[int, str] | None = None
    """The key and id of the call that the user has just refused."""
    prompts: list[int] = []  # noqa: RUF012 (msgspec copies empty defaults)
    """The keys of the prompts in a chat that is one document."""
