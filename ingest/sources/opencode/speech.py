"""Who said what in OpenCode's messages."""

from ingest.sources.fields import without_injected
from ingest.sources.opencode import tools
from ingest.sources.opencode.rows import Message, Part, Session
from ingest.sources.speech import Speech, answer, attribute

TYPED_COMMAND = "memcoreCommand"
"""OpenCode keeps only what a slash command expands to. Our plugin notes what was typed, under this key."""
SHELL_ESCAPE = "The following tool was executed by the user"
_FEEDBACK = "this specific tool call with the following feedback: "
_INIT = "Create or update `AGENTS.md` for this repository.\n"
_NEEDS_A_PERSON = {"question", "plan_enter", "plan_exit"}


def is_headless(session: Session) -> bool:
    """`opencode run` and the GitHub action deny just the tools that would wait for a person."""
    denied = {rule.permission for rule in session.permission or () if rule.action == "deny"}
    return "question" in denied and denied <= _NEEDS_A_PERSON


def of_prompt(session: Session, part: Part) -> Speech | None:
    """None for what the client added: the content of files, reminders, and requests to go on."""
    match part.metadata:
        case {"opencodeComment": {"comment": str(comment), "path": str(path)}}:
            return Speech("user", comment, "comment", path)
    if part.synthetic or part.ignored or part.type not in ("text", "subtask"):
        return None
    command = (part.metadata or {}).get(TYPED_COMMAND) or _command(part)
    text = without_injected(str(command or part.text), "system-reminder").strip()
    if session.parent:
        return Speech("brief", text)
    if command and not is_headless(session):
        return Speech("user", text, "command") if " " in text else Speech("command", text)
    return attribute(text, headless=is_headless(session))


def _command(part: Part) -> str | None:
    """A slash command, as far as it can be told without our plugin."""
    if part.text.startswith(_INIT):
        return "/init"
    return part.command and f"/{part.command}"


def of_result(part: Part) -> list[Speech]:
    """The user's answers to a question, or their reason for refusing a call."""
    error = part.state.error or ""
    if tools.was_refused(part) and (reason := error.partition(_FEEDBACK)[2]):
        return [Speech("user", reason, "refusal", tools.subject_of(part))]
    match part.tool, part.state.input, part.state.metadata:
        case "question", {"questions": list(questions)}, {"answers": list(answers)}:
            return [
                answer(str(question.get("question")), list(map(str, chosen)), question.get("options"))
                for question, chosen in zip(questions, answers, strict=False)
                if isinstance(question, dict) and isinstance(chosen, list) and chosen
            ]
    return []


def spoken(message: Message) -> str:
    """All in a message that may mark something as private, unmasked."""
    said = []
    for part in message.parts:
        if part.type == "text" and not part.synthetic:
            said.append(part.text)
        match part.metadata:
            case {"opencodeComment": {"comment": str(comment)}}:
                said.append(comment)
        said += [tools.plan_of(part), *(each.text for each in of_result(part))]
    return "\n".join(filter(None, said))
