"""Who wrote what stands in a prompt's place in Cursor, and when."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from ingest.sources.fields import without_injected
from ingest.sources.speech import Speech, answer, attribute

_BLOCK = re.compile(r"\s*(?:\[Image\]\s*)*<([a-z_]+)(?:\s[^<>]*)?>.*?</\1>", re.DOTALL)
_QUERY = re.compile(r"^\s*<user_query>(.*)</user_query>", re.DOTALL | re.MULTILINE)
_CONTEXT = re.compile(
    r"timestamp|rules|user_info|git_status|external_links|code_selection|terminal_selection|additional_data|project_layout"
    r"|(?:system|cursor|agent|mcp|hooks?|attached|available|dynamic)_.+|.+_(?:files|skills|context|documents)"
)
_STAMP = re.compile(
    r"<timestamp>\w+, (\w{3})\w* (\d\d?), (20\d\d),? (\d\d?):(\d\d)\s([AP])M \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)"
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_BUILD = re.compile(r"^Implement the plan as specified, it is attached for your reference\.", re.MULTILINE)
_NOTICES = (
    "<system_notification>",
    "Briefly inform the user about the task result",
    "Perform any necessary follow-up actions",
    "Execute the selected diff-tab",
)
_SUMMARY = "[Previous conversation summary]:"


def unwrapped(text: str) -> tuple[str, datetime | None]:
    """What was sent to the model, without the context that Cursor attached, and the time that it gave."""
    start, at = 0, None
    while (block := _BLOCK.match(text, start)) and block[1] != "user_query":
        if not (_CONTEXT.fullmatch(block[1]) or _QUERY.search(text, block.end())):
            break
        start, at = block.end(), at or _time(block[0].strip())
    query = _QUERY.search(text[start:])
    return (query[1] if query else text[start:]).strip(), at


def _time(block: str) -> datetime | None:
    """Such as "Monday, Mar 2, 2026, 9:05 AM (UTC+5:30)". `strptime` would depend on the locale."""
    if not (stamp := _STAMP.match(block)):
        return None
    month, day, year, hour, minute, half, sign, hours, minutes = stamp.groups("0")
    offset = timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1)
    clock = int(hour) % 12 + (12 if half == "P" else 0), int(minute)
    try:
        return datetime(int(year), _MONTHS.index(month) + 1, int(day), *clock, tzinfo=UTC) - offset
    except ValueError:
        return None


def of_prompt(text: str, *, simulated: bool = False) -> Speech | None:
    """`simulated` is the editor's mark on a prompt of its own. A transcript shows those only by their words."""
    if not (text := without_injected(text).strip()):
        return None
    if text.startswith(_SUMMARY):
        return Speech("assistant", text.removeprefix(_SUMMARY).strip(), "summary")
    if simulated or text.startswith(_NOTICES) or builds_plan(text):
        return Speech("machine", text, "notice")
    return attribute(text, headless=False)


def builds_plan(text: str) -> bool:
    """Whether it is what Cursor sends when the user approves a plan."""
    return bool(_BUILD.search(text))


def answers(given: dict[str, Any], result: dict[str, Any]) -> list[Speech]:
    """What the user chose or typed in reply to the agent's questions."""
    questions, said = {str(question.get("id")): question for question in objects(given.get("questions"))}, []
    for reply in objects(result.get("answers")):
        question = questions.get(str(reply.get("questionId")), {})
        ids = reply.get("selectedOptionIds")
        options = objects(question.get("options")) if isinstance(ids, list) else []
        chosen = [option.get("label") for option in options if option.get("id") in (ids or ())]
        if words := [each for each in (*chosen, reply.get("freeformText")) if each and isinstance(each, str)]:
            said.append(answer(str(question.get("prompt") or ""), words, None))
    return said


def objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
