"""What capture asks of every source: its transcripts, and what each holds past a cursor."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import ClassVar

from msgspec import Struct

from ingest.records import Damage, Record


class UnknownFormat(Exception):
    """A reader raises it for a schema or version that it does not know. The message is shown, so it quotes no chat."""


class Transcript(Struct, gc=False):
    """What one cursor belongs to: a file, a database, or one conversation in a database."""

    source: str
    home: Path
    path: str
    name: str
    """Names the cursor, so it is unique on this machine, and stays the same when the client moves the file."""
    size: int
    modified: float
    signature: str
    """Changes whenever the content does. A transcript is not opened while this stays the same."""


class Piece(Struct):
    """Records, and the cursor to store in the same transaction."""

    transcript: Transcript
    records: list[Record]
    cursor: bytes
    """Only its reader looks inside. It is stored unmasked, so it holds no conversation text."""
    size: int
    """How many bytes were read."""
    first: bool
    """The piece begins at the transcript's start."""
    last: bool = True
    waiting: bool = False
    """The transcript ends in a record that is not finished yet."""
    damage: list[Damage] = []
    unknown: int = 0
    """How many records were of an unknown type."""
    unparsed: int = 0
    """How many records were not understood since the last turn. It keeps growing if the client's format has changed."""


class Reader(ABC):
    version: ClassVar[int]
    """Raise it when the records or the cursor change: what an earlier version read is then read again."""
    unseen_run: ClassVar[timedelta] = timedelta(minutes=1)
    """How long after its time a command may have run, if its end was not recorded."""

    @classmethod
    @abstractmethod
    def transcripts(cls, home: Path, unreadable: list[OSError]) -> Iterable[Transcript]:
        """All in a home, which may not exist, with originals before their copies where that can be told."""

    @classmethod
    @abstractmethod
    def read_on(cls, transcript: Transcript, cursor: bytes | None) -> Iterator[Piece]:
        """What follows the cursor, in at least one piece. Records that were given before may be given again."""

    @classmethod
    def unread(cls, transcript: Transcript, cursor: bytes | None) -> int:
        """About how many bytes follow the cursor."""
        return transcript.size

    @classmethod
    def identify(cls, path: Path) -> Transcript | None:
        """A file outside any home, if this client wrote it."""
        return None
