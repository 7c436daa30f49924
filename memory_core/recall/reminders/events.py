"""A client's hook event, as far as a reminder needs it."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ingest.activity import shell

_FILE_TOOLS = ("Read", "Edit", "Write", "MultiEdit", "NotebookEdit")
_SHELL_TOOLS = ("Bash", "PowerShell")
_READERS = ("cat", "head", "tail", "sed", "nl", "bat", "less", "Get-Content")
_PATCHED = re.compile(r"^\*\*\* (?:Update|Add|Delete) File: (.+)$", re.MULTILINE)
_LONGEST_ID, _LONGEST_COMMAND, _MOST_PATHS = 200, 10_000, 10


@dataclass(frozen=True)
class Event:
    name: str
    session: str
    agent: str
    """The subagent's id; empty in the main chat."""
    folder: str
    prompt: str = ""
    command: str = ""
    output: str = ""
    failed: bool | None = None
    """None from Codex, which does not say."""
    paths: list[str] = field(default_factory=list)
    """The files that were read or edited."""
    follows_compaction: bool = False


def parse(fields: Mapping[str, Any], folder: str | None) -> Event:
    """Any field may be missing or malformed. Over MCP, Claude Code sends an object as JSON text."""
    name, tool = _text(fields.get("hook_event_name")), _text(fields.get("tool_name"))
    folder, given = _text(fields.get("cwd")) or folder or "", _object(fields.get("tool_input"))
    command = _text(given.get("command"))
    output, failed = _outcome(name, fields) if tool in _SHELL_TOOLS else ("", None)
    return Event(
        name,
        identifier(fields.get("session_id")),
        identifier(fields.get("agent_id")),
        folder,
        prompt=_text(fields.get("prompt")),
        command=command[:_LONGEST_COMMAND] if tool in _SHELL_TOOLS else "",
        output=output,
        failed=failed,
        paths=_paths(tool, given, command, folder)[:_MOST_PATHS],
        follows_compaction=name == "SessionStart" and fields.get("source") == "compact",
    )


def identifier(value: object) -> str:
    return _text(value).strip()[:_LONGEST_ID]


def _text(value: object) -> str:
    return value.replace("\0", "").encode(errors="replace").decode() if isinstance(value, str) else ""


def _object(value: object) -> dict[str, Any]:
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return value if isinstance(value, dict) else {}


def _outcome(name: str, fields: Mapping[str, Any]) -> tuple[str, bool | None]:
    if name == "PostToolUseFailure":
        return _text(fields.get("error")), True
    if "stdout" in (streams := _object(fields.get("tool_response"))):
        return "\n".join(filter(None, [_text(streams["stdout"]), _text(streams.get("stderr"))])), False
    return _text(fields.get("tool_response")), None


def _paths(tool: str, given: dict[str, Any], command: str, folder: str) -> list[str]:
    if tool in _FILE_TOOLS:
        named = [_text(given.get("file_path") or given.get("notebook_path"))]
    elif tool == "apply_patch":
        named = [path.strip() for path in _PATCHED.findall(command)]
    elif tool in _SHELL_TOOLS and len(command) <= _LONGEST_COMMAND:
        steps = [step for step in shell.commands(command, folder) if step.words[0] in _READERS]
        named = [shell.resolve(word, step.folder) for step in steps for word in step.words[1:] if _is_file_name(word)]
    else:
        named = []
    return list(dict.fromkeys(shell.join(path, folder) for path in named if path))


def _is_file_name(word: str) -> bool:
    """Unlike an option, a count or sed's `1,80p`."""
    return not word.startswith("-") and not re.match(r"[+\d,$]+p?$", word)
