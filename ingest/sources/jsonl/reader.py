"""What every client's reader shares."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from ingest.masking import private, redact
from ingest.masking.echoes import Echoes
from ingest.records import OWN_OUTPUT_TAG, Record, Result, bounded
from ingest.sources.jsonl.files import MAX_LINE, READ_ERRORS, open_transcript

_MAX_TOKENS = 2**31 - 1
_PRIVATE_TAG = re.compile(rb"< ?(?i:private)")


class State(msgspec.Struct, omit_defaults=True):
    """What a reader must know to go on from a cursor. It holds no conversation text."""

    session: str = ""
    at: datetime | None = None
    turn: int | None = None
    puzzled: int = 0
    """How much was not understood since the last turn. It keeps growing if the client has changed its format."""
    private: str = ""
    """The private tags that the reply's last block left open."""
    has_private: bool = False
    """There are private spans before the cursor. They are read from the file again, so that none is stored."""


S = TypeVar("S", bound=State)


class Reader(ABC, Generic[S]):
    """Reads one file's lines in order, and appends what they hold to `records`."""

    source: ClassVar[str]
    label: ClassVar[str]
    folders: ClassVar[tuple[str, ...]]
    """Where in its home the client writes transcripts."""
    state_type: ClassVar[type[Any]]
    version: ClassVar[int]
    """Raise it when the reader learns to find more: files read by an earlier version are then read again."""

    def __init__(self, path: Path, home: Path, state: bytes = b"{}") -> None:
        self.path, self.home = path, home
        self.state: S = msgspec.json.decode(state, type=self.state_type)
        self.records: list[Record] = []
        self.unknown = 0
        self.echoes = Echoes()

    @staticmethod
    @abstractmethod
    def default_homes(environment: Mapping[str, str | None]) -> list[Path]:
        """Where this client keeps its data for the current user."""

    @staticmethod
    @abstractmethod
    def find(home: Path, unreadable: list[OSError]) -> Iterator[tuple[str, str]]:
        """Each transcript's path, with a name that stays the same when the client moves the file."""

    @staticmethod
    @abstractmethod
    def recognises(record: dict[str, Any]) -> bool:
        """Whether this client wrote the record."""

    @staticmethod
    def order(name: str, modified: float) -> tuple[float, str]:
        """Sorts files so that originals tend to be read before their copies."""
        return modified, name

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

    def parent_files(self) -> list[Path]:
        """The transcripts whose private spans this file may repeat, as far as the lines read so far tell."""
        return []

    def resume(self, offset: int) -> None:
        """Learn again the private spans that were read before the cursor."""
        if self.state.has_private:
            for span in self.private_spans(self.path, offset):
                self.echoes.learn(span)
        self.inherit_private()

    def inherit_private(self) -> None:
        for path in self.parent_files():
            for span in self.private_spans(path):
                self.echoes.learn(span)

    def private_spans(self, path: Path, end: int | None = None) -> tuple[str, ...]:
        try:
            status = path.stat()
        except OSError:
            return ()
        return _private_spans(self.spoken, path, end, (status.st_size, status.st_mtime_ns))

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
        self.state.puzzled += 1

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
    spans, offset = [], 0
    with suppress(*READ_ERRORS), open_transcript(str(path)) as file:
        while (end is None or offset < end) and (line := file.readline(MAX_LINE)):
            offset += len(line)
            if _PRIVATE_TAG.search(line):
                with suppress(ValueError, RecursionError):
                    spans += private.contents(spoken(line))
    return tuple(spans)


def identifier(text: str) -> str:
    """A session's id as it may be stored."""
    return bounded(redact(text))


def without_injected(prompt: str, *tags: str) -> str:
    """The prompt without the blocks that a client, or we, put into it."""
    for name in (OWN_OUTPUT_TAG, *tags) if "</" in prompt else ():
        *closed, rest = prompt.split(f"</{name}>")
        kept = (p.rpartition(f"<{name}>")[0] if f"<{name}>" in p else f"{p}</{name}>" for p in closed)
        prompt = (
            "[pasted from Memory Core] " * (name == OWN_OUTPUT_TAG and f"<{name}>" in prompt and bool(closed))
            + "".join(kept)
            + rest
        )
    return prompt


def token_count(reported: Any) -> int:
    """Providers fill these in, and an odd count must not cost the reply that it came with."""
    try:
        count = int(reported or 0)
    except (TypeError, ValueError, OverflowError):
        return 0
    return count if 0 < count <= _MAX_TOKENS else 0


def walk(folder: Path, suffixes: tuple[str, ...], unreadable: list[OSError]) -> Iterator[str]:
    """The files below a folder. Links are followed, each real folder once."""
    root = os.path.realpath(folder)
    pending, linked = [str(folder)], {root}
    while pending:
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    if entry.name.endswith(suffixes):
                        yield entry.path
                    elif entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    elif entry.is_symlink() and os.path.isdir(entry.path):
                        target = Path(os.path.realpath(entry.path))
                        if not any(target.is_relative_to(seen) or Path(seen).is_relative_to(target) for seen in linked):
                            linked.add(str(target))
                            pending.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            unreadable.append(error)
