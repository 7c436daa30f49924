"""The records of a chat. Older versions keep the same header and messages in one JSON document."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from ingest.sources.jsonl.files import lines_of


class Response(Struct):
    output: Any = None
    error: Any = None


class FunctionResponse(Struct):
    response: Response | None = None


class Part(Struct, rename="camel"):
    text: str | None = None
    thought: Any = None
    function_response: FunctionResponse | None = None
    inline_data: Raw = Raw()


Content = str | Part | list[str | Part] | None


class ToolCall(Struct):
    id: str = ""
    name: str = ""
    args: dict[str, Any] | None = None
    status: str = ""
    timestamp: Any = None
    result: Content = None

    def argument(self, *names: str) -> str:
        """The first of these that is text."""
        return next((value for name in names if isinstance(value := (self.args or {}).get(name), str)), "")


class Tokens(Struct):
    input: Any = 0
    output: Any = 0
    cached: Any = 0
    thoughts: Any = 0
    tool: Any = 0


class Update(Struct):
    summary: str | None = None
    messages: list[Raw] | None = None


class Line(Struct, rename="camel"):
    """A header, a message or a change to earlier ones. A message is written whole again whenever it gains something."""

    session_id: str | None = None
    project_hash: str = ""
    start_time: Any = None
    kind: str | None = None
    summary: str | None = None
    messages: list[Raw] | None = None

    id: str = ""
    type: str = ""
    timestamp: Any = None
    content: Content = None
    display_content: Content = None
    model: str | None = None
    tokens: Tokens | None = None
    tool_calls: list[ToolCall] | None = None

    update: Update | None = field(name="$set", default=None)
    patch: Raw = field(name="$patch", default=Raw())
    rewind_to: str | None = field(name="$rewindTo", default=None)


decode_line = msgspec.json.Decoder(Line).decode


def parts_of(content: Content) -> list[Part]:
    parts = content if isinstance(content, list) else [content]
    return [Part(part) if isinstance(part, str) else part for part in parts if part]


def text_of(content: Content) -> str:
    return "".join(part.text for part in parts_of(content) if part.text and not part.thought)


def calls_with(path: Path, word: str) -> Iterator[ToolCall]:
    """The calls of the messages that hold the word, each time that they were written."""
    with suppress(OSError, ValueError, RecursionError):
        whole = path.suffix == ".json"
        for line in map(bytes, decode_line(path.read_bytes()).messages or ()) if whole else lines_of(str(path)):
            with suppress(ValueError, RecursionError):
                yield from (word.encode() in line and decode_line(line).tool_calls) or ()
