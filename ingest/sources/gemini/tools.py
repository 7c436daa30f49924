"""What Gemini CLI's tool calls did, from their arguments and their output."""

import re
from collections.abc import Iterable
from pathlib import PureWindowsPath

from ingest.activity import calls as activity
from ingest.activity import shell, tickets
from ingest.records import Call, Result
from ingest.sources.fields import without_injected
from ingest.sources.gemini.lines import ToolCall, parts_of
from ingest.sources.gemini.wrappers import SHELL_TOOL, shell_output

PLAN_TOOL = "exit_plan_mode"
ENDED = ("success", "error", "cancelled")
_EDIT_TOOLS = ("replace", "write_file")
_STOPPED = re.compile(
    r"(?:<untrusted_context>\n)?(?:Command was (?:automatically )?cancelled|Tool execution (?:denied|for|blocked))"
)
_BACKGROUND = re.compile(r"(?:<untrusted_context>\n)?Command (?:moved to|is running in) background")
_REFUSED = ("User denied execution", "User did not allow tool call")


def name_of(call: ToolCall) -> str:
    """An MCP tool is named as in the other clients."""
    return re.sub(r"^mcp_([^_]+)_", r"mcp__\1__", call.name)


def describe(call: Call, given: ToolCall, root: str) -> None:
    """Fill in the command, the changed paths or the plan."""
    if given.name == SHELL_TOOL and (command := given.argument("command")):
        folder = given.argument("dir_path", "directory")
        activity.set_command(call, command, shell.join(folder, root) if folder else root, given.argument("description"))
    elif given.name in _EDIT_TOOLS and (path := given.argument("file_path")):
        call.paths = [activity.absolute(path, root)]
    elif given.name == "write_todos" and isinstance(todos := (given.args or {}).get("todos"), list):
        steps = [todo for todo in todos if isinstance(todo, dict) and todo.get("status") != "cancelled"]
        call.plan = [activity.make_step(step.get("description"), step.get("status")) for step in steps]
    elif tickets.is_tracker_tool(call.tool):
        activity.set_tracker_call(call, given.args)


def report_of(call: ToolCall) -> str:
    """What the model was told, without what hooks added."""
    for part in parts_of(call.result):
        if response := part.function_response and part.function_response.response:
            return without_injected(str(response.output or response.error or ""), "hook_context").strip()
    return ""


def result_of(key: int, call: ToolCall) -> Result:
    """A command that fails has the status `success` too: only the report tells."""
    report = report_of(call)
    if call.status == "cancelled" or _STOPPED.match(report):
        return Result(key, None, stopped=True)
    if call.name != SHELL_TOOL:
        return Result(key, call.status == "success", activity.trim_output(report))
    output, code, failed = shell_output(report)
    if _BACKGROUND.match(report) or (call.status == "error" and not failed):
        return Result(key, None, stopped=call.status == "error")
    return Result(key, not failed, activity.trim_output(output), code or None)


def was_refused(call: ToolCall) -> bool:
    return call.status == "cancelled" and any(words in report_of(call) for words in _REFUSED)


def subject_of(call: ToolCall) -> str:
    return call.argument("command", "file_path", "url") or call.name


def plan_file(call: ToolCall) -> str:
    return PureWindowsPath(call.argument("plan_filename", "plan_path")).name


def plan_of(proposal: ToolCall, calls: Iterable[ToolCall]) -> str:
    """A proposal names only a file, so its text is what the calls before it wrote there."""
    plan, applied = "", set()
    for call in calls:
        if call.id == proposal.id:
            break
        is_plan = PureWindowsPath(call.argument("file_path")).name == plan_file(proposal)
        if is_plan and call.name in _EDIT_TOOLS and call.status == "success" and call.id not in applied:
            applied.add(call.id)
            plan = call.argument("content") or plan.replace(call.argument("old_string"), call.argument("new_string"))
    return plan
