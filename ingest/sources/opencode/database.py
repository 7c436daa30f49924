"""The chats in `opencode.db`. Every query but the list of sessions goes by one of the client's indexes."""

import sqlite3

import msgspec

from ingest.records import key_of
from ingest.sources.opencode.rows import Message, Place, Rule, Session, Time, message_of

_PRIVATE = "(p.data LIKE '%<private%' OR p.data LIKE '%< private%')"


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute
        self.size = 0
        """How much was read."""

    def stamps(self) -> list[tuple[str, str]]:
        """Each session, oldest first, with a text that changes when it does or when a message is added."""
        return self._run(
            """SELECT id, time_updated || ' ' || title || ' ' || coalesce((
                   SELECT id FROM message WHERE session_id = s.id ORDER BY time_created DESC, id DESC LIMIT 1), '')
               FROM session s ORDER BY time_created, id"""
        ).fetchall()

    def tail(self, session: str, after: Place) -> int | None:
        """A number that changes as the messages after that place grow. None if there are none."""
        rows = self._run(
            """SELECT id, length(data), (SELECT total(length(p.data)) FROM part p WHERE message_id = m.id)
               FROM message m WHERE session_id = ? AND (time_created, id) > (?, ?)""",
            [session, *after],
        ).fetchall()
        return key_of(str(rows)) if rows else None

    def has_newer_chats(self) -> bool:
        """Whether some prompts are only in the table that OpenCode 2 uses."""
        if not self._run("SELECT 1 FROM sqlite_master WHERE name = 'session_message'").fetchone():
            return False
        query = """SELECT 1 FROM session_message n
                   WHERE type = 'user' AND NOT EXISTS (SELECT 1 FROM message WHERE session_id = n.session_id)"""
        return bool(self._run(query).fetchone())

    def session(self, name: str) -> Session | None:
        row = self._run(
            """SELECT s.time_created, s.directory, s.title, s.parent_id, s.permission, p.worktree
               FROM session s LEFT JOIN project p ON p.id = s.project_id AND p.vcs = 'git' WHERE s.id = ?""",
            [name],
        ).fetchone()
        if not row:
            return None
        created, directory, title, parent, permission, repository = row
        try:
            rules = msgspec.json.decode(permission or "[]", type=list[Rule])
        except msgspec.DecodeError:
            rules = []
        return Session(name, Time(created), directory, title, parent, rules, repository)

    def messages(self, session: str, after: Place) -> list[Message]:
        return self._select("session_id = ? AND (time_created, id) > (?, ?) ORDER BY time_created, id", session, *after)

    def private_messages(self, session: str) -> list[Message]:
        return self._select(f"id IN (SELECT message_id FROM part p WHERE session_id = ? AND {_PRIVATE})", session)

    def latest(self, session: str, until: Place) -> Message | None:
        condition = "session_id = ? AND (time_created, id) <= (?, ?) ORDER BY time_created DESC, id DESC LIMIT 1"
        row = self._run(f"SELECT id, data, time_created FROM message WHERE {condition}", [session, *until]).fetchone()
        return message_of(row[0], row[1], (), row[2]) if row else None

    def original(self, copy: Message) -> str | None:
        row = self._run(
            """SELECT id FROM session s WHERE time_created <= :at AND parent_id IS NULL
               AND EXISTS (SELECT 1 FROM message WHERE session_id = s.id AND time_created = :at)""",
            {"at": copy.time.created},
        ).fetchone()
        return row[0] if row else None

    def _select(self, condition: str, *values: object) -> list[Message]:
        found = []
        for name, data, created in self._run(f"SELECT id, data, time_created FROM message WHERE {condition}", values):
            parts = [part for (part,) in self._run("SELECT data FROM part WHERE message_id = ? ORDER BY id", [name])]
            self.size += len(data) + sum(map(len, parts))
            found.append(message_of(name, data, parts, created))
        return found
