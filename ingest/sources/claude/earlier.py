"""Calls and queued prompts that a later record refers to. A cursor holds no text, so the file is read again for them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ingest.records import key_of
from ingest.sources.claude.lines import Block, Line, decode_content, decode_line, text_of
from ingest.sources.jsonl.files import lines_of

_LAST_WITHOUT_ATTACHMENTS = [2, 1, 91]


def attaches_queued_prompts(record: Line) -> bool:
    """Whether the client repeats a prompt that it took from the queue, which it may do only after the next reply."""
    return [int(number) for number in re.findall(r"[0-9]{1,9}", record.version or "")] > _LAST_WITHOUT_ATTACHMENTS


def queued_text(record: Line) -> str:
    return text_of(decode_content(record.content)).strip()


def queued_key(record: Line) -> int:
    return key_of(f"queued {record.timestamp} {queued_text(record)}")


class Earlier:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.calls: dict[str, Block] = {}
        """Those that were read in this run and have no result yet."""
        self.queued: dict[int, Line] = {}

    def call(self, call_id: str, result: Line) -> Block | None:
        if call_id not in self.calls:
            for record in self._records(call_id.encode()):
                if record.type == "user" and record.uuid == result.uuid:
                    break
                content = record.message and record.message.content
                for block in content if isinstance(content, list) else ():
                    if block.id == call_id:
                        self.calls[call_id] = block
        return self.calls.get(call_id)

    def prompt(self, key: int) -> str:
        return queued_text(record) if (record := self.enqueued(key)) else ""

    def enqueued(self, key: int) -> Line | None:
        if key not in self.queued:
            for record in self._records(b'"enqueue"'):
                with suppress(ValueError):
                    self.queued[queued_key(record)] = record
        return self.queued.get(key)

    def _records(self, mark: bytes) -> Iterator[Line]:
        for line in lines_of(str(self._path)):
            if mark in line:
                with suppress(ValueError, RecursionError):
                    yield decode_line(line)
