"""An answer's Markdown as sentences, each list item with the headings and lead-ins that it stands under."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from memory_core.history.threads.prompts import sentences

_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\([^()\s]{1,500}\)")
_BULLET = re.compile(r"^(?:>\s*)?(?:[-*•]|\d+[.)])(?:\s+|$)")
_TICK = re.compile(r"[✅🎉✓]\s*")
_UNSAID = re.compile(r"---|::[a-z-]+\{")
"""A rule, or a directive such as `::git-push{…}`, which is addressed to Codex's app."""
_HEADING = re.compile(r"(#{1,6}) +|(?=\*\*[^*]+[^*.!]\*\*:?$)")
_BOLD, _PROSE, _ITEM = 7, 8, 9
"""Depths below the six of `#` headings. An item's indent adds to its depth."""


@dataclass(eq=False)
class Sentence:
    text: str
    place: int
    is_heading: bool
    leads: tuple["Sentence", ...]
    """For one in a list or table: the headings, lead-in and outer items above it, the outermost first.

    For prose: the bold line right above it.
    """


class _Row(NamedTuple):
    depth: int
    text: str


def read(answer: str) -> list[Sentence]:
    """Without code. A heading or a table's row counts as one sentence."""
    found: list[Sentence] = []
    above: list[tuple[int, Sentence]] = []
    for depth, text in _rows(answer):
        if above and above[-1][0] == _PROSE > depth and above[-1][1].text.endswith(":"):
            above[-1] = depth - 1, above[-1][1]  # It leads in to the headings that follow it.
        label = [lead for level, lead in above[-1:] if level == _BOLD < depth]
        above = [(level, lead) for level, lead in above if level < depth]
        leads = tuple([lead for _, lead in above] if depth >= _ITEM else label)
        said = [text] if depth < _PROSE else sentences(text)
        found += [Sentence(each, place, depth < _PROSE, leads) for place, each in enumerate(said, len(found))]
        above.append((depth, found[-1]))
    return found


def _rows(answer: str) -> Iterator[_Row]:
    in_table = after_cut = False
    for raw in _LINK.sub(r"\1", _without_code(answer)).replace("’", "'").splitlines():
        text, depth, indent = _TICK.sub("", raw.strip()), _PROSE, len(raw) - len(raw.lstrip())
        heads_table, in_table = not in_table, text.startswith("|")
        heading, text = _HEADING.match(text), text.replace("**", "")
        if in_table:
            cells = (cell.strip(" -:") for cell in text.split("|"))
            text, depth = "" if heads_table else ", ".join(filter(None, cells)), _ITEM + indent
        elif heading and not indent:
            text, depth = text[heading.end() :], len(heading[1] or "") or _BOLD
        elif indent or _BULLET.match(text):
            depth = _ITEM + indent
        text = _BULLET.sub("", text).strip()
        if text.startswith("…"):
            after_cut = True  # What the next items stand under went with the middle of the text.
            yield _Row(0, "")
        elif text and not _UNSAID.match(text) and not (after_cut and depth >= _ITEM):
            after_cut = False
            yield _Row(depth, text)


def _without_code(answer: str) -> str:
    """A block of one short line is kept. A longer one goes, with the words that lead up to it."""
    parts = answer.split("```")
    kept = [parts[0]]
    for block, after in zip(parts[1::2], [*parts[2::2], ""], strict=False):
        code, before = block.partition("\n")[2].strip(), kept.pop().rstrip()
        if len(code) <= 80 and "\n" not in code and before.endswith(":"):
            before += f" `{code}`"
        elif before.endswith(":"):
            before = before[: max(before.rfind("\n"), before.rfind(". ")) + 1]
        kept += [before, after]
    return "\n".join(kept)
