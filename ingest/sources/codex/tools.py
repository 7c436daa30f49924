"""What Codex's tool calls did, from their arguments and their output."""

import re
import shlex
from typing import Any
from urllib.parse import unquote

import msgspec

from ingest.activity import calls as activity
from ingest.activity import tickets
from ingest.records import Call, Result
from ingest.sources.codex.lines import Item, Payload, text_of

_SHELL_TOOLS = {"shell", "shell_command", "exec_command", "local_shell", "container.exec"}
_EXITED = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})$", re.MULTILINE)
_TRACKER_ANSWER = re.compile(r'url": ?"http|"merged": ?true')
_ANSWER_HEAD = 2_000
"""An MCP tool's answer has no exit code. Its start is read for the address of a pull request or an issue."""
_STOPPED = re.compile(r"(?:aborted|rejected) by user")
_RUNNING = re.compile(r"^Process running with session ID (\d{1,18})$", re.MULTILINE)


def tool_name(payload: Payload) -> str:
    name = payload.name or payload.type.removesuffix("_call")
    return f"{payload.namespace.removesuffix('__')}__{name}" if payload.namespace else name


def arguments_of(payload: Payload) -> dict[str, Any]:
    """The call's arguments. The model wrote them, so they may be no JSON at all."""
    given = payload.arguments or payload.input or payload.action
    try:
        given = msgspec.json.decode(given) if isinstance(given, str) else given
    except msgspec.DecodeError:
        return {"input": given}
    return given if isinstance(given, dict) else {}


def describe(call: Call, payload: Payload, cwd: str) -> None:
    """Fill in the command, the changed paths or the plan."""
    if call.tool in _SHELL_TOOLS:
        given = arguments_of(payload)
        call.cwd = folder(given.get("workdir") or given.get("working_directory"), cwd)
        set_command(call, given.get("cmd") or given.get("command"), call.cwd, given.get("justification"))
    elif tickets.is_tracker_tool(call.tool):
        activity.set_tracker_call(call, arguments_of(payload))
    elif call.tool == "apply_patch":
        call.paths = activity.patched(str(arguments_of(payload).get("input")), cwd)
    elif call.tool == "update_plan" and isinstance(steps := arguments_of(payload).get("plan"), list):
        call.plan = [activity.make_step(s.get("step"), s.get("status")) for s in steps if isinstance(s, dict)]


def folder(given: object, cwd: str) -> str:
    """Where a command ran. Newer clients give a file URL."""
    path = str(given or "")
    if path.startswith("file://"):
        path = re.sub(r"^/(?=[A-Za-z]:)", "", unquote(path.removeprefix("file://")))
    return activity.absolute(path, cwd) if path else cwd


def set_command(call: Call, command: object, cwd: str, description: object = None) -> None:
    match command:
        case [_, *_, "-c" | "-lc" | "-Command" | "/c", str(script)] if _is_shell(command):
            command = script
        case list():
            command = shlex.join(map(str, command))
    if not isinstance(command, str):
        return
    if "*** Begin Patch" in command and "apply_patch" in command[:200]:
        call.paths = activity.patched(command, cwd)
    else:
        activity.set_command(call, command, cwd, description)


def _is_shell(argv: Any) -> bool:
    return str(argv[0]).lower().removesuffix(".exe").endswith(("sh", "powershell", "cmd"))


def output_result(key: int, payload: Payload) -> tuple[Result, str | None]:
    """The result in a call's output, and the id of its process if that is still running."""
    text = text_of(payload.output)
    if text.startswith("{") and '"metadata"' in text:
        try:
            match msgspec.json.decode(text):
                case {"output": str(body), "metadata": {"exit_code": int(code)}}:
                    return _exited(key, code, body), None
        except msgspec.DecodeError:
            pass
    if text.startswith("Command: "):  # Some clients repeat the whole command above the header.
        text = text[text.find("\nChunk ID: ") + 1 :]
    header, found, _ = text[:400].partition("Output:\n")
    if exited := _EXITED.search(header):
        return _exited(key, int(exited[1]), text[len(header) + len(found) :]), None
    if running := _RUNNING.search(header):
        return Result(key, None, activity.trim_output(text[len(header) + len(found) :]), unfinished=True), running[1]
    if found and _TRACKER_ANSWER.search(answer := text[len(header) + len(found) :][:_ANSWER_HEAD]):
        return Result(key, None, answer.rpartition(",")[0] if len(answer) == _ANSWER_HEAD else answer), None
    return Result(key, None, stopped=bool(_STOPPED.search(header))), None


def item_result(key: int, item: Item, cwd: str) -> Result:
    if item.status == "declined":
        return Result(key, None, stopped=True)
    if item.changes is not None:
        paths = [path for old, change in item.changes.items() for path in (old, change.move_path) if path]
        return Result(key, item.status != "failed", paths=[activity.absolute(path, cwd) for path in paths])
    if item.exit_code is not None:
        return _exited(key, item.exit_code, item.aggregated_output or "")
    return Result(key, None)


def _exited(key: int, code: int, output: str) -> Result:
    # Codex reports -1 for a command that it stopped.
    if code == -1:
        return Result(key, None, activity.trim_output(output), code, stopped=True)
    return Result(key, code == 0, activity.trim_output(output), code if abs(code) < 2**31 else 1)
