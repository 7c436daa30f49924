"""Mask secrets, and drop private spans and control codes, in text that is about to be stored.

One scan finds every trigger word, and a rule then reads the text at that spot alone. A rule either gives up within
a bounded distance or consumes what it read, which keeps the time linear.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from ingest.masking import names, places, private, shapes
from ingest.masking.labels import Span, labelled
from ingest.masking.looks import is_placeholder

MASK = "[redacted]"

_Rule = Callable[[str, int], list[Span]]
_Hit = tuple[int, int, int]

_PASSES = 5
_WINDOW = 1 << 20
_SURROGATE = re.compile("[\ud800-\udfff]")
_ANSI = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|[\]PX^_][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()#][0-9A-Z]|[78=>DEMc])?")


def redact(text: str) -> str:
    """Return `text` as it may be stored. Text with nothing to hide comes back unchanged."""
    # A removal can join its neighbours into something new to hide, so repeat until nothing changes.
    for _ in range(_PASSES):
        if not text.isascii():
            text = _SURROGATE.sub("\ufffd", text)
        hits = _triggers(text[:_WINDOW])
        if not hits and len(text) <= _WINDOW:
            return text
        cleaned = strip_controls(text)
        if private.has_tag(cleaned):
            cleaned = private.drop(cleaned)
        if cleaned == text:
            cleaned = "".join(_masked(text, hits if len(text) <= _WINDOW else _all_triggers(text)))
        if cleaned == text:
            return text
        text = cleaned
    return MASK


def _triggers(text: str) -> list[_Hit]:
    folded = (text if text.isascii() else text.replace("İ", "i")).lower()  # Only İ lowers to two characters.
    return _TRIGGERS.find_matches_as_indexes(folded)


def _all_triggers(text: str) -> Iterator[_Hit]:
    """A window at a time, since a pasted log may have millions. Windows overlap by more than any trigger's length."""
    for offset in range(0, len(text), _WINDOW):
        for trigger, start, end in _triggers(text[offset : offset + _WINDOW + 100]):
            if start < _WINDOW:
                yield trigger, offset + start, offset + end


def strip_controls(text: str) -> str:
    """Remove NULs and ANSI escape sequences."""
    text = text.replace("\0", "")
    return _ANSI.sub("", text) if "\x1b" in text else text


def _masked(text: str, hits: Iterable[_Hit]) -> Iterator[str]:
    spans: list[Span] = []
    hidden = bytearray(len(text))
    for trigger, start, _ in hits:
        if hidden[start]:
            continue
        for first, last in _first_found(_RULES[trigger], text, start):
            spans.append((first, last))
            skipped = max(0, last - first - 32)  # What ends a value may be the label of the next secret.
            hidden[first : first + skipped] = b"\1" * skipped
    position = 0
    for start, end in sorted(spans):
        if start >= position:
            yield text[position:start] + MASK
        position = max(position, end)
    yield text[position:]


def _first_found(rules: list[_Rule], text: str, at: int) -> list[Span]:
    for rule in rules:
        if spans := rule(text, at):
            return spans
    return []


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.A)


def _by_pattern(pattern: str, text: str, at: int) -> list[Span]:
    match = _compiled(pattern).match(text, at)
    if not match or is_placeholder(match[match.lastindex or 0]):
        return []
    return [match.span(match.lastindex or 0)]


def _rules() -> dict[str, list[_Rule]]:
    """The rules to try at each trigger, in order."""
    rules: dict[str, list[_Rule]] = {
        "private key": [shapes.private_key],
        "cookie": [places.cookies],
        "@": [places.before_at_sign],
        "http ": [partial(_by_pattern, places.HTTPIE)],
        "https ": [partial(_by_pattern, places.HTTPIE)],
        "secret set ": [partial(_by_pattern, places.SECRET_SET)],
    }
    for triggers, pattern in (shapes.PATTERNS | places.PATTERNS).items():
        for trigger in triggers.split():
            rules.setdefault(trigger, []).append(partial(_by_pattern, pattern))
    for port in places.PORTS:
        rules[port] = [places.pgpass]
    # Only the longest trigger at a spot is reported, and it may hold a label.
    for trigger in {*rules, *names.TRIGGERS} - {"private key"}:
        if any(word in trigger for word in names.TRIGGERS):
            rules.setdefault(trigger, []).append(labelled)
    # These need no rule, since `redact` removes them itself.
    return rules | {trigger: [] for trigger in ("\0", "\x1b", "<private", "< private")}


_WORDS, _RULES = zip(*sorted(_rules().items()), strict=True)
_TRIGGERS = AhoCorasick(_WORDS, MatchKind.LeftmostLongest, implementation=Implementation.DFA)
