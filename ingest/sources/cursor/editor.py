"""The editor's database. It can be many gigabytes, so only the last round of each changed chat is read.

Cursor replaces a row to change it, which gives it a new rowid. The index on `key` holds those, so no value is read to
learn what changed.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import msgspec

from ingest.masking import redact
from ingest.records import Record, SessionFacts, Title
from ingest.sources import sqlite
from ingest.sources.cursor import DATABASE, SOURCE, editor_home, folders
from ingest.sources.cursor.chat import Chat, Place
from ingest.sources.cursor.messages import Message
from ingest.sources.cursor.rows import AGENT, USER, Bubble, Composer, Rows, time_of
from ingest.sources.fields import identifier, redact_name
from ingest.sources.reader import Piece, Transcript, UnknownFormat

PIECE = 8 << 20
_QUIET = 600
"""After so many seconds, a reply that was never completed is not expected to grow."""


class Known(msgspec.Struct, omit_defaults=True):
    row: int = 0
    """The rowid of the chat's own row; 0 if the chat is to be looked at again in any case."""
    cwd: str = ""
    place: Place = msgspec.field(default_factory=Place)


class Cursor(msgspec.Struct):
    last_row: int = 0
    chats: dict[str, Known] = {}


def holds(chat: str) -> bool:
    """Whether this user's editor has the chat's messages, in a form that we can read."""
    with (
        suppress(FileNotFoundError, UnknownFormat),
        sqlite.snapshot(editor_home(os.environ).expanduser() / DATABASE) as database,
    ):
        rows = Rows(database)
        composer = rows.composer(chat)
        return bool(composer and composer.bubbles and rows.bubble(chat, composer.bubbles[0]))
    return False


def read_on(transcript: Transcript, saved: bytes | None) -> Iterator[Piece]:
    cursor, first = msgspec.json.decode(saved or b"{}", type=Cursor), saved is None
    with sqlite.snapshot(transcript.path) as database:
        due = _due(database, cursor)
    editor = _Editor(transcript, cursor.chats)
    while True:
        records: list[Record] = []
        with sqlite.snapshot(transcript.path) as database:
            rows = Rows(database)
            while due and rows.size < PIECE:
                records += editor.read(rows, *due.pop())
        piece = Piece(transcript, records, msgspec.json.encode(cursor), rows.size, first, last=not due)
        piece.unknown, piece.unparsed, first = rows.unknown, 0 if records else rows.unknown, False
        yield piece
        if piece.last:
            return


def _due(database: sqlite3.Connection, cursor: Cursor) -> list[tuple[str, int]]:
    """The chats that changed, each with its rowid, newest first. Moves the cursor past their rows."""
    query = "SELECT substr(key, 14), rowid FROM cursorDiskKV WHERE key > 'composerData:' AND key < 'composerData;'"
    present: dict[str, int] = dict(database.execute(query))
    cursor.chats = {chat: known for chat, known in cursor.chats.items() if chat in present}
    query = "SELECT key FROM cursorDiskKV WHERE rowid > ? AND substr(key, 1, 9) = 'bubbleId:'"
    for (key,) in database.execute(query, [cursor.last_row]) if cursor.chats else ():
        if known := cursor.chats.get(key[9:].rpartition(":")[0]):
            known.row = 0
    (cursor.last_row,) = database.execute("SELECT coalesce(max(rowid), 0) FROM cursorDiskKV").fetchone()
    changed = [
        (chat, row) for chat, row in present.items() if chat not in cursor.chats or cursor.chats[chat].row != row
    ]
    return sorted(changed, key=lambda pair: -pair[1])


class _Editor:
    def __init__(self, transcript: Transcript, chats: dict[str, Known]) -> None:
        self._transcript, self._chats = transcript, chats

    @cached_property
    def _workspaces(self) -> dict[str, str]:
        return folders.of_workspaces(Path(self._transcript.path).parents[1])

    def read(self, rows: Rows, name: str, row: int) -> list[Record]:
        known = self._chats.setdefault(name, Known())
        known.row = row
        if not (composer := rows.composer(name)) or not composer.bubbles:
            return []
        ancestors = _ancestors(rows, composer)
        known.cwd = known.cwd or redact_name(self._folder(rows, {name: composer} | ancestors))
        chat = self._chat(name, composer, known)
        chat.inherit_private(bubble.text or "" for pair in ancestors.items() for bubble in _prompts(rows, *pair))
        found = {i: rows.bubble(name, composer.bubbles[i]) for i in range(chat.start, len(composer.bubbles))}
        bubbles = {index: bubble for index, bubble in found.items() if bubble and bubble.type in (USER, AGENT)}
        messages = {index: bubble.message() for index, bubble in bubbles.items()}
        if _is_under_way(composer, list(messages.values())):
            known.row, messages = 0, _finished(messages)
        for index, message in messages.items():
            chat.take(index, message)
        if all(found[index] for index in found if composer.bubbles[index].type == USER):
            chat.undo_dropped()
        if composer.name:
            chat.add(Title(redact(composer.name), identifier(name)))
        records, known.place = chat.end()
        return records

    def _chat(self, name: str, composer: Composer, known: Known) -> Chat:
        facts = SessionFacts(SOURCE.name, identifier(name), known.cwd, parent=identifier(composer.parent) or None)
        began = time_of(composer.created_at) or datetime.fromtimestamp(self._transcript.modified, UTC)
        facts.in_git = bool(composer.created_on_branch)
        return Chat(facts, [bubble.bubble_id for bubble in composer.bubbles], known.place, began)

    def _folder(self, rows: Rows, family: dict[str, Composer]) -> str:
        for name, composer in family.items():
            folder = composer.folder or next(filter(None, (each.folder for each in _prompts(rows, name, composer))), "")
            if folder := folder or ("" if composer.workspace_identifier else self._workspaces.get(name, "")):
                return folder
        return ""


def _ancestors(rows: Rows, composer: Composer) -> dict[str, Composer]:
    found: dict[str, Composer] = {}
    while composer.parent and composer.parent not in found and (parent := rows.composer(composer.parent)):
        found[composer.parent] = parent
        composer = parent
    return found


def _prompts(rows: Rows, name: str, composer: Composer) -> Iterator[Bubble]:
    return filter(None, (rows.bubble(name, listed) for listed in composer.bubbles if listed.type == USER))


def _is_under_way(composer: Composer, messages: list[Message]) -> bool:
    times = filter(None, [time_of(composer.last_updated_at), *(message.at for message in messages)])
    return composer.status != "completed" and any(time.time() - at.timestamp() < _QUIET for at in times)


def _finished(messages: dict[int, Message]) -> dict[int, Message]:
    """Without the text and the arguments that may still be streaming, since they make a record's key."""
    for index in reversed(messages):
        message = messages[index]
        if message.prompt:
            break
        message.uses = [use for use in message.uses if use.result]
        message.reply = "" if index == next(reversed(messages)) else message.reply
    return messages
