"""Joins a list's items to the words above them, such as "From now on, never:". Alone, an item may say the opposite."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from memory_core.memories.candidates import cues

BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+")
_ENDING = 400


class _Lead(NamedTuple):
    depth: int
    words: str | None
    """None if a prohibition may or may not govern what stands under it. That is left out."""


def joined(lines: list[str], sentences: Callable[[str], list[str]]) -> Iterator[tuple[str, str]]:
    """Each line, with what it says. A lead-in is said by its items, and not by its own line."""
    leads: list[_Lead] = []
    for line, following in pairwise([*lines, ""]):
        depth, text = _depth(line), line[bullet.end() :] if (bullet := BULLET.match(line)) else line
        leads = [lead for lead in leads if lead.depth < depth]
        above = [lead.words for lead in leads]
        plain = text.strip("#* \t\r")
        last = sentences(plain[-_ENDING:])[-1]
        introduces, forbids = last.endswith((":", "：")) or line.startswith(("#", "**")), cues.PROHIBITION.search(last)
        if _depth(following) <= depth:
            if introduces and forbids:  # Nothing shows where its list ends.
                leads.append(_Lead(-1, None))
        elif introduces:
            text = plain.removesuffix(last)
            leads.append(_Lead(depth, last.rstrip(":：* ")))
        elif forbids:
            leads.append(_Lead(depth, None))
        yield line, ": ".join([*map(str, above), text]) if text and None not in above else ""


def _depth(line: str) -> int:
    return 2 * (len(line) - len(line.lstrip())) + bool(BULLET.match(line))
