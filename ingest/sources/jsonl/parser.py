"""Turns one file's lines into records, and keeps private spans out of them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from ingest.masking import private
from ingest.masking.echoes import Echoes
from ingest.records import Record, Result
from ingest.sources.jsonl.files import lines_of

_PRIVATE_TAG = re.compile(rb"< ?(?i:private)")


class State(msgspec.Struct, omit_defaults=True):
    """What a parser must know to go on from a cursor. It holds no conversation text."""

    session: str = ""
    at: datetime | None = None
    turn: int | None = None
    unparsed: int = 0
    private: str = ""
    """The private tags that the reply's last block left open."""
    has_private: bool = False
    """There are private spans before the cursor. They are read from the file again, so that none is stored."""


S = TypeVar("S", bound=State)


class Parser(ABC, Generic[S]):
    """Reads one file's lines in order, and appends what they hold to `records`."""

    state_type: ClassVar[type[Any]]

    def __init__(self, path: Path, home: Path, state: bytes = b"{}") -> None:
        self.path, self.home = path, home
        self.state: S = msgspec.json.decode(state, type=self.state_type)
        self.records: list[Record] = []
        self.unknown = 0
        self.echoes = Echoes()

    @abstractmethod
    def read(self, line: bytes) -> None:
        """Take in one record.

        Raises:
            msgspec.DecodeError: The line is not JSON, or a known record has an unknown shape.
        """

    @staticmethod
    @abstractmethod
    def spoken(line: bytes) -> str:
        """The prompt or reply in a record, unmasked; empty if it holds neither."""

    def reached_end(self) -> None:
        """Give out what was held back for a later record, which may never come."""

    def parent_files(self) -> list[Path]:
        """The transcripts whose private spans this file may repeat, as far as the lines read so far tell."""
        return []

    def resume(self, offset: int) -> None:
        """Learn again the private spans that were read before the cursor."""
        if self.state.has_private:
            self.learn_private(self.echoes, self.path, offset)
        self.inherit_private()

    def inherit_private(self) -> None:
        for path in self.parent_files():
            self.learn_private(self.echoes, path)

    def learn_private(self, echoes: Echoes, path: Path, end: int | None = None) -> None:
        with suppress(OSError):
            status = path.stat()
            for span in _private_spans(self.spoken, path, end, (status.st_size, status.st_mtime_ns)):
                echoes.learn(span)

    def note_private(self, text: str) -> None:
        """Learn the private spans of a prompt or reply."""
        if private.has_tag(text):
            for span in private.contents(text):
                self.echoes.learn(span)
                self.state.has_private = True

    def take(self, line: bytes) -> None:
        """Read one record, and hide what it repeats of a private span."""
        first = len(self.records)
        try:
            self.read(line)
        finally:
            if self.echoes.known:
                for record in self.records[first:]:
                    self.echoes.hide_in(record)

    def not_understood(self) -> None:
        self.unknown += 1
        self.state.unparsed += 1

    def ended(self, result: Result) -> None:
        result.at = self.state.at
        self.records.append(result)

    def clock(self, stamp: object) -> datetime:
        """The record's time. One without a believable time takes that of the record before it."""
        try:
            at = datetime.fromisoformat(stamp)  # type: ignore[arg-type]
            if 2000 <= at.year <= 2200:
                self.state.at = at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
        except (TypeError, ValueError):
            pass
        if self.state.at is None:
            self.state.at = datetime.fromtimestamp(self.path.stat().st_mtime, UTC)
        return self.state.at


@lru_cache(64)
def _private_spans(spoken: Callable[[bytes], str], path: Path, end: int | None, version: object) -> tuple[str, ...]:
    """The private spans in a transcript's first `end` bytes. `version` keeps the cache from serving a changed file."""
    spans = []
    for line in lines_of(str(path), end):
        if _PRIVATE_TAG.search(line):
            with suppress(ValueError, RecursionError):
                spans += private.contents(spoken(line))
    return tuple(spans)
