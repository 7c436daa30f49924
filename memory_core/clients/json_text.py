"""Edits JSON by splicing its text, so that comments, trailing commas and layout survive."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Keys = Sequence[str | int]

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_COMMENT = r"//[^\n]*|/\*.*?\*/"
_TOKEN = re.compile(rf"{_COMMENT}|({_STRING}|[\[\]{{}}:,]|[\w.+-]+)", re.DOTALL)


@dataclass
class _Member:
    key: str | int
    start: int
    value: int
    end: int
    comma: int | None = None


def loads(text: str) -> Any:
    return json.loads(text) if text.strip() else {}


def loads_with_comments(text: str) -> Any:
    for extra in (_COMMENT, r",(?=\s*[\]}])"):
        # Blanked, not cut, so that an error names the right line and column.
        text = re.sub(f"({_STRING})|{extra}", lambda m: m[1] or re.sub(r"\S", " ", m[0]), text, flags=re.DOTALL)
    return loads(text)


def put(text: str, keys: Keys, value: object) -> str:
    """Set a value, and make the containers that it lacks. An index past the end of a list appends."""
    if _root(text) is None:
        text = f"{text.rstrip()}\n{{}}\n".lstrip()
    opening = _root(text) or 0
    for depth, key in enumerate(keys):
        members, closing = _members(text, opening)
        if (found := _find(members, key)) is None:
            for inner in reversed(keys[depth + 1 :]):
                value = [value] if isinstance(inner, int) else {inner: value}
            return _append(text, opening, members, closing, key, value)
        opening = found.value
    assert found
    return text[: found.value] + json.dumps(value, ensure_ascii=False) + text[found.end :]


def remove(text: str, keys: Keys) -> str:
    inner = _root(text) or 0
    for key in keys:
        opening, (members, closing) = inner, _members(text, inner)
        found = _find(members, key)
        assert found
        inner = found.value
    assert found
    before, after = text[: found.start], text[found.end :]
    if found.comma is not None:
        after = text[found.end : found.comma] + text[found.comma + 1 :]
    elif len(members) > 1 and (comma := members[-2].comma):
        before = before[:comma] + before[comma + 1 :]
    if not (before[opening + 1 :] + after[: len(after) - len(text) + closing]).strip():
        return text[: opening + 1] + text[closing:]
    # The line break before it may end a comment, so it goes only where another follows.
    return before.rstrip(None if after.startswith(("\n", "\r\n")) else " \t") + after


def _root(text: str) -> int | None:
    return next((token.start() for token in _TOKEN.finditer(text) if token[1]), None)


def _find(members: list[_Member], key: str | int) -> _Member | None:
    """If a key is repeated, the last one counts, as it does for a JSON parser."""
    return next((member for member in reversed(members) if member.key == key), None)


def _members(text: str, opening: int) -> tuple[list[_Member], int]:
    """What an object or a list holds, and where it closes."""
    members: list[_Member] = []
    depth, previous = 0, ","
    for token in _TOKEN.finditer(text, opening + 1):
        if not (word := token[1]):
            continue
        if depth == 0 and word in ("}", "]"):
            break
        if depth == 0 and previous == ",":
            key = json.loads(word) if text[opening] == "{" else len(members)
            members.append(_Member(key, token.start(), token.start(), token.end()))
        elif depth == 0 and previous == ":":
            members[-1].value = token.start()
        if depth == 0 and word == ",":
            members[-1].comma = token.start()
        else:
            members[-1].end = token.end()
        if word in ("{", "["):
            depth += 1
        elif word in ("}", "]"):
            depth -= 1
        previous = word
    return members, token.start()


def _append(text: str, opening: int, members: list[_Member], closing: int, key: str | int, value: object) -> str:
    label = f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(key, str) else ""
    end = len(text[:closing].rstrip())
    head, tail = text[:end], text[end:]
    if members and "\n" not in text[opening:closing]:
        added = f" {label}{json.dumps(value, ensure_ascii=False)}"
    else:
        step = first[1] if (first := re.search(r'(?m)^([ \t]+)"', text)) else "  "
        outer = _indent(text, opening)
        indent = (members and _indent(text, members[-1].start)) or outer + step
        added = f"\n{label}{json.dumps(value, ensure_ascii=False, indent=step)}".replace("\n", f"\n{indent}")
        if not members:
            tail = f"\n{outer}{text[closing:]}"
    if members and members[-1].comma is None:
        head = f"{head[: members[-1].end]},{head[members[-1].end :]}"
    elif members:
        added += ","
    return head + added + tail


def _indent(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip())]
