"""Writes Gemini CLI's chats, as lines or as the one document of older versions."""

import json
from datetime import timedelta
from hashlib import sha256
from uuid import uuid4

from tests.support.harness import MONDAY


class GeminiWriter:
    def __init__(self, user, cwd="/home/dev/shop", *, legacy=False, parent=None):
        self.id, self.at, self.legacy, self.messages = str(uuid4()), MONDAY, legacy, []
        digest = sha256(cwd.encode()).hexdigest()
        self.folder = user.root / ".gemini/tmp" / (digest if legacy else "shop")
        name = f"{parent.id}/{self.id}" if parent else f"session-2026-03-02T09-00-{self.id[:8]}"
        self.path = self.folder / "chats" / f"{name}.{'json' if legacy else 'jsonl'}"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.header = {"sessionId": self.id, "projectHash": digest, "startTime": self._tick()}
        if not legacy:
            (self.folder / ".project_root").write_text(cwd, encoding="utf-8")
            self.write(self.header | {"kind": "subagent" if parent else "main"})
        if not legacy and not parent:
            self.send("<session_context>\nThis is the Gemini CLI.\n</session_context>")

    def _tick(self):
        self.at += timedelta(seconds=1)
        return self.at.isoformat()

    def write(self, record):
        if self.legacy:
            self.messages = list({each["id"]: each for each in [*self.messages, record]}.values())
            self.save()
        else:
            with self.path.open("a", encoding="utf-8") as file:
                file.write(json.dumps(record) + "\n")
        return record

    def save(self):
        self.path.write_text(json.dumps(self.header | {"messages": self.messages}, indent=2), encoding="utf-8")

    def message(self, kind, content, **fields):
        return self.write({"id": str(uuid4()), "timestamp": self._tick(), "type": kind, "content": content} | fields)

    def send(self, *parts, **fields):
        """A message in the user's place that nobody typed."""
        return self.message("user", "".join(parts) if self.legacy else [{"text": part} for part in parts], **fields)

    def type(self, typed):
        log = self.folder / "logs.json"
        entries = json.loads(log.read_bytes()) if log.exists() else []
        entries.append({"sessionId": self.id, "type": "user", "message": typed, "timestamp": self._tick()})
        log.write_text(json.dumps(entries, indent=2), encoding="utf-8")

    def prompt(self, typed, *sent):
        self.type(typed)
        return self.send(*sent or [typed], **{"displayContent": [{"text": typed}]} if sent and not self.legacy else {})

    def reply(self, text):
        tokens = {"input": 100, "output": 10, "cached": 30, "thoughts": 5}
        return self.message("gemini", text, model="gemini-2.5-pro", tokens=tokens)

    def call(self, name, output="", *, status="success", saying="", **args):
        reply, call = self.reply(saying), {"id": f"{name}_{self.at:%M%S}", "name": name, "args": args}
        if not self.legacy:
            self.write(reply | {"toolCalls": [call | {"status": "scheduled"}]})
        result = [{"functionResponse": {"response": {"output" if status == "success" else "error": output}}}]
        self.write(reply | {"toolCalls": [call | {"status": status, "timestamp": self._tick(), "result": result}]})
        if not self.legacy:
            self.message("user", result)

    def shell(self, command, output, code=0, **options):
        if self.legacy:
            report = (
                f"Command: {command}\nDirectory: (root)\nOutput: {output}\nError: (none)\nExit Code: {code}\nSignal: 0"
            )
        else:
            ending = f"\nExit Code: {code}" if code else ""
            report = f"<untrusted_context>\nOutput: {output}{ending}\nProcess Group PGID: 7\n</untrusted_context>"
        report += "\n\n<hook_context>A reminder of ours: error</hook_context>"
        self.call("run_shell_command", report, command=command, **options)
