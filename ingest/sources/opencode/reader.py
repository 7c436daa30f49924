"""Reads OpenCode's database, and the files of its earlier versions."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from ingest.records import Turn, key_of
from ingest.sources import sqlite
from ingest.sources.opencode import SOURCE, files, sessions
from ingest.sources.opencode.database import Database
from ingest.sources.opencode.state import Cursor, Mark, State
from ingest.sources.reader import Piece, Reader, Transcript, UnknownFormat

PIECE = 8 << 20


class OpenCodeReader(Reader):
    version = 1

    @classmethod
    def transcripts(cls, home: Path, unreadable: list[OSError]) -> Iterator[Transcript]:
        """The files stay behind when the client moves them into its database. Each release channel has a database."""
        yield from files.find(home, unreadable)
        yield from filter(None, (sqlite.describe(SOURCE.name, home, p) for p in sorted(home.glob("opencode*.db"))))

    @classmethod
    def unread(cls, transcript: Transcript, cursor: bytes | None) -> int:
        return 0 if cursor else transcript.size

    @classmethod
    def read_on(cls, transcript: Transcript, cursor: bytes | None) -> Iterator[Piece]:
        reading = _Reading(transcript, cursor)
        if transcript.path.endswith(".json"):
            reading.take(files.Files(transcript), Path(transcript.path).stem)
            yield reading.cut(last=True)
        else:
            yield from _read_database(reading, transcript.path)


class _Reading:
    def __init__(self, transcript: Transcript, cursor: bytes | None) -> None:
        self.cursor = msgspec.msgpack.decode(cursor, type=Cursor) if cursor else Cursor()
        self.piece = Piece(transcript, [], b"", 0, first=cursor is None)

    def take(self, chats: Database | files.Files, name: str) -> Mark:
        mark = self.cursor.marks.setdefault(name, Mark(State()))
        if session := chats.session(name):
            records, unknown = sessions.read(chats, session, mark)
            self.piece.records += records
            self.piece.size += chats.size
            self.piece.unknown += unknown
            self.cursor.unparsed = 0 if Turn in map(type, records) else self.cursor.unparsed + unknown
        return mark

    def cut(self, *, last: bool) -> Piece:
        piece, self.piece = self.piece, Piece(self.piece.transcript, [], b"", 0, first=False)
        piece.cursor, piece.last, piece.unparsed = msgspec.msgpack.encode(self.cursor), last, self.cursor.unparsed
        return piece


def _is_due(database: Database, name: str, stamp: int, mark: Mark | None) -> bool:
    if mark is None or mark.stamp != stamp:
        return True
    return mark.tail is not None and mark.tail != database.tail(name, mark.state.place)


def _read_database(reading: _Reading, path: str) -> Iterator[Piece]:
    with sqlite.snapshot(path) as connection:
        database = Database(connection)
        stamps, has_newer_chats = {name: key_of(stamp) for name, stamp in database.stamps()}, database.has_newer_chats()
        marks = reading.cursor.marks = {name: mark for name, mark in reading.cursor.marks.items() if name in stamps}
        due = [name for name in reversed(stamps) if _is_due(database, name, stamps[name], marks.get(name))]
    while due:
        with sqlite.snapshot(path) as connection:
            while due and reading.piece.size < PIECE:
                mark = reading.take(database := Database(connection), name := due.pop())
                mark.stamp, mark.tail = stamps[name], database.tail(name, mark.state.place)
        if due:
            yield reading.cut(last=False)
    yield reading.cut(last=not has_newer_chats)
    if has_newer_chats:
        raise UnknownFormat("some chats are in OpenCode 2's table session_message; the others were read")
