"""Writes one chat as Cursor's editor and its agent's transcript would, going by public accounts of both."""

import json
import os
import re
import sqlite3
from contextlib import closing
from datetime import timedelta
from uuid import uuid4

from ingest.sources.cursor import DATABASE, editor_home
from tests.support.harness import MONDAY


class CursorChat:
    def __init__(self, user, name="chat-1", cwd="/home/dev/shop", at=MONDAY, parent=None):
        self.name, self.cwd, self.at, self.bubbles, self.lines = name, str(cwd), at, [], []
        self.database, self._written = editor_home(user.env) / DATABASE, {}
        self.project = user.root / ".cursor" / "projects" / re.sub(r"[^A-Za-z0-9]+", "-", self.cwd).strip("-")
        self.path = self.project / "agent-transcripts" / (f"{parent}/subagents" if parent else name) / f"{name}.jsonl"
        self.fields = {"createdAt": at.timestamp() * 1000, "status": "completed"}
        self.fields["workspaceIdentifier"] = {"id": "w", "uri": {"fsPath": self.cwd}}
        if parent:
            self.fields["subagentInfo"] = {"parentComposerId": parent}

    def _add(self, role, block, **fields):
        self.at += timedelta(minutes=1)
        bubble = {"bubbleId": str(uuid4()), "type": 1 if role == "user" else 2, "createdAt": self.at.isoformat()}
        self.bubbles.append(bubble | {"text": "", "tokenCount": {"inputTokens": 0, "outputTokens": 0}} | fields)
        self.lines.append({"role": role, "message": {"content": [block]}})
        return self

    def ask(self, text, context="", **fields):
        stamp = f"<timestamp>{self.at + timedelta(minutes=331):%A, %b %d, %Y, %I:%M %p} (UTC+5:30)</timestamp>"
        sent = f"{context}{stamp}\n<user_query>\n{text}\n</user_query>"
        return self._add("user", {"type": "text", "text": sent}, text=text, **fields)

    def say(self, text, **fields):
        return self._add("assistant", {"type": "text", "text": f"{text}\n\n[REDACTED]"}, text=text, **fields)

    def use(self, tool, editors_tool, given, result=None, **data):
        data = {"name": editors_tool, "status": "completed", "rawArgs": "", "params": json.dumps(given)} | data
        block = {"type": "tool_use", "name": tool, "input": given}
        return self._add("assistant", block, toolFormerData=data | {"result": json.dumps(result or {})})

    def run(self, command, output="", code=0, **data):
        result = {"output": output} | ({"exitCode": code} if code else {})
        return self.use("Shell", "run_terminal_command_v2", {"command": command, "cwd": ""}, result, **data)

    def edit(self, name):
        path = f"{self.cwd}/{name}"
        return self.use(
            "StrReplace", "edit_file_v2", {"path": path}, params=json.dumps({"relativeWorkspacePath": path})
        )

    def to_editor(self, count=None):
        bubbles = self.bubbles[:count]
        listed = [{"bubbleId": bubble["bubbleId"], "type": bubble["type"]} for bubble in bubbles]
        rows = {f"bubbleId:{self.name}:{bubble['bubbleId']}": json.dumps(bubble) for bubble in bubbles}
        rows[f"composerData:{self.name}"] = json.dumps({"fullConversationHeadersOnly": listed} | self.fields)
        self.database.parent.mkdir(parents=True, exist_ok=True)
        changed = [row for row in rows.items() if row not in self._written.items()]
        self.sql("CREATE TABLE IF NOT EXISTS cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)")
        self.sql("INSERT INTO cursorDiskKV VALUES (?, ?)", changed)
        self._written = rows
        return self

    def sql(self, statement, rows=((),)):
        before = self.database.stat().st_mtime_ns if self.database.exists() else 0
        with closing(sqlite3.connect(self.database)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.executemany(statement, rows) if "?" in statement else database.execute(statement)
        os.utime(self.database, ns=(0, max(before + 1, self.database.stat().st_mtime_ns)))

    def to_transcript(self, count=None):
        """Cursor takes the closing line away when the chat goes on."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        (self.project / ".workspace-trusted").write_text(json.dumps({"workspacePath": self.cwd}), encoding="utf-8")
        lines = [*self.lines[:count], {"type": "turn_ended", "status": "success"}]
        self.path.write_text("\n".join(map(json.dumps, lines)), encoding="utf-8")
        return self
