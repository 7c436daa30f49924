"""The cursor is the id of the last row that was read."""

import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

from ingest.masking import redact
from ingest.records import SessionFacts, Turn, key_of
from ingest.sources.files import describe
from ingest.sources.reader import Piece, Reader


class ToyReader(Reader):
    version = 1

    @classmethod
    def transcripts(cls, home, unreadable):
        return [describe("toy", home, str(path), path.name) for path in home.glob("*.db")]

    @classmethod
    def read_on(cls, transcript, cursor):
        last, records, size = int(cursor or 0), [], 0
        with closing(sqlite3.connect(f"{Path(transcript.path).as_uri()}?mode=ro", uri=True)) as database:
            rows = database.execute("SELECT rowid, * FROM messages WHERE rowid > ? ORDER BY rowid", [last]).fetchall()
        for row, chat, cwd, role, at, text in rows:
            key, last, size = key_of(f"toy {chat} {row}"), row, size + len(text)
            records.append(SessionFacts("toy", chat, redact(cwd)))
            records.append(Turn(key, chat, role, datetime.fromisoformat(at), redact(text), key, role == "assistant"))
        yield Piece(transcript, records, str(last).encode(), size, first=cursor is None)
