"""The things that setup adds to a file. Each has `find`, `add` (safe to repeat) and `remove`."""

import json
import re
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any, ClassVar, Self

from msgspec import Struct

from memory_core.base.environment import FOLDERS
from memory_core.base.errors import MemcoreError
from memory_core.base.registration import NAME, gives_handoff, runs_hook
from memory_core.clients.document import Document, Syntax


class Server(Struct, tag=True):
    """The MCP server's entry. What the user adds to it, such as a timeout or a toolset, stays through a new setup."""

    table: str
    entry: dict[str, Any]
    environment: ClassVar[str] = "env"

    def __str__(self) -> str:
        return f"the server `{NAME}`"

    def find(self, document: Document) -> dict[str, Any] | None:
        entry = document.get([self.table, NAME], dict)
        return entry if entry and PureWindowsPath(self.program(entry)).stem.lower() == NAME else None

    def program(self, entry: dict[str, Any]) -> str:
        return str(entry.get("command"))

    def add(self, document: Document) -> None:
        keys = [self.table, NAME]
        if document.get(keys, dict) is None:
            return document.put(keys, self.entry)
        if not self.find(document):
            raise MemcoreError(
                f"{document.path} has a server named {NAME} that runs something else. Rename or remove it, and try again."
            )
        self._put_command(document, keys)
        if document.get([*keys, self.environment], dict) is None:
            document.put([*keys, self.environment], self.entry[self.environment])
        for name, value in self.entry[self.environment].items():
            document.put([*keys, self.environment, name], value)
        for name in set(FOLDERS) - self.entry[self.environment].keys():
            document.remove([*keys, self.environment, name])
        return None

    def _put_command(self, document: Document, keys: list[str]) -> None:
        document.put([*keys, "command"], self.entry["command"])
        if "mcp" not in (document.get([*keys, "args"], list) or []):
            document.put([*keys, "args"], self.entry["args"])

    def remove(self, document: Document) -> None:
        if self.find(document):
            document.remove([self.table, NAME])


class LocalServer(Server):
    """OpenCode's entry, whose command is a list."""

    environment = "environment"

    def program(self, entry: dict[str, Any]) -> str:
        return str(command[0]) if isinstance(command := entry.get("command"), list) and command else ""

    def _put_command(self, document: Document, keys: list[str]) -> None:
        if "mcp" in (document.get([*keys, "command"], list) or []):
            document.put([*keys, "command", 0], self.entry["command"][0])
        else:
            document.put([*keys, "command"], self.entry["command"])


class Hook(Struct, tag=True):
    """The session-start hook. It goes last and is updated in place, since Codex trusts hooks by position."""

    command: str
    args: list[str] | None = None
    """With these, `command` is a program that Claude Code starts without a shell."""
    timeout: int = 10
    """In the client's own unit."""

    def __str__(self) -> str:
        return "the session-start hook"

    @staticmethod
    def find(document: Document) -> list[str | int] | None:
        for keys in _handlers(document, "SessionStart"):
            if gives_handoff(document.get([*keys, "command"], str), document.get([*keys, "args"], list)):
                return keys
        return None

    def add(self, document: Document) -> None:
        if not (keys := self.find(document)):
            return document.append(["hooks", "SessionStart"], self.group())
        document.put([*keys, "command"], self.command)
        return document.put([*keys, "args"], self.args) if self.args else document.remove([*keys, "args"])

    def group(self) -> dict[str, Any]:
        args = {"args": self.args} if self.args else {}
        return _group({"type": "command", "command": self.command, **args, "timeout": self.timeout})

    def remove(self, document: Document) -> None:
        while keys := self.find(document):
            _remove_handler(document, keys)


class ReminderHook(Struct, tag=True):
    """A hook that calls the server's unlisted tool, so that no process starts. It too keeps its position."""

    event: str
    input: dict[str, Any]
    matcher: str | None = None

    @classmethod
    def passing(cls, event: str, *fields: str, matcher: str | None = None, **templates: object) -> Self:
        """One that passes on these fields of the event, besides those that every event has."""
        copied = {field: f"${{{field}}}" for field in ("hook_event_name", "session_id", "cwd", *fields)}
        return cls(event, copied | templates, matcher)

    def __str__(self) -> str:
        return "the hooks for reminders"

    def find(self, document: Document) -> list[str | int] | None:
        for keys in _handlers(document, self.event):
            handler = document.get(keys, dict) or {}
            if (handler.get("server"), handler.get("tool")) == (NAME, "hook"):
                return keys
        return None

    def add(self, document: Document) -> None:
        if keys := self.find(document):
            document.put([*keys, "input"], self.input)
        else:
            document.append(["hooks", self.event], self.group())

    def group(self, server: str = NAME) -> dict[str, Any]:
        handler = {"type": "mcp_tool", "server": server, "tool": "hook", "input": self.input, "timeout": 5}
        return _group(handler, self.matcher)

    def remove(self, document: Document) -> None:
        while keys := self.find(document):
            _remove_handler(document, keys)


class CommandHook(Struct, tag=True):
    """A hook for reminders in a client that can only run a command."""

    event: str
    command: str
    timeout: int
    matcher: str | None = None

    def __str__(self) -> str:
        return "the hooks for reminders"

    def find(self, document: Document) -> list[str | int] | None:
        for keys in _handlers(document, self.event):
            if runs_hook(document.get([*keys, "command"], str) or "", "prompt|tool"):
                return keys
        return None

    def add(self, document: Document) -> None:
        if keys := self.find(document):
            document.put([*keys, "command"], self.command)
        else:
            handler = {"type": "command", "command": self.command, "timeout": self.timeout}
            document.append(["hooks", self.event], _group(handler, self.matcher))

    def remove(self, document: Document) -> None:
        while keys := self.find(document):
            _remove_handler(document, keys)


def _group(handler: dict[str, Any], matcher: str | None = None) -> dict[str, Any]:
    return ({"matcher": matcher} if matcher else {}) | {"hooks": [handler]}


def _handlers(document: Document, event: str) -> Iterator[list[str | int]]:
    for group in range(len(document.get(["hooks", event], list) or [])):
        keys: list[str | int] = ["hooks", event, group, "hooks"]
        for index in range(len(document.get(keys, list) or [])):
            yield [*keys, index]


def _remove_handler(document: Document, keys: list[str | int]) -> None:
    alone = len(document.get(keys[:-1], list) or []) == 1
    document.remove(keys[:-2] if alone else keys)


class CursorHook(Struct, tag=True):
    """One of Cursor's hooks, which stand in a plain list under each event, in a file that must name its version."""

    event: str
    command: str
    timeout: int
    matcher: str | None = None

    def __str__(self) -> str:
        return "the session-start hook" if self.event == "sessionStart" else "the hooks for reminders"

    def find(self, document: Document) -> list[str | int] | None:
        for index in range(len(document.get(["hooks", self.event], list) or [])):
            if runs_hook(document.get(["hooks", self.event, index, "command"], str) or "", "session-start|tool"):
                return ["hooks", self.event, index]
        return None

    def add(self, document: Document) -> None:
        if document.get(["version"], object) is None:
            document.put(["version"], 1)
        if keys := self.find(document):
            document.put([*keys, "command"], self.command)
        else:
            matcher = {"matcher": self.matcher} if self.matcher else {}
            document.append(["hooks", self.event], {"command": self.command, **matcher, "timeout": self.timeout})

    def remove(self, document: Document) -> None:
        while keys := self.find(document):
            document.remove(keys)
            if not any((document.get(["hooks"], dict) or {}).values()):
                document.remove(["version"])


class Permission(Struct, tag=True):
    """Claude Code's rule that lets one tool run unprompted."""

    tool: str
    server: str = NAME

    def __str__(self) -> str:
        return "permission for reads, project notes and proposals to run unprompted"

    @property
    def rule(self) -> str:
        return f"mcp__{self.server}__{self.tool}"

    def find(self, document: Document) -> list[str | int] | None:
        rules = document.get(["permissions", "allow"], list) or []
        return ["permissions", "allow", rules.index(self.rule)] if self.rule in rules else None

    def add(self, document: Document) -> None:
        if not self.find(document):
            document.append(["permissions", "allow"], self.rule)

    def remove(self, document: Document) -> None:
        if keys := self.find(document):
            document.remove(keys)


class Block(Struct, tag=True):
    """Lines between two marks, in a file of the user's. `comment` is the format of a mark, such as `# {}`."""

    purpose: str
    comment: str
    body: str

    def __str__(self) -> str:
        return self.purpose

    @property
    def _marks(self) -> list[str]:
        return [self.comment.format(f"{NAME}:{end}") for end in ("begin", "end")]

    def find(self, document: Document) -> re.Match[str] | None:
        begin, end = self._marks
        found = re.search(f"{re.escape(begin)}.*{re.escape(end)}", document.text, re.DOTALL)
        if any(document.text.count(mark) != bool(found) for mark in self._marks):
            raise MemcoreError(f"{document.path} should have one `{begin}` and then one `{end}`. Correct it by hand.")
        return found

    def add(self, document: Document) -> None:
        block, text = f"\n{self.body}\n".join(self._marks), document.text
        if found := self.find(document):
            document.text = text[: found.start()] + block + text[found.end() :]
        else:
            document.text = (text.removesuffix("\n") + "\n\n" if text else "") + block + "\n"

    def remove(self, document: Document) -> None:
        if found := self.find(document):
            before, after = document.text[: found.start()], document.text[found.end() :]
            document.text = (before[:-1] if before.endswith("\n\n") else before) + after.removeprefix("\n")


class Whole(Struct, tag=True):
    """A file that is ours alone. Its text must hold SIGNATURE."""

    purpose: str
    text: str

    def __str__(self) -> str:
        return self.purpose

    def find(self, document: Document) -> bool:
        return SIGNATURE in document.text

    def add(self, document: Document) -> None:
        if document.text and not self.find(document):
            raise MemcoreError(f"{document.path} was not written by `memcore setup`. Move it away, and try again.")
        document.text = self.text

    def remove(self, document: Document) -> None:
        if self.find(document):
            document.text = ""


class Script(Whole):
    """Our code in a client's plugin folder. `settings` take the place of `__SETTINGS__` in the text."""

    settings: dict[str, Any]

    def add(self, document: Document) -> None:
        Whole(self.purpose, self.text.replace("__SETTINGS__", json.dumps(self.settings))).add(document)

    def installed_settings(self, document: Document) -> dict[str, Any] | None:
        """None unless the rest of the file is this version's."""
        before, _, after = self.text.partition("__SETTINGS__")
        try:
            found = json.loads(document.text.removeprefix(before).removesuffix(after))
        except ValueError:
            return None
        return found if isinstance(found, dict) and found.keys() == self.settings.keys() else None


SIGNATURE = "Written by `memcore setup`; `memcore uninstall` removes it."
Edit = Server | LocalServer | Hook | ReminderHook | CommandHook | CursorHook | Permission | Block | Whole | Script


class Target(Struct):
    """A file and what it should hold. `mode` is for when it has to be created."""

    path: str
    syntax: Syntax
    edits: list[Edit]
    mode: int = 0o600
