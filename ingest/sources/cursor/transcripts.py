"""The agent's transcripts: prompts, replies and calls, with no ids, no results and at best a time for each prompt."""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from ingest.records import Damage, Result, SessionFacts
from ingest.sources.cursor import SOURCE, editor, folders, speech, tools
from ingest.sources.cursor.chat import Chat, Place
from ingest.sources.cursor.messages import Message, Use
from ingest.sources.fields import identifier, redact_name
from ingest.sources.files import describe, walk
from ingest.sources.jsonl.files import lines_of
from ingest.sources.reader import Piece, Transcript

FOLDER = "agent-transcripts"
_HIDDEN_THOUGHT = re.compile(r"^\[REDACTED\]$|\s*\[REDACTED\]\s*\Z", re.MULTILINE)


class Content(msgspec.Struct):
    content: str | list[dict[str, Any]] = ""


class Line(msgspec.Struct):
    role: str = ""
    type: str = ""
    message: Content | str | None = None


class Cursor(msgspec.Struct):
    place: Place = msgspec.field(default_factory=Place)
    cwd: str = ""
    in_editor: bool = False
    lines: int = 0


def find(home: Path, unreadable: list[OSError]) -> Iterator[Transcript]:
    for folder in sorted(home.glob(f"projects/*/{FOLDER}")):
        for path in sorted(walk(folder, (".jsonl",), unreadable)):
            with suppress(FileNotFoundError):
                if transcript := describe(SOURCE.name, home, path, path):
                    yield transcript


def read_on(transcript: Transcript, saved: bytes | None) -> Piece:
    """A chat that the editor holds is left to its database, even after it is deleted there."""
    path, cursor = Path(transcript.path), msgspec.json.decode(saved or b"{}", type=Cursor)
    piece = Piece(transcript, [], b"", size=0, first=saved is None)
    cursor.in_editor = cursor.in_editor or editor.holds(path.stem)
    if not cursor.in_editor:
        _read(path, cursor, piece)
    piece.cursor = msgspec.json.encode(cursor)
    return piece


def _read(path: Path, cursor: Cursor, piece: Piece) -> None:
    data = path.read_bytes()
    lines = data.split(b"\n")
    if not _decode(lines[-1]):  # A whole last line counts without its newline.
        piece.waiting = bool(lines.pop())
    cursor.cwd = cursor.cwd or redact_name(folders.of_transcript(_project(path), data))
    chat, offset = _chat(path, cursor, lines, piece.transcript.modified), 0
    for index, raw in enumerate(lines):
        if index >= chat.start and raw.strip():
            piece.size += len(raw) + 1
            if (line := _decode(raw)) is None:
                piece.damage += [Damage(offset, "the line is not a whole JSON record")] if index >= cursor.lines else []
                piece.unparsed += 1
            elif message := _message(line):
                chat.take(index, message)
                piece.unparsed = 0
            elif line.type != "turn_ended":
                piece.unknown, piece.unparsed = piece.unknown + (index >= cursor.lines), piece.unparsed + 1
        offset += len(raw) + 1
    (piece.records, cursor.place), cursor.lines = chat.end(), len(lines)


def _chat(path: Path, cursor: Cursor, lines: list[bytes], modified: float) -> Chat:
    """A subagent's file is `PARENT/subagents/ID.jsonl`, beside `PARENT/PARENT.jsonl`."""
    parent = path.parents[1] if path.parent.name == "subagents" else None
    facts = SessionFacts(
        SOURCE.name, identifier(path.stem), cursor.cwd, parent=identifier(parent.name) if parent else None
    )
    chat = Chat(facts, list(map(zlib.crc32, lines)), cursor.place, datetime.fromtimestamp(modified, UTC))
    if parent:
        with suppress(FileNotFoundError):
            tagged = (raw for raw in lines_of(str(parent / f"{parent.name}.jsonl")) if b"private" in raw.lower())
            chat.inherit_private(_text(_blocks(line)) for line in map(_decode, tagged) if line)
    return chat


def _project(path: Path) -> Path:
    return next(folder.parent for folder in path.parents if folder.name == FOLDER)


def _decode(raw: bytes) -> Line | None:
    try:
        return msgspec.json.decode(raw, type=Line)
    except (ValueError, RecursionError):
        return None


def _blocks(line: Line) -> list[dict[str, Any]]:
    content = line.message.content if isinstance(line.message, Content) else line.message or ""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(blocks: list[dict[str, Any]]) -> str:
    return "\n\n".join(str(block.get("text") or "") for block in blocks if block.get("type") == "text")


def _message(line: Line) -> Message | None:
    blocks = _blocks(line)
    if line.role == "user":
        typed, at = speech.unwrapped(_text(blocks))
        return Message(at, speech.of_prompt(typed))
    if line.role == "assistant":
        uses = [_use(block) for block in blocks if block.get("type") == "tool_use"]
        return Message(reply=_HIDDEN_THOUGHT.sub("", _text(blocks)), uses=uses)
    return None


def _use(block: dict[str, Any]) -> Use:
    """No result is written. An edit is taken to have been made; of a command, nothing is assumed."""
    use = tools.use_of(str(block.get("name")), tools.as_object(block.get("input")))
    use.result = Result(0, True) if use.tool in tools.EDITS else None
    return use
