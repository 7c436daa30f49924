"""What Claude Code's tool calls did, from their arguments and their output."""

import re

import msgspec

from ingest.activity import calls as activity
from ingest.activity import tickets
from ingest.masking import redact
from ingest.records import Call, Result
from ingest.sources.claude.lines import Block, Details, Input, Line, decode_input, output_of

# Clients before `toolDenialKind` say only in words that a call never ran.
_NEVER_RAN = re.compile(
    r"The user doesn't want|\[Request interrupted|<tool_use_error>|Claude requested permissions|Permission to use"
    r"|[^\n]{0,300}?(?:requires? approval|needs approval|was blocked\. For security)"
)
_EXIT_CODE = re.compile(r"Exit code (\d{1,9})\n?")
_EDIT_TOOLS = {"Edit", "MultiEdit", "Write", "NotebookEdit"}
_SHELL_TOOLS = {"Bash", "PowerShell"}
_ACTIVITY_TOOLS = _EDIT_TOOLS | _SHELL_TOOLS | {"TodoWrite", "TaskCreate", "TaskUpdate"}


def describe(call: Call, block: Block, cwd: str) -> None:
    """Fill in the command, the changed paths or the plan."""
    if tickets.is_tracker_tool(block.name):
        activity.set_tracker_call(call, msgspec.json.decode(block.input))
    if block.name not in _ACTIVITY_TOOLS or not isinstance(given := decode_input(block.input), Input):
        return
    if block.name in _SHELL_TOOLS and isinstance(given.command, str):
        activity.set_command(call, given.command, cwd, given.description)
    elif block.name in _EDIT_TOOLS and isinstance(path := given.file_path or given.notebook_path, str):
        call.paths = [activity.absolute(path, cwd)]
    elif block.name == "TodoWrite" and isinstance(given.todos, list):
        todos = [todo for todo in given.todos if isinstance(todo, dict)]
        call.plan = [activity.make_step(todo.get("content"), todo.get("status")) for todo in todos]
    elif block.name == "TaskCreate":
        call.plan = [activity.make_step(given.subject, "pending", redact(block.id))]
    elif block.name == "TaskUpdate":
        call.plan = [activity.make_step(given.subject, given.status, redact(str(given.task_id)))]


def result_of(key: int, record: Line, block: Block, call: Block | None) -> Result:
    """`call` is the result's call, if that is at hand. Most output is of tools such as Read, and tells nothing."""
    may_tell = call is None or block.is_error or call.name in _SHELL_TOOLS or tickets.is_tracker_tool(call.name)
    content = output_of(block) if may_tell else ""
    result = Result(key, not block.is_error, activity.trim_output(content))
    if block.is_error:
        if record.tool_denial_kind or _NEVER_RAN.match(content):
            return Result(key, None, stopped=True)
        if exited := _EXIT_CODE.match(result.output):
            result.exit_code, result.output = int(exited[1]), result.output[exited.end() :]
    elif content.startswith("Command running in background"):
        return Result(key, None)
    if isinstance(details := record.tool_use_result, Details):
        if details.interrupted is True or details.background_task_id:
            return Result(key, None, stopped=not details.background_task_id)
        match details.task:
            case {"id": task}:
                result.task = redact(str(task))
        match details.git_operation:
            case {"commit": {"sha": str(sha)}}:
                result.sha = sha
    return result
