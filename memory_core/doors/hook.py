"""`memcore hook`. Standard library only. Whatever happens, it exits 0 within a few seconds."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from memory_core.doors import hook_events, link

QUIET = "MEMCORE_NO_HOOK"
"""Set for a client that we run ourselves."""
TOOL = "hook"
"""The MCP tool that does the same for `mcp_tool` hooks."""
TIME_TO_ANSWER = 0.1
"""A reminder must be ready this long before its hook gives up, or it would count as told without being heard."""

_DEADLINE, _TOOL_DEADLINE = 2.6, 1.0
_COLD_DEADLINE = 8.0
"""For the handoff, when the service has to start first. Setup gives that hook ten seconds."""
_EVENTS = {
    "session-start": ["SessionStart"],
    "prompt": ["UserPromptSubmit"],
    "tool": ["PostToolUse", "PostToolUseFailure"],
    "subagent": ["SubagentStart"],
}
_FALLBACK = (
    "Memory Core's handoff was not ready in time. Call its context_resume tool to see where this project stands."
)


def seconds_for(event: object) -> float:
    return _TOOL_DEADLINE if event in _EVENTS["tool"] else _DEADLINE


def wants_handoff(name: object, event: dict[str, Any]) -> bool:
    """A subagent that was compacted starts again as a subagent."""
    return name == "SessionStart" and not event.get("agent_id")


def output(event: str, text: str) -> str:
    """What the clients take from a hook."""
    return text and json.dumps({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})


def _output_for(sent: dict[str, Any], name: str, text: str) -> str:
    """In the form, and under the event's name, that the client which sent the event expects."""
    if hook_events.is_cursors(sent):
        return text and json.dumps({"additional_context": text})
    return output(name if name == "SessionStart" else sent["hook_event_name"], text)


def run(command: str, find_home: Callable[[], Path]) -> None:
    names = _EVENTS[command]
    seconds, fallback = seconds_for(names[0]), _FALLBACK if command == "session-start" else ""
    began, outputs, starting = time.time(), [output(names[0], fallback)], threading.Event()

    def reach(name: str, event: dict[str, Any]) -> link.Link:
        home, hello = find_home(), _hello(name, event, began + seconds)
        if command != "session-start":
            return link.connect_or_start(home, hello, seconds)
        if running := link.connect(home, hello):
            return running
        starting.set()
        return link.connect_or_start(home, _hello(name, event, began + _COLD_DEADLINE), _COLD_DEADLINE)

    def fetch() -> None:
        try:
            sent = json.loads((not sys.stdin.isatty() and sys.stdin.buffer.read()) or b"{}")
            event = hook_events.translate(sent)
            name = names[0] if command == "session-start" else event.setdefault("hook_event_name", names[0])
            if name in names:
                outputs.append(_output_for(sent, name, fallback))
                outputs.append(_output_for(sent, name, reach(name, event).answer().get("text", fallback)))
        except Exception as error:
            if command == "session-start":
                print(f"memcore: no handoff: {error}", file=sys.stderr)

    if not os.environ.get(QUIET):
        worker = threading.Thread(target=fetch, daemon=True)
        worker.start()
        worker.join(seconds)
        if starting.is_set():
            worker.join(_COLD_DEADLINE - seconds)
        try:
            if outputs[-1]:
                print(outputs[-1], flush=True)
        finally:
            os._exit(0)  # The worker may still be waiting for input.


def _hello(name: str, event: dict[str, Any], deadline: float) -> dict[str, Any]:
    folder = event.get("cwd") or (event.get("workspace_roots") or [link.project_folder()])[0]
    if not wants_handoff(name, event):
        return {"kind": "reminder", "folder": folder, "event": event, "deadline": deadline - TIME_TO_ANSWER}
    session, source = event.get("session_id"), event.get("source")
    return {"kind": "hook", "folder": folder, "session": session, "source": source, "deadline": deadline}
