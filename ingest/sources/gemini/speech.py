"""Who said what in Gemini CLI, which writes its own messages as the user's too."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from ingest.sources.fields import without_injected
from ingest.sources.gemini import tools, wrappers
from ingest.sources.gemini.lines import Content, Line, ToolCall, parts_of, text_of
from ingest.sources.speech import Speech, answer

OPENING = "<session_context>"
SHELL_ESCAPE = re.compile(
    r"I ran the following shell command:\n```sh\n(.*?)\n```\n\nThis produced the following result:\n```\n(.*?)\n?```",
    re.DOTALL,
)
_SUMMARY = re.compile(r"(?:<scratchpad>.*?</scratchpad>\s*|```xml\s*)*<state_snapshot>(.*)</state_snapshot>", re.DOTALL)
_STEERING = re.compile(r"User (?:steering update|hints):\n<user_input>\n(.*?)\n</user_input>", re.DOTALL)
_FEEDBACK = re.compile(r"Plan rejected\. User feedback: (.*)\n\nThe plan is stored at", re.DOTALL)
_CLIENTS_OWN = (
    "System: P",
    "[System: ",
    "Please continue.",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
)


def cleaned(content: Content) -> str:
    return without_injected(wrappers.without_files(text_of(content)), "hook_context").strip()


def sent(message: Line) -> str:
    """A prompt as the model got it, without files and what hooks added."""
    return cleaned(message.content)


def shown(message: Line) -> str:
    """A prompt as the user saw it."""
    has_image = any(part.inline_data for part in parts_of(message.content))
    return cleaned(message.display_content) or sent(message) or ("[image]" if has_image else "")


def is_clients_own(prompt: str) -> bool:
    return prompt.startswith(_CLIENTS_OWN)


def of_summary(prompt: str) -> Speech | None:
    found = _SUMMARY.match(prompt)
    return found and Speech("assistant", found[1].strip(), "summary")


def of_steering(prompt: str) -> Speech | None:
    """What the user typed while the agent worked."""
    found = _STEERING.match(prompt)
    return found and Speech("user", found[1], "interjection")


def of_call(call: ToolCall) -> list[Speech]:
    """What the user said in a call's result, or a subagent in its last call."""
    if call.name == "ask_user":
        return list(_answers(call))
    if call.name == tools.PLAN_TOOL and (feedback := _FEEDBACK.match(tools.report_of(call))):
        return [Speech("user", feedback[1], "refusal")]
    if call.name == "complete_task" and call.status == "success" and call.args:
        findings = (
            each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in call.args.values()
        )
        return [Speech("assistant", "\n".join(findings))]
    return []


def _answers(call: ToolCall) -> Iterator[Speech]:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        for number, given in json.loads(tools.report_of(call))["answers"].items():
            question = (call.args or {})["questions"][int(number)]
            labels = {option["label"] for option in question.get("options") or ()}
            chosen = given.split(", ")
            yield answer(
                str(question["question"]), chosen if labels >= set(chosen) else [given], question.get("options")
            )
