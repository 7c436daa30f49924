"""Reads both places where Cursor keeps chats."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from ingest.sources import sqlite
from ingest.sources.cursor import DATABASE, SOURCE, editor, transcripts
from ingest.sources.reader import Piece, Reader, Transcript


class CursorReader(Reader):
    version = 1
    unseen_run = timedelta(hours=2)  # In a transcript, a call has the time of its prompt.

    @classmethod
    def transcripts(cls, home: Path, unreadable: list[OSError]) -> Iterator[Transcript]:
        if database := sqlite.describe(SOURCE.name, home, home / DATABASE):
            yield database
        yield from transcripts.find(home, unreadable)

    @classmethod
    def read_on(cls, transcript: Transcript, cursor: bytes | None) -> Iterator[Piece]:
        if transcript.path.endswith(".jsonl"):
            yield transcripts.read_on(transcript, cursor)
        else:
            yield from editor.read_on(transcript, cursor)

    @classmethod
    def unread(cls, transcript: Transcript, cursor: bytes | None) -> int:
        """What is new in a chat that was read before is little, however large its file."""
        return 0 if cursor else transcript.size
