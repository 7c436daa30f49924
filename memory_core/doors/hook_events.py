"""Translates other clients' hook events into Claude Code's, which Codex shares. Standard library only."""

import json
import re
from contextlib import suppress
from typing import Any

from ingest.sources.gemini import wrappers

_GEMINI_FILE_TOOLS = {"read_file": "Read", "replace": "Edit", "write_file": "Write"}


def translate(event: dict[str, Any]) -> dict[str, Any]:
    if is_cursors(event):
        return _from_cursor(event)
    match event:
        case {"hook_event_name": "BeforeAgent", "prompt": str(prompt)}:
            typed = wrappers.without_files(prompt.rpartition("</hook_context>")[2])
            return event | {"hook_event_name": "UserPromptSubmit", "prompt": typed}
        case {
            "hook_event_name": "AfterTool",
            "tool_name": wrappers.SHELL_TOOL,
            "tool_response": {"llmContent": str(report)},
        }:
            output, _, failed = wrappers.shell_output(report)
            name = "PostToolUseFailure" if failed else "PostToolUse"
            return event | {
                "hook_event_name": name,
                "tool_name": "Bash",
                "tool_response": {"stdout": output},
                "error": output,
            }
        case {"hook_event_name": "AfterTool", "tool_name": str(tool)} if tool in _GEMINI_FILE_TOOLS:
            return event | {
                "hook_event_name": "PostToolUse",
                "tool_name": _GEMINI_FILE_TOOLS[tool],
                "tool_response": {},
            }
    return event


def is_cursors(event: dict[str, Any]) -> bool:
    return event.get("hook_event_name") in ("sessionStart", "postToolUse", "postToolUseFailure")


def _from_cursor(event: dict[str, Any]) -> dict[str, Any]:
    """Cursor also runs Claude Code's hooks, so a chat's start may be reported twice."""
    name, given = event["hook_event_name"], event.get("tool_input")
    folder = event.get("cwd") or (event.get("workspace_roots") or [""])[0]
    event = event | {
        "hook_event_name": name[0].upper() + name[1:],
        "session_id": event.get("conversation_id") or event.get("session_id"),
        "cwd": re.sub(r"^/(?=[A-Za-z]:)", "", folder),
        "source": "once",
        "error": event.get("error_message"),
    }
    if event.get("tool_name") != "Shell":
        return event | {"tool_input": {"file_path": given.get("path")} | given if isinstance(given, dict) else {}}
    event |= {"tool_name": "Bash", "tool_response": event.get("tool_output")}
    with suppress(ValueError, TypeError, AttributeError):  # Early versions give the output as it is.
        result = json.loads(event["tool_response"])
        output = "\n".join(filter(None, map(result.get, ("output", "stdout", "stderr"))))
        failed = {"hook_event_name": "PostToolUseFailure", "error": output}
        event |= failed if result.get("exitCode") else {"tool_response": {"stdout": output}}
    return event
