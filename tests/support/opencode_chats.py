"""Writes chats as OpenCode does, into its database or into the files of its earlier versions."""

import json
import sqlite3
from contextlib import closing
from itertools import count

from tests.support.harness import MONDAY

_SCHEMA = """
PRAGMA journal_mode = wal;
CREATE TABLE IF NOT EXISTS project (id PRIMARY KEY, worktree, vcs);
CREATE TABLE IF NOT EXISTS session (id PRIMARY KEY, project_id, parent_id, directory, title, permission, time_created, time_updated);
CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id, time_created, data);
CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, message_id, session_id, data);
"""
STEP = {"type": "step-start"}
TOKENS = {
    "type": "step-finish",
    "tokens": {"total": 135, "input": 100, "output": 10, "reasoning": 5, "cache": {"read": 20}},
}


def text(words, **more):
    return {"type": "text", "text": words, "time": {"start": 1, "end": 2}} | more


def tool(name, given, **state):
    status = "error" if "error" in state else "completed"
    return {"type": "tool", "tool": name, "callID": "call_0", "state": {"status": status, "input": given} | state}


class Chats:
    """`written` is called after each row or file."""

    def __init__(self, home, *, files=False, written=lambda: None):
        self.home, self._files, self._written = home, files, written
        self._clock = count(int(MONDAY.timestamp() * 1000), 1000)
        home.mkdir(parents=True, exist_ok=True)

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.home / "opencode.db")) as database, database:
            database.executescript("PRAGMA synchronous = off;" + _SCHEMA).execute(statement, values)

    def _put(self, table, folder, name, data, *columns):
        if self._files:
            (path := self.home / "storage" / table / folder / f"{name}.json").parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps({"id": name} | data), encoding="utf-8")
        else:
            self.sql(f"REPLACE INTO {table} VALUES (?{', ?' * len(columns)})", name, *columns)
        self._written()

    def session(self, name, title="New session - 2026-03-02", parent=None, denied=()):
        at, rules = next(self._clock), [{"permission": each, "action": "deny"} for each in denied]
        data = {"directory": "/shop", "title": title, "parentID": parent, "permission": rules, "time": {"created": at}}
        self._put("session", "global", name, data, "global", parent, "/shop", title, json.dumps(rules), at, at)
        return name

    def _message(self, session, name, data):
        self._put("message", session, name, data, session, data["time"]["created"], json.dumps(data))

    def _part(self, session, message, number, data):
        self._put("part", message, f"prt_{message}_{number:03}", data, message, session, json.dumps(data))

    def prompt(self, session, *parts):
        name = f"msg_{(at := next(self._clock))}"
        self._message(session, name, {"role": "user", "time": {"created": at}})
        for number, part in enumerate(parts):
            self._part(session, name, number, text(part) if isinstance(part, str) else part)

    def reply(self, session, *parts, crashes=False, **fields):
        """Each text and call is written half done first."""
        name = f"msg_{(at := next(self._clock))}"
        data = {"role": "assistant", "modelID": "scripted", "time": {"created": at}} | fields
        self._message(session, name, data)
        for number, part in enumerate([STEP, *(text(p) if isinstance(p, str) else p for p in parts), TOKENS]):
            if part["type"] == "text":
                self._part(session, name, number, part | {"text": part["text"][:4], "time": {"start": 1}})
            elif part["type"] == "tool":
                self._part(session, name, number, part | {"state": {"status": "pending", "input": {}}})
                self._part(
                    session, name, number, part | {"state": {"status": "running", "input": part["state"]["input"]}}
                )
            self._part(session, name, number, part)
        if not crashes:
            self._message(session, name, data | {"time": {"created": at, "completed": at + 500}})
