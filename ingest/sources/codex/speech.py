"""Who said what in Codex's prompts, which its app and editors wrap in context, and in answers to its questions."""

import re
from contextlib import suppress

import msgspec

from ingest.sources.codex import tools
from ingest.sources.codex.lines import Payload, decode_line, text_of
from ingest.sources.fields import without_injected
from ingest.sources.jsonl.files import lines_of
from ingest.sources.speech import Speech, answer, attribute

QUESTION_TOOL = "request_user_input"
_REQUEST_HEADING = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
_SECTION = re.compile(r"^(?=## (?:User )?Comment \d+$|# [A-Z][^\n]*:$)", re.MULTILINE)
_COMMENT = re.compile(r"## (?:User )?Comment \d+\n(.*?)^Comment:(.*)", re.MULTILINE | re.DOTALL)
_COMMENTED = re.compile(r"^(?:File|Page URL): (.+)", re.MULTILINE)
_AUTOMATION = re.compile(r"Automation: .*\nAutomation ID: ")
_PLAN_OPENING = re.compile(
    r"PLEASE IMPLEMENT THIS PLAN:|A previous agent produced the plan below to accomplish the user's task\.[^\n]*"
)
_GO_AHEAD = "Implement the plan."


def of_prompt(prompt: str, *, headless: bool) -> list[Speech]:
    """The comments that came with a prompt, then the prompt."""
    text, comments = without_injected(prompt).strip(), []
    if text.startswith(("#", "<")) and (heading := _REQUEST_HEADING.search(text)):
        comments, text = _comments(text[: heading.start()]), text[heading.end() :].strip()
        headless = False
    if opening := _PLAN_OPENING.match(text):
        return [*comments, Speech("assistant", text[opening.end() :].strip(), "plan", approved=True)]
    if _AUTOMATION.match(text):
        return [Speech("machine", text, "scheduled")]
    if comments and not text:
        return comments
    return [*comments, attribute(text or "[image]", headless=headless)]


def of_summary(text: str) -> Speech:
    if text.startswith("Another language model started to solve this problem"):
        text = text.partition("\n")[2] or text
    return Speech("assistant", text, "summary")


def approves_plan(speech: Speech) -> bool:
    return bool(speech.approved) or speech.text == _GO_AHEAD


def _comments(wrapper: str) -> list[Speech]:
    comments = []
    for section in _SECTION.split(wrapper):
        if comment := _COMMENT.match(section):
            place = _COMMENTED.search(comment[1])
            comments.append(Speech("user", comment[2].strip(), "comment", place[1] if place else None))
    return comments


def call_in(path: str, call_id: str) -> Payload | None:
    """A call that was read before the cursor, which holds no text."""
    for line in lines_of(path):
        if call_id.encode() in line:
            with suppress(ValueError, RecursionError):
                if (item := decode_line(line).payload) and item.call_id == call_id:
                    return item
    return None


def of_answers(output: Payload, call: Payload | None) -> list[Speech]:
    try:
        given = msgspec.json.decode(text_of(output.output), type=_Answers).answers
        asked = msgspec.convert(tools.arguments_of(call).get("questions", []) if call else [], list[_Question])
    except ValueError:  # The user dismissed the question.
        return []
    questions = {question.id: question for question in asked}
    answers = []
    for name, chosen in given.items():
        question = questions.get(name, _Question(name, name))
        said = [each.removeprefix("user_note: ") for each in chosen.answers]
        # An answer may be a bare password, which no masking would know.
        answers.append(answer(question.question, ["[private]"] if question.is_secret else said, question.options))
    return answers


class _Question(msgspec.Struct, rename="camel"):
    id: str = ""
    question: str = ""
    options: object = None
    is_secret: bool = False


class _Chosen(msgspec.Struct):
    answers: list[str]


class _Answers(msgspec.Struct):
    answers: dict[str, _Chosen]
