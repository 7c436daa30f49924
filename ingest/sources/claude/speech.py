"""Who said what in Claude Code's `user` records, which hold far more than prompts."""

import re

import msgspec

from ingest.masking import redact
from ingest.sources.claude.lines import Block, Details, Line, output_of
from ingest.sources.fields import without_injected
from ingest.sources.speech import Speech, answer, attribute

PLAN_TOOL = "ExitPlanMode"
_INJECTED_TAGS = ("ide_opened_file", "ide_selection", "system-reminder")
_HEADLESS = {"sdk-cli", "sdk-py", "claude-code-github-action"}
"""Not `sdk-ts`, through which apps pass on what a person types."""
_SESSION_COMMANDS = {"/clear", "/exit", "/quit", "/resume", "/branch", "/fork"}
_LOCAL_COMMANDS = {
    *("/add-dir", "/agents", "/color", "/config", "/context", "/copy", "/cost", "/effort", "/export"),
    *("/fast", "/feedback", "/help", "/hooks", "/ide", "/login", "/mcp", "/memory", "/model", "/output-style"),
    *("/permissions", "/plugin", "/plugins", "/remote-control", "/rename", "/rewind", "/sandbox", "/skills"),
    *("/status", "/tag", "/tasks", "/theme", "/usage"),
}
_PLAN_OPENING = "Implement the following plan:\n"
_PLAN_CLOSING = "\n\nIf you need specific details from before exiting plan mode"
_PLAN_FEEDBACK = "\n\nUser feedback on this plan: "
_SUMMARY_CLOSING = re.compile(
    r"\n+(?:If you need specific details from before compaction|(?:Please c|C)ontinue the conversation from where)"
)
_REFUSAL = re.compile(
    r"(?:The user doesn't want to|Permission for this tool use was denied)[^\n]{0,300}?[Tt]he user said:\s*"
)
_REFUSAL_CLOSING = "\n\nNote: The user's next message may contain"
_QUEUED_OTHER = re.compile(r'/[\w:-]+(?:\s|$)|<[a-z]+-notification>|\{"task_id":')
_CLARIFYING = ("The user wants to clarify these questions", "The user has indicated they have provided enough answers")
_ANSWERED_SO_FAR = re.compile(r'^- "(.*)"\n +Answer: (.*)', re.MULTILINE)


def typed(text: str) -> str:
    return without_injected(text, *_INJECTED_TAGS).strip()


def tag(text: str, name: str) -> str:
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0].strip()


def of_prompt(record: Line, text: str) -> list[Speech]:
    headless = record.entrypoint in _HEADLESS and record.origin is None
    if text.startswith(("<command-name>", "<command-message>")):
        return _slash_command(text, headless)
    if record.plan_content or (text.startswith(_PLAN_OPENING) and _PLAN_CLOSING in text):
        plan, _, feedback = text.removeprefix(_PLAN_OPENING).partition(_PLAN_FEEDBACK)
        plan = plan.partition(_PLAN_CLOSING)[0].strip()
        comments = [Speech("user", feedback, "comment", _plan_title(plan))] if feedback else []
        return [Speech("assistant", plan, "plan", approved=True), *comments]
    return [attribute(text, headless=headless)]


def _slash_command(text: str, headless: bool) -> list[Speech]:
    name, arguments = "/" + tag(text, "command-name").lstrip("/"), tag(text, "command-args")
    command = f"{name} {arguments}".strip()
    if name in _SESSION_COMMANDS:
        return []
    if headless:
        return [Speech("machine", command, "headless")]
    if arguments and name not in _LOCAL_COMMANDS:
        return [Speech("user", command, "command")]
    return [Speech("command", command)]


def is_queued_prompt(text: str) -> bool:
    """Commands wait in the same queue but get a record of their own, and notices of finished tasks are not kept."""
    return bool(text) and not _QUEUED_OTHER.match(text)


def of_delivery(record: Line, text: str) -> Speech | None:
    """What is worth keeping of a record that the client marks as not typed."""
    said = attribute(text, headless=False)
    if said.kind in ("teammate", "scheduled"):
        return said
    if record.origin and record.origin.kind in ("peer", "coordinator", "teammate"):
        return Speech("machine", text, "teammate")
    return None


def of_summary(text: str) -> Speech:
    """Without the client's sentences before and after it."""
    if text.startswith("This session is being continued"):
        text = text.partition("\n")[2] or text
    return Speech("assistant", _SUMMARY_CLOSING.split(text, maxsplit=1)[0].strip(), "summary")


def of_result(record: Line, result: Block) -> list[Speech]:
    """What the user said in a tool's result. A refusal has no context yet, as only the call knows it."""
    details = record.tool_use_result
    if isinstance(details, Details) and isinstance(details.answers, dict) and isinstance(details.questions, list):
        return _answers(details)
    if not result.is_error:
        return []
    content = output_of(result)
    if not (refusal := _REFUSAL.match(content)):
        return []
    reason = typed(content[refusal.end() :].partition(_REFUSAL_CLOSING)[0])
    if reason.startswith(_CLARIFYING):
        return [answer(question, [chosen], None) for question, chosen in _ANSWERED_SO_FAR.findall(reason)]
    return [Speech("user", reason, "refusal")]


def _answers(details: Details) -> list[Speech]:
    options = {str(each.get("question")): each.get("options") for each in details.questions if isinstance(each, dict)}
    answers = []
    for question, given in details.answers.items():
        offered = options.get(question)
        chosen = [str(each) for each in given] if isinstance(given, list) else _choices(str(given), offered)
        match isinstance(details.annotations, dict) and details.annotations.get(question):
            case {"notes": str(notes)} if notes.strip() not in str(given):
                chosen.append(notes)
        answers.append(answer(question, chosen, offered))
    return answers


def _choices(given: str, options: object) -> list[str]:
    """Several chosen options are joined with commas."""
    labels = [each.get("label") for each in options if isinstance(each, dict)] if isinstance(options, list) else []
    parts = given.split(", ")
    return parts if all(part in labels for part in parts) else [given]


def _argument(call: Block, *names: str) -> str:
    given = msgspec.json.decode(call.input)
    values = (given.get(name) for name in names) if isinstance(given, dict) else ()
    return next((value for value in values if isinstance(value, str)), "")


def plan_of(call: Block) -> str:
    return _argument(call, "plan") if call.name == PLAN_TOOL else ""


def _plan_title(plan: str) -> str:
    return redact(plan).strip().partition("\n")[0].lstrip("# ")


def subject_of(call: Block) -> str:
    """The command, file or plan that a call was about, or else its tool."""
    return _plan_title(plan_of(call)) or _argument(call, "command", "file_path", "notebook_path", "url") or call.name
