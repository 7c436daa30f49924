"""Reads and rewrites one rollout file. In a paginated file no line may move: forks and the display store byte offsets."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from ingest.sources.codex.files import rollout_id
from ingest.sources.jsonl.files import MAX_LINE, READ_ERRORS, open_transcript
from memory_core.base.text import count
from memory_core.clients.rescue.homes import Refusal

_SETTINGS = b'"thread_settings_applied"'
_ENCRYPTED = b'"encrypted_content"'
_STRIPPED = b'"payload":{"type":"other"}'


class NoRoom(Refusal):
    """The provider's name is too long for this thread."""


class Base(Struct):
    """The rollout that holds a segment's earlier history, and the byte at which that history ends."""

    rollout: str
    end: int


class Segment(Struct):
    """One rollout file of a thread."""

    path: Path
    meta: dict[str, Any]
    """The payload of line 1."""
    paginated: bool
    bare: bool
    """In the oldest format, whose lines have no payload wrapper."""

    @property
    def id(self) -> str:
        return rollout_id(self.path.name)

    @property
    def plain_path(self) -> Path:
        """The index names this, even when the file is compressed."""
        return self.path.with_name(self.path.name.removesuffix(".zst"))

    @property
    def base(self) -> Base | None:
        base = self.meta.get("history_base")
        if not isinstance(base, dict):
            return None
        return Base(str(base.get("thread_id")), int(base.get("end_byte_offset") or 0))


class Rewrite(Struct, frozen=True):
    provider: str
    model: str | None = None
    strip_encrypted: bool = False
    is_current: bool = True


class Survey(Struct):
    """What rewriting a file found."""

    changes: bool = False
    size: int = 0
    encrypted_reasoning: bool = False
    encrypted_summary: bool = False


def _parse(line: bytes) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) and isinstance(record.get("payload", {}), dict) else {}


def _dump(record: dict[str, Any]) -> bytes:
    return json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def lines(path: Path) -> Iterator[bytes]:
    try:
        with open_transcript(str(path)) as file:
            yield from file
    except READ_ERRORS as error:
        raise Refusal(f"{path} cannot be read: {error}. Repair or remove it.") from error


def read_header(path: Path) -> Segment | None:
    try:
        with open_transcript(str(path)) as file:
            record = _parse(file.readline(MAX_LINE))
    except READ_ERRORS:
        return None
    meta = record.get("payload", record)
    if record.get("type", "session_meta") != "session_meta" or not isinstance(meta.get("id"), str):
        return None
    return Segment(path, meta, "ordinal" in record or meta.get("history_mode") == "paginated", "payload" not in record)


def rewritten(segment: Segment, edit: Rewrite, survey: Survey) -> Iterator[bytes]:
    """The file's new lines. `survey` is filled in on the way."""
    settings, ordinal, line = None, -1, b""
    for number, line in enumerate(lines(segment.path)):
        new = line
        if number == 0 or (not segment.paginated and b'"session_meta"' in line):
            new = _retagged(line, edit.provider, segment)
        elif _SETTINGS in line and (record := _parse(line)).get("payload", {}).get("type") == "thread_settings_applied":
            settings = record
        elif _ENCRYPTED in line:
            new = _without_reasoning(line, edit, survey)
        if segment.paginated and (found := _ordinal(line)) is not None:
            ordinal = found
        survey.changes |= new != line
        survey.size += len(new)
        yield new
    if segment.path.suffix == ".zst" and not line.endswith(b"\n"):
        raise Refusal(f"{segment.path} is cut short. Repair or remove it.")
    if settings and edit.is_current and (event := _new_settings(settings, edit, ordinal)):
        if not line.endswith(b"\n"):
            event = b"\n" + event
        survey.changes, survey.size = True, survey.size + len(event)
        yield event


def dry_run(segment: Segment, edit: Rewrite) -> Survey:
    """Raises Refusal if the file cannot be rewritten."""
    survey = Survey()
    for _ in rewritten(segment, edit, survey):
        pass
    return survey


def _ordinal(line: bytes) -> int | None:
    head, found, rest = line[:120].partition(b'"ordinal":')
    digits = rest.partition(b",")[0].strip()
    if found and digits.isdigit() and b"payload" not in head and line.rstrip().endswith(b"}"):
        return int(digits)
    ordinal = _parse(line).get("ordinal")
    return ordinal if isinstance(ordinal, int) else None


def _fitted(record: dict[str, Any], line: bytes) -> bytes:
    body = line.rstrip(b"\r\n")
    return _dump(record).ljust(len(body)) + line[len(body) :]


def _retagged(line: bytes, provider: str, segment: Segment) -> bytes:
    record = _parse(line)
    if record.get("type") != "session_meta" or (meta := record.get("payload", {})).get("model_provider") == provider:
        return line
    meta["model_provider"] = provider
    if segment.paginated and len(_fitted(record, line)) > len(line) and meta.get("session_id") == meta.get("id"):
        del meta["session_id"]  # Codex takes a missing one to be the thread's own id.
    if (excess := len(new := _fitted(record, line)) - len(line)) and segment.paginated:
        raise NoRoom(
            f"The name {provider!r} does not fit into line 1 without moving stored offsets. "
            f"Name the provider with {count(excess, 'character')} fewer, or use `memcore codex bridge`."
        )
    return new


def _without_reasoning(line: bytes, edit: Rewrite, survey: Survey) -> bytes:
    record = _parse(line)
    payload = record.get("payload", {})
    is_reasoning = record.get("type") == "response_item" and payload.get("type") == "reasoning"
    encrypted = is_reasoning and bool(payload.get("encrypted_content"))
    survey.encrypted_reasoning |= encrypted
    survey.encrypted_summary |= record.get("type") == "compacted" or payload.get("type") == "compaction"
    return _fitted(record | {"payload": {"type": "other"}}, line) if encrypted and edit.strip_encrypted else line


def _new_settings(last: dict[str, Any], edit: Rewrite, ordinal: int) -> bytes | None:
    """Whenever Codex rebuilds its index, it takes the provider from the last of these events."""
    old = last["payload"].get("thread_settings") or {}
    new = old | {"model_provider_id": edit.provider} | ({"model": edit.model} if edit.model else {})
    if new == old:
        return None
    event = last | {"payload": last["payload"] | {"thread_settings": new}}
    if "ordinal" in last:
        event["ordinal"] = ordinal + 1
    return _dump(event) + b"\n"


def line_digests(path: Path, until: int | None = None) -> list[bytes]:
    """A digest of each line that retagging leaves alone. With `until`, stop at that byte and include every line's offset."""
    digests, offset = [], 0
    for line in lines(path):
        if until is not None and offset >= until:
            break
        offset += len(line)
        retaggable = b'"session_meta"' in line[:200] or any(mark in line for mark in (_SETTINGS, _ENCRYPTED, _STRIPPED))
        digest = b"" if retaggable else hashlib.sha256(line).digest()
        if until is not None:
            digests.append(b"%d:" % offset + digest)
        elif digest:
            digests.append(digest)
    return digests
