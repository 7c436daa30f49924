"""Reads a chat that a client rewrites as one JSON document: a header, with the records in its `messages`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ingest.records import Damage
from ingest.sources.jsonl.cursor import Cursor, take_line
from ingest.sources.jsonl.parser import Parser
from ingest.sources.reader import Piece, Transcript, UnknownFormat

P = TypeVar("P", bound=Parser[Any])


def read_document(
    kind: type[P], transcript: Transcript, cursor: bytes | None, compare: Callable[[P, Any], None]
) -> Piece:
    """All of it, each time. `compare` is then given the parser, and its state after the read before."""
    path, place = Path(transcript.path), msgspec.json.decode(cursor or b"{}", type=Cursor)
    content, parser = path.read_bytes(), kind(path, transcript.home)
    piece = Piece(transcript, parser.records, cursor or b"{}", len(content), first=True)
    try:
        header = msgspec.json.decode(content, type=dict[str, msgspec.Raw])
        messages = msgspec.json.decode(header.pop("messages"), type=list[msgspec.Raw])
    except (msgspec.ValidationError, KeyError):
        raise UnknownFormat("the chat has no list of messages") from None
    except (ValueError, RecursionError):  # If the client is writing it just now, the next read clears this.
        piece.damage = [Damage(0, "the file is not a whole JSON document")]
        return piece
    for record in (msgspec.json.encode(header), *map(bytes, messages)):
        if reason := take_line(parser, record):
            piece.damage.append(Damage(max(content.find(record), 0), reason))
            parser.state.unparsed += 1
    compare(parser, msgspec.json.decode(place.state, type=kind.state_type))
    piece.cursor = msgspec.json.encode(Cursor(state=msgspec.Raw(msgspec.json.encode(parser.state))))
    piece.unknown, piece.unparsed = parser.unknown, parser.state.unparsed
    return piece
