"""A chat's messages, in the one shape that both the transcripts and the editor's rows are brought to."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from ingest.records import Result
from ingest.sources.speech import Speech


class Use(Struct):
    """A tool call, under the name that the transcripts give the tool."""

    tool: str
    given: dict[str, Any]
    result: Result | None = None
    """Its key is filled in later."""
    answers: list[Speech] = []


class Message(Struct):
    at: datetime | None = None
    prompt: Speech | None = None
    reply: str = ""
    uses: list[Use] = []
    model: str | None = None
    tokens: tuple[int, int] = (0, 0)
    """Read and written. Most versions leave them at zero."""
