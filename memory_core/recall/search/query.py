"""A search as the user wrote it, taken apart."""

import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

import numpy as np

from memory_core.base.days import DAY, Calendar
from memory_core.base.text import MAX_QUERY, statement
from memory_core.index.analysis import identifiers, query_terms, terms
from memory_core.index.bm25 import Floats, Ints
from memory_core.index.documents import minute_of
from memory_core.recall.search import dates

MAX_TERMS = 64

_PHRASE = re.compile(r'"([^"]+)"|“([^“”]+)”|«([^«»]+)»|「([^「」]+)」')
_ASKS_FOR_COMMAND = re.compile(
    r"(?i)\b(?:commands?|invo(?:ke|ked|cation)|(?:(?:we|i|you|agent|to) (?:\w+ )?|^)(?:re-?)?r[ua]n|how (?:do|can) (?:we|i))\b"
)
_ASKS_FOR_DECISION = re.compile(
    r"(?i)\b(?:(?:i|we|user)(?: \w+)? (?:say|said|tell|told|ask|asked|want|wanted|end(?:ed)? up|go with|went with)"
    r"|decided?|decisions?|cho(?:ose|se|ice)|pick(?:ed)?|agreed?|prefer(?:red)?|settled? on)\b"
)
_ASKS_FOR_REASON = re.compile(r"(?i)\b(?:why|fix(?:ed)?|caused?|(?:re)?solved?|how did)\b")
_TYPOGRAPHIC = ("'’‘", '"“”')


@dataclass(frozen=True)
class Query:
    text: str
    terms: list[str]
    identifiers: list[str]
    phrases: list[str]
    spans: list[tuple[int, int, float]]
    """Minutes from, minutes until, and how well a time between them fits the query's dates."""
    wants_command: bool
    wants_decision: bool
    wants_reason: bool

    def date_fit(self, minutes: Ints) -> Floats:
        fit = np.zeros(len(minutes))
        for first, end, weight in self.spans:
            fit = np.maximum(fit, weight * ((minutes >= first) & (minutes < end)))
        return fit

    def is_quoted_in(self, text: str) -> bool:
        """Whether the text holds all of the query's phrases."""
        return all(re.search(phrase_pattern(phrase), text) for phrase in self.phrases)


def parse(text: str, calendar: Calendar) -> Query:
    text = statement(text, "query", MAX_QUERY) if text.strip() else ""
    phrases = [" ".join(found[found.lastindex or 0].split()) for found in _PHRASE.finditer(text)]
    likely, earlier, rest = dates.extract(" ".join(_PHRASE.sub(" ", text).split()), calendar.today())
    words = " ".join([*phrases, rest])
    # A full date may also be what a turn says, as in a file's name.
    # Nobody who decides something says "I decide".
    if wanted := query_terms(" ".join([*phrases, _ASKS_FOR_DECISION.sub(" ", rest)])) or query_terms(words):
        wanted = (wanted + re.findall(r"\b\d{4}-\d\d-\d\d\b", text))[:MAX_TERMS]

    def span(first: date, end: date, weight: float) -> tuple[int, int, float]:
        return minute_of(calendar.start(first)), minute_of(calendar.start(end)), weight

    # People talk about a day on its eve, and for some days after.
    spans = [span(*days, 1) for days in likely] + [span(*days, 0.8) for days in earlier]
    spans += [span(first - DAY, end + 7 * DAY, 0.6) for first, end in likely + earlier]
    return Query(
        text,
        list(dict.fromkeys(wanted)),
        identifiers(words),
        list(filter(None, phrases)),
        spans,
        wants_command=bool(_ASKS_FOR_COMMAND.search(rest)),
        wants_decision=bool(_ASKS_FOR_DECISION.search(rest)),
        wants_reason=bool(_ASKS_FOR_REASON.search(rest)) and not _ASKS_FOR_DECISION.search(rest),
    )


def phrase_terms(phrase: str) -> list[str]:
    """Terms that every text with this phrase has."""
    pieces = [terms(piece, query=True) for piece in re.split(r"[\W_]+", phrase) if piece]
    return [piece[0] for piece in pieces if piece]


@lru_cache(maxsize=64)
def phrase_pattern(phrase: str) -> str:
    """A regular expression for Postgres and Python alike: any case, whatever the database's locale, and any spacing."""

    def one(character: str) -> str:
        cases = {case for case in (character, character.lower(), character.upper()) if len(case) == 1}
        cases |= next((set(alike) for alike in _TYPOGRAPHIC if character in alike), set())
        if len(cases) > 1:
            return f"[{''.join(sorted(cases))}]"
        return r"\s+" if character == " " else re.escape(character)

    edges = [r"(?<![A-Za-z0-9])", r"(?![A-Za-z0-9])"]
    start, end = (
        edge if c.isascii() and c.isalnum() else "" for edge, c in zip(edges, (phrase[0], phrase[-1]), strict=True)
    )
    return start + "".join(map(one, phrase)) + end
