"""What OpenCode's tool calls did, from their arguments and their output."""

import re
from typing import Any

from ingest.activity import calls as activity
from ingest.activity import tickets
from ingest.records import OWN_OUTPUT_TAG, Call, Result
from ingest.sources.fields import token_count
from ingest.sources.opencode.rows import Part, moment

_EDIT_TOOLS = {"edit", "multiedit", "write"}
_PATCH_TOOLS = {"apply_patch", "patch"}
_PLAN_FILE = re.compile(r"opencode[\\/]plans[\\/][^\\/]+\.md$")
_REFUSED = re.compile(r"(?:\w*Error: )?The user (?:rejected permission|dismissed this question)")
_NEVER_ENDED = re.compile(r"(?:\w*Error: )?(?:The user has specified a rule|Tool execution aborted)")
_ABORTED = "User aborted the command"
_AFTER_OUTPUT = re.compile(rf"\n\n<(?:shell_metadata|bash_metadata|{OWN_OUTPUT_TAG})>\n")
"""What the client and our plugin add to a command's output."""


def _given(part: Part) -> dict[str, Any]:
    return part.state.input if isinstance(part.state.input, dict) else {}


def _text(part: Part, name: str) -> str:
    return value if isinstance(value := _given(part).get(name), str) else ""


def name_of(part: Part) -> str:
    """OpenCode calls an MCP tool `server_tool`. A tracker's gets the name that it has in the other clients."""
    elsewhere = "mcp__" + part.tool.replace("_", "__", 1)
    return elsewhere if tickets.is_tracker_tool(elsewhere) else part.tool


def describe(call: Call, part: Part, cwd: str) -> None:
    """Fill in the command, the changed paths or the plan."""
    if part.tool == "bash" and (command := _text(part, "command")):
        folder = activity.absolute(_text(part, "workdir"), cwd) if _text(part, "workdir") else cwd
        activity.set_command(call, command, folder, _text(part, "description"))
    elif part.tool in _EDIT_TOOLS and (path := _text(part, "filePath")) and not _PLAN_FILE.search(path):
        call.paths = [activity.absolute(path, cwd)]
    elif part.tool in _PATCH_TOOLS:
        call.paths = activity.patched(_text(part, "patchText"), cwd)
    elif part.tool == "todowrite" and isinstance(todos := _given(part).get("todos"), list):
        call.plan = [activity.make_step(t.get("content"), t.get("status")) for t in todos if isinstance(t, dict)]
    elif tickets.is_tracker_tool(call.tool):
        activity.set_tracker_call(call, _given(part))


def subject_of(part: Part) -> str:
    return _text(part, "command") or _text(part, "filePath") or _text(part, "url") or part.tool


def plan_of(part: Part) -> str:
    return _text(part, "content") if part.tool == "write" and _PLAN_FILE.search(_text(part, "filePath")) else ""


def was_refused(part: Part) -> bool:
    return bool(_REFUSED.match(part.state.error or ""))


def result_of(key: int, part: Part) -> Result:
    """For a call that has ended. A command counts as completed whatever its exit code."""
    state, details = part.state, part.state.metadata or {}
    result = Result(key, state.status == "completed", at=moment(state.time.end) if state.time.end else None)
    output, *added = _AFTER_OUTPUT.split(state.output or state.error or "", 1)
    never_ran = part.tool == "bash" and not result.ok  # Such as one with invalid arguments.
    if never_ran or was_refused(part) or _NEVER_ENDED.match(state.error or "") or _ABORTED in "".join(added):
        result.ok, result.stopped = None, True
    elif part.tool == "bash" or tickets.is_tracker_tool(name_of(part)):
        result.output = activity.trim_output(output)
    if part.tool == "bash" and result.ok:
        match details:
            case {"exit": int(code)}:
                result.ok, result.exit_code = code == 0, code if abs(code) < 2**31 else 1
            case {"exit": None}:  # It ran out of time, or was killed.
                result.ok = False
            case _:
                result.ok = None
    return result


def token_counts(tokens: dict[str, Any]) -> tuple[int, int, int, int]:
    """Fresh input, cache reads, cache writes and output. Only the total tells whether `output` holds the reasoning."""
    cache = tokens["cache"] if isinstance(tokens.get("cache"), dict) else {}
    fresh, output, reasoning = (token_count(tokens.get(name)) for name in ("input", "output", "reasoning"))
    read, written = token_count(cache.get("read")), token_count(cache.get("write"))
    is_apart = token_count(tokens.get("total")) >= fresh + read + written + output + reasoning
    return fresh, read, written, output + reasoning if is_apart else output
