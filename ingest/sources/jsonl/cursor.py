"""Reads a transcript from where the last read stopped, in pieces of bounded size."""

import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import zstandard

from ingest.records import Damage, Record
from ingest.sources.discovery import READERS, Transcript
from ingest.sources.jsonl.files import MAX_LINE, open_transcript
from ingest.sources.jsonl.reader import Reader
from ingest.sources.jsonl.repair import salvage

PIECE = 8 << 20
_MARK = 2048


class Cursor(msgspec.Struct):
    """A place just past a newline, with checksums that show whether the bytes before it are still the same."""

    offset: int = 0
    head: tuple[int, int] = (0, 0)
    tail: tuple[int, int] = (0, 0)
    state: msgspec.Raw = msgspec.Raw(b"{}")


class Piece(msgspec.Struct):
    """Records, and the cursor to store in the same transaction."""

    transcript: Transcript
    start: int
    cursor: Cursor
    records: list[Record]
    damage: list[Damage]
    unknown: int
    puzzled: int
    last: bool
    waiting: bool = False
    """The file ends in a line that is not finished yet."""


def read(transcript: Transcript, cursor: Cursor) -> Iterator[Piece]:
    """What was added since the cursor; the whole file if it was rewritten.

    Raises:
        OSError: The file cannot be read.
    """
    compressed = transcript.path.endswith(".zst")
    with open_transcript(transcript.path) as file:
        if compressed or not _continues(file, cursor):
            cursor = Cursor()
        if not compressed:
            file.seek(cursor.offset)
        reader = READERS[transcript.source](Path(transcript.path), transcript.home, bytes(cursor.state))
        reader.resume(cursor.offset)
        while True:
            piece = _read_piece(transcript, file, reader, cursor)
            if compressed and piece.last and not piece.damage and (piece.waiting or not piece.cursor.offset):
                piece.damage, piece.waiting = [Damage(piece.cursor.offset, "the compressed file is cut short")], False
            yield piece
            if piece.last:
                return
            cursor = piece.cursor


def _continues(file: io.BufferedReader, cursor: Cursor) -> bool:
    if _mark(file.read(cursor.head[0])) != cursor.head:
        return False
    file.seek(cursor.offset - cursor.tail[0])
    return _mark(file.read(cursor.tail[0])) == cursor.tail


def _mark(data: bytes) -> tuple[int, int]:
    return len(data), zlib.crc32(data)


def _read_piece(transcript: Transcript, file: io.BufferedReader, reader: Reader[Any], cursor: Cursor) -> Piece:
    offset, head, last_line = cursor.offset, cursor.head, b""
    damage: list[Damage] = []
    ended = waiting = False
    try:
        while offset - cursor.offset < PIECE:
            line = file.readline(MAX_LINE)
            size = len(line)
            if not offset and (size == MAX_LINE or line.endswith(b"\n")):
                head = _mark(line[:_MARK])
            overlong = size == MAX_LINE
            while len(line) == MAX_LINE and not line.endswith(b"\n"):
                size += len(line := file.readline(MAX_LINE))
            if not line.endswith(b"\n"):
                ended, waiting = True, size > 0
                break
            if reason := f"the line is longer than {MAX_LINE >> 20} MB" if overlong else _take(reader, line):
                damage.append(Damage(offset, reason))
                reader.state.puzzled += 1
            offset, last_line = offset + size, line
    except zstandard.ZstdError:
        ended = True
        damage.append(Damage(offset, "the compressed data is corrupt from here on"))
    tail = _mark(last_line[-_MARK:]) if last_line else cursor.tail
    moved = Cursor(offset, head, tail, msgspec.Raw(msgspec.json.encode(reader.state)))
    piece = Piece(
        transcript, cursor.offset, moved, reader.records, damage, reader.unknown, reader.state.puzzled, ended, waiting
    )
    reader.records, reader.unknown = [], 0
    return piece


def _take(reader: Reader[Any], line: bytes) -> str | None:
    """Give the reader a line, or as much of it as can be saved. Returns why something was lost."""
    try:
        reader.take(line)
        return None
    except (ValueError, RecursionError):
        records, lost = salvage(line)
    reason = "the line is not a whole JSON record" if lost else None
    for record in records:
        try:
            reader.take(record)
        except (ValueError, RecursionError):
            reason = "the record has a shape that this release does not know"
    return reason
