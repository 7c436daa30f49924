"""Reads a transcript from where the last read stopped, in pieces of bounded size."""

import io
import zlib
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import zstandard

from ingest.records import Damage
from ingest.sources.files import describe
from ingest.sources.jsonl.files import MAX_LINE, lines_of, open_transcript
from ingest.sources.jsonl.parser import Parser, S
from ingest.sources.jsonl.repair import salvage
from ingest.sources.reader import Piece, Reader, Transcript

PIECE = 8 << 20
_MARK = 2048


class Cursor(msgspec.Struct):
    """A place just past a newline, with checksums that show whether the bytes before it are still the same."""

    offset: int = 0
    head: tuple[int, int] = (0, 0)
    tail: tuple[int, int] = (0, 0)
    state: msgspec.Raw = msgspec.Raw(b"{}")


class JsonlReader(Parser[S], Reader):
    """A reader for a client that appends lines to files. An instance parses one file."""

    source: ClassVar[str]

    @staticmethod
    @abstractmethod
    def find(home: Path, unreadable: list[OSError]) -> Iterator[tuple[str, str]]:
        """Each transcript's path, with a name that stays the same when the client moves the file."""

    @staticmethod
    @abstractmethod
    def recognises(record: dict[str, Any]) -> bool:
        """Whether this client wrote the record."""

    @staticmethod
    def order(transcript: Transcript) -> tuple[float, str]:
        return transcript.modified, transcript.name

    @classmethod
    def transcripts(cls, home: Path, unreadable: list[OSError]) -> list[Transcript]:
        found: dict[str, Transcript] = {}
        for path, name in sorted(cls.find(home, unreadable)):
            try:
                name = path if name in found else name
                if transcript := describe(cls.source, home, path, name):
                    found[name] = transcript
            except FileNotFoundError:
                pass
            except OSError as error:
                unreadable.append(error)
        return sorted(found.values(), key=cls.order)

    @classmethod
    def identify(cls, path: Path) -> Transcript | None:
        if transcript := describe(cls.source, path.parent, str(path), str(path)):
            open_transcript(str(path)).close()  # To say so if it may not be read.
            for line in islice(lines_of(str(path)), 100):
                with suppress(ValueError, RecursionError):
                    if cls.recognises(msgspec.json.decode(line, type=dict[str, Any])):
                        return transcript
        return None

    @classmethod
    def unread(cls, transcript: Transcript, cursor: bytes | None) -> int:
        return max(transcript.size - _decode(cursor or b"{}").offset, 0)

    @classmethod
    def read_on(cls, transcript: Transcript, cursor: bytes | None) -> Iterator[Piece]:
        """A file that was rewritten, or is compressed, is read from its start."""
        place, compressed = _decode(cursor or b"{}"), transcript.path.endswith(".zst")
        with open_transcript(transcript.path) as file:
            if compressed or not _continues(file, place):
                place = Cursor()
            if not compressed:
                file.seek(place.offset)
            parser = cls(Path(transcript.path), transcript.home, bytes(place.state))
            parser.resume(place.offset)
            while True:
                piece = _read_piece(transcript, file, parser, place)
                if compressed and piece.last and not piece.damage and (piece.waiting or not place.offset):
                    piece.damage, piece.waiting = [Damage(place.offset, "the compressed file is cut short")], False
                yield piece
                if piece.last:
                    return


_decode = msgspec.json.Decoder(Cursor).decode


def _continues(file: io.BufferedReader, cursor: Cursor) -> bool:
    if _mark(file.read(cursor.head[0])) != cursor.head:
        return False
    file.seek(cursor.offset - cursor.tail[0])
    return _mark(file.read(cursor.tail[0])) == cursor.tail


def _mark(data: bytes) -> tuple[int, int]:
    return len(data), zlib.crc32(data)


def _read_piece(transcript: Transcript, file: io.BufferedReader, parser: Parser[Any], cursor: Cursor) -> Piece:
    """Reads on, and moves the cursor."""
    piece, last_line = Piece(transcript, parser.records, b"", size=0, first=not cursor.offset, last=False), b""
    try:
        while piece.size < PIECE:
            line, offset = file.readline(MAX_LINE), cursor.offset + piece.size
            size = len(line)
            overlong = size == MAX_LINE
            if not offset and (overlong or line.endswith(b"\n")):
                cursor.head = _mark(line[:_MARK])
            while len(line) == MAX_LINE and not line.endswith(b"\n"):
                size += len(line := file.readline(MAX_LINE))
            if not line.endswith(b"\n"):
                piece.last, piece.waiting = True, size > 0
                break
            if reason := f"the line is longer than {MAX_LINE >> 20} MB" if overlong else take_line(parser, line):
                piece.damage.append(Damage(offset, reason))
                parser.state.unparsed += 1
            piece.size, last_line = piece.size + size, line
    except zstandard.ZstdError:
        piece.last = True
        piece.damage.append(Damage(cursor.offset + piece.size, "the compressed data is corrupt from here on"))
    if piece.last and not piece.waiting:
        parser.reached_end()
    if last_line:
        cursor.offset, cursor.tail = cursor.offset + piece.size, _mark(last_line[-_MARK:])
    cursor.state = msgspec.Raw(msgspec.json.encode(parser.state))
    piece.cursor, piece.unknown, piece.unparsed = msgspec.json.encode(cursor), parser.unknown, parser.state.unparsed
    parser.records, parser.unknown = [], 0
    return piece


def take_line(parser: Parser[Any], line: bytes) -> str | None:
    """Give the parser a line, or as much of it as can be saved. Returns why something was lost."""
    try:
        parser.take(line)
        return None
    except (ValueError, RecursionError):
        records, lost = salvage(line)
    reason = "the line is not a whole JSON record" if lost else None
    for record in records:
        try:
            parser.take(record)
        except (ValueError, RecursionError):
            reason = "the record has a shape that this release does not know"
    return reason
