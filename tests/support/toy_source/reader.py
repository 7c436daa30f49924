"""The cursor is the id of the last row that was read."""

from datetime import datetime

from ingest.masking import redact
from ingest.records import SessionFacts, Turn, key_of
from ingest.sources import sqlite
from ingest.sources.reader import Piece, Reader


class ToyReader(Reader):
    version = 1

    @classmethod
    def transcripts(cls, home, unreadable):
        return [sqlite.describe("toy", home, path) for path in home.glob("*.db")]

    @classmethod
    def read_on(cls, transcript, cursor):
        last, records, size = int(cursor or 0), [], 0
        with sqlite.snapshot(transcript.path) as database:
            rows = database.execute("SELECT rowid, * FROM messages WHERE rowid > ? ORDER BY rowid", [last]).fetchall()
        for row, chat, cwd, role, at, text in rows:
            key, last, size = key_of(f"toy {chat} {row}"), row, size + len(text)
            records.append(SessionFacts("toy", chat, redact(cwd)))
            records.append(Turn(key, chat, role, datetime.fromisoformat(at), redact(text), key, role == "assistant"))
        yield Piece(transcript, records, str(last).encode(), size, first=cursor is None)
