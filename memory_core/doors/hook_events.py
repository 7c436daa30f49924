"""Translates other clients' hook events into Claude Code's, which Codex shares. Standard library only."""

from typing import Any

from ingest.sources.gemini import wrappers

_GEMINI_FILE_TOOLS = {"read_file": "Read", "replace": "Edit", "write_file": "Write"}


def translate(event: dict[str, Any]) -> dict[str, Any]:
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
