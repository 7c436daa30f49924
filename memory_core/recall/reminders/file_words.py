"""What the user's words say of a file. Most that name one only ask for something, and are done with once it is done."""

import re
from typing import NamedTuple

from memory_core.history.threads import prompts

_ONE_THOUGHT = 240
"""A message this short is about the file that it names, in all its sentences."""
_TYPED = 600
"""A longer one is mostly a pasted review or log, where "never" and "instead" describe the code."""
_PATH = re.compile(r"[\w./\\-]*\w")
_ORDER = re.compile(r"\W*(?:please )?(?:never|always|don'?t|do not|from now on)\b", re.I)
_REQUEST = re.compile(r"\W*(?:(?:can|could|would) (?:you|we)|how|why|what|i(?:'d| would) like)\b", re.I)
_SETTLED = re.compile(
    r"\b(?:decided|decision|must|keep|leave|stays?|stick (?:with|to)|go with|prefer)\b"
    r"|^no\b|\b(?:don'?t|do not|shouldn'?t|should not|no need)\b(?! (?:know|think|see|understand|get|work))"
    r"|\buse\b.*\b(?:instead|rather than|not)\b",
    re.I,
)
_LIFTS = re.compile(r"\b(?:can|may|now|no longer|any ?more|after all|fine|ok|okay|go ahead|actually|switch)\b", re.I)


class Words(NamedTuple):
    written: str
    """The file's name, as the user wrote it."""
    text: str
    rules: bool
    """They are meant to hold from then on."""


def about(path: str, text: str, subject: str | None) -> Words | None:
    """`subject` is what a refusal or a comment was of."""
    own = prompts.own_words(text).replace("’", "'")
    parts = [own] if len(own) <= _ONE_THOUGHT else prompts.sentences(own)
    named = [(_written(part, path), part) for part in parts] + [(_written(subject or "", path), own)]
    found = [Words(name, part, _rules(part, len(own) <= _TYPED)) for name, part in named if name]
    return max(found, key=lambda words: words.rules, default=None)


def may_lift(text: str) -> bool:
    """Whether later words could take a ruling back."""
    return bool(_LIFTS.search(text) or prompts.ruling(text))


def _rules(words: str, is_typed: bool) -> bool:
    if not is_typed:
        return bool(_ORDER.match(words))
    stated = [each for each in prompts.sentences(words) if not (each.endswith("?") or _REQUEST.match(each))]
    return any(prompts.is_standing(each) or _SETTLED.search(each) for each in stated)


def _written(text: str, path: str) -> str | None:
    """A plain word, such as `build`, names no file."""
    if path.rpartition("/")[2] not in text:
        return None
    for found in _PATH.findall(text):
        word: str = found.replace("\\", "/").removeprefix("./")
        is_plain = word.isalpha() and word.islower()
        if not is_plain and (f"/{path}".endswith(f"/{word}") or word.endswith(f"/{path}")):
            return word
    return None
