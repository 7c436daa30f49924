"""What Cursor's tool calls did, from their arguments and, in the editor, their results."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from ingest.activity import calls as activity
from ingest.activity import tickets
from ingest.masking import redact
from ingest.records import Call, Result
from ingest.sources.codex.tools import folder
from ingest.sources.cursor.messages import Use
from ingest.sources.cursor.speech import answers, objects

EDITS = ("Write", "StrReplace", "Edit", "MultiEdit", "Delete", "EditNotebook", "ApplyPatch")
_NAMES = {
    "run_terminal_cmd": "Shell",
    "run_terminal_command": "Shell",
    "edit_file": "Edit",
    "search_replace": "StrReplace",
    "write": "Write",
    "delete_file": "Delete",
    "edit_notebook": "EditNotebook",
    "apply_patch": "ApplyPatch",
    "read_file": "Read",
    "ReadFile": "Read",
    "grep": "Grep",
    "ripgrep_raw_search": "Grep",
    "glob_file_search": "Glob",
    "read_lints": "ReadLints",
    "web_search": "WebSearch",
    "web_fetch": "WebFetch",
    "todo_write": "TodoWrite",
    "create_plan": "CreatePlan",
    "ask_question": "AskQuestion",
    "task": "Task",
}
_PATHS = ("path", "file_path", "target_file", "target_notebook", "relativeWorkspacePath")
_STOPPED = ("cancelled", "rejected", "skipped")


def use_of(name: str, given: dict[str, Any]) -> Use:
    if name == "CallMcpTool":
        return Use(f"mcp__{given.get('server')}__{given.get('toolName')}", as_object(given.get("arguments")))
    return Use(_NAMES.get(name.removesuffix("_v2"), name), given)


def as_object(value: object) -> dict[str, Any]:
    """Cursor writes an object, its JSON text, or other text such as a patch."""
    if isinstance(value, str) and value:
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(value, type=dict[str, Any])
        return {"input": value}
    return value if isinstance(value, dict) else {}


def describe(call: Call, given: dict[str, Any], cwd: str) -> None:
    """Fill in the command, the changed paths or the plan."""
    if call.tool == "Shell" and isinstance(command := given.get("command"), str):
        purpose = given.get("description") or given.get("commandDescription") or given.get("explanation")
        activity.set_command(call, command, folder(given.get("working_directory") or given.get("cwd"), cwd), purpose)
    elif call.tool in EDITS:
        named = [activity.absolute(path, cwd) for name in _PATHS if (path := given.get(name)) and isinstance(path, str)]
        call.paths = named[:1] or activity.patched(str(given.get("input") or given.get("patch")), cwd) or None
    elif call.tool == "TodoWrite":
        todos = [todo for todo in objects(given.get("todos")) if todo.get("id") is not None or todo.get("content")]
        call.plan = [activity.make_step(t.get("content"), t.get("status"), _task(t)) for t in todos] or None
    elif tickets.is_tracker_tool(call.tool):
        activity.set_tracker_call(call, given)


def _task(todo: dict[str, Any]) -> str | None:
    return None if todo.get("id") is None else redact(str(todo["id"]))


def editor_use(data: dict[str, Any]) -> Use:
    """A row's `toolFormerData`. Its result is None while the call is under way."""
    use = use_of(str(data["name"]), as_object(data.get("params")) | as_object(data.get("rawArgs")))
    result = as_object(data.get("result"))
    use.result = _result(data, result)
    if use.tool == "AskQuestion":
        use.answers = answers(use.given, result)
    return use


def _result(data: dict[str, Any], result: dict[str, Any]) -> Result | None:
    """A command that failed or was refused is "completed" too."""
    states = data.get("status"), as_object(data.get("additionalData")).get("status"), data.get("userDecision")
    if result.get("rejected") is True or any(state in _STOPPED for state in states):
        return Result(0, None, stopped=True)
    if states[0] not in ("completed", "error"):
        return None
    output = result.get("output") or as_object(data.get("error")).get("clientVisibleErrorMessage")
    output = activity.trim_output(output) if isinstance(output, str) else ""
    if result.get("isRunningInBackground") is True:
        return Result(0, None, output, unfinished=True)
    reported = str(result.get("exitCodeV2", result.get("exitCode")))
    code = int(reported) if re.fullmatch(r"-?\d{1,9}", reported) else None
    return Result(0, "error" not in states and not code, output, code or None)
