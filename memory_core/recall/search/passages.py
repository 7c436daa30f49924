"""Cuts the passages that were ranked out of a turn's text."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from memory_core.base.text import inert, line
from memory_core.history.texts import LONG
from memory_core.index.analysis import CHUNK, PASSAGE, chunks, packed_terms, term_id
from memory_core.index.packing import LAST_CHUNK
from memory_core.recall.search.query import Query, phrase_pattern

_STRETCH = 1 << 20
_DECORATION = re.compile(r"\*\*(?=\w|`)|(?<=[\w`:.)?])\*\*|^#{1,6} |^```\w*$|^[-|:─ ]{3,}$", re.MULTILINE)
_CHOICE = re.compile(
    r"(?i)\b(?:option|approach|do|with|for|take|use) #?([1-9]|[a-d](?=\W*$|[,.]))\b|^\W*([1-9a-d])\W*$"
)
_OPTIONS = [re.compile(rf"(?im)^[-#* ]{{0,8}}{name}") for name in (r"(?:option|approach) (\w)\b", r"([1-9a-d])[.):]")]
_ASSENT = re.compile(
    r"(?i)\W*(?:y(?:es|eah|ep|up)?|no(?:pe)?|ok(?:ay)?|sure|agreed?|go (?:ahead|on)|do (?:it|that)|sounds good)\b"
)
_ENDING = 200
_ANALYSED = 1_000


class Passage(NamedTuple):
    start: int
    end: int
    text: str


def _pieces(text: str, size: int) -> Iterator[Passage]:
    start = 0
    for piece in chunks(text, size):
        yield Passage(start, start + len(piece), piece)
        start += len(piece)


def numbered(text: str, numbers: Collection[int], query: Query) -> dict[int, Passage]:
    """Those of these passages that the text has."""
    pieces = _pieces(text, PASSAGE)
    first = islice(pieces, min(max(numbers) + 1, LAST_CHUNK))
    found = {number: passage for number, passage in enumerate(first) if number in numbers}
    if LAST_CHUNK in numbers and (last := _fittest(pieces, query)):
        found[LAST_CHUNK] = last
    return found


def chunk(text: str, number: int) -> Passage | None:
    """The stretch that one vector was made from."""
    return next(islice(_pieces(text, CHUNK), number, None), None)


def with_phrase(text: str, query: Query) -> Passage | None:
    """The passages that the first phrase lies in."""
    pattern = re.compile(phrase_pattern(query.phrases[0]))
    for start in range(0, len(text), _STRETCH):  # No other thread runs during a match.
        if (found := pattern.search(text, start, start + _STRETCH + LONG)) and found.start() < start + _STRETCH:
            over = [p for p in _pieces(text, PASSAGE) if p.end > found.start() and p.start < found.end()]
            return Passage(over[0].start, over[-1].end, "".join(passage.text for passage in over))
    return None


def is_answer(proposal: str, prompt: str) -> bool:
    """Whether a short prompt replies to the agent's turn before it, rather than asking for something new."""
    return bool(_CHOICE.search(prompt) or _ASSENT.match(prompt) or re.search("[?？]", proposal[-_ENDING:]))


def answered(proposal: str, answer: str) -> str:
    """What a short answer refers to: the option that it names, or else how the proposal ends."""
    if named := _CHOICE.search(answer):
        for pattern in _OPTIONS:
            options = list(pattern.finditer(proposal))
            ends = [option.start() for option in options[1:]] + [len(proposal)]
            for option, end in reversed(list(zip(options, ends, strict=False))):
                if option[1].lower() == (named[1] or named[2]).lower():
                    return line(flat(proposal[option.start() : end]), PASSAGE)
    ending = flat(proposal[-PASSAGE:])
    return ending if len(ending) <= _ENDING else "… " + ending[-_ENDING:].split(" ", 1)[-1]


def _fittest(passages: Iterator[Passage], query: Query) -> Passage | None:
    """Analysing all of a pasted log takes seconds, so it begins with the passages that spell out most of the terms."""
    terms = set(map(term_id, query.terms))
    spellings = [term.removesuffix("i") or term for term in query.terms]  # "Retry" is stemmed to "retri".

    def spelled(passage: Passage) -> int:
        return sum(map(passage.text.casefold().__contains__, spellings))

    def held(passage: Passage) -> int:
        return len(terms.intersection(memoryview(packed_terms(passage.text)).cast("I")))

    likeliest = sorted(passages, key=spelled, reverse=True)
    for start in range(0, len(likeliest), _ANALYSED):
        if held(best := max(likeliest[start : start + _ANALYSED], key=held)):
            return best
    return likeliest[0] if likeliest else None


def flat(text: str) -> str:
    """On one line, without Markdown's headings, rules and bold."""
    return " ".join(inert(_DECORATION.sub("", text)).split())


def joined(passages: Mapping[int, Passage], length: int) -> str:
    """In the order of the text, with a mark wherever some is left out. `passages` are by their start."""
    text, end = "", 0
    for start in sorted(passages):
        if start >= end:
            text += (" … " if start > end else "") + passages[start].text
            end = passages[start].end
    return flat(text) + (" …" if end < length else "")
