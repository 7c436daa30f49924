"""What a prompt is about, apart from how it asks and from the chores that every session has."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ingest.sources.claude.speech import typed
from ingest.sources.claude.turns import MACHINE_TEXT
from ingest.sources.speech import attribute
from memory_core.index.analysis import query_terms
from memory_core.index.bm25 import Floats

_LONGEST = 2_000
"""A longer prompt is a plan or a pasted text, which brings its own context."""
_ROUTINE = frozenset(
    query_terms(
        """yes yeah yep ok okay sure please thanks great good let lets now next well still maybe actually go ahead
        continue try want need like think know help take look see check make sense use get give tell show explain work
        add update change fix remove create write run open address review commit push pull merge rebase conflict branch
        main master pr ci test lint linter build fail failure error issue comment changelog changelog.md md readme
        code file new last recent latest one thing everything whole simple current state git"""
    )
)
_LINK = re.compile(r"https?://\S+")
_WORD = re.compile(r"[A-Za-z0-9_./\\:-]+|[^\W\u2e80-\U0002ffff]+|[^\W]{1,2}")
_QUESTION = re.compile(
    r"(?i)(?:^|[,.:;?] )(?:(?:and|but|so|in|on|for|with|from) )?"
    r"(?:wh(?:y|at|ich|ere|en|o)|how|did|was|were|have we|remind me|(?:do you )?remember|почему|зачем|как\w*|где|что)\b"
    r"[^?]*\?\s*$|(?:为什么|怎么|什么|哪)[^?？]*[?？]\s*$"
)
_PAST = re.compile(
    r"(?i)\b(?:did|was|were|had|could|have we|again|earlier|before|remind|remember|\w{2,}л[аио]?)(?:n['’]t)?\b"
    r"|\bwh(?:at|ich|o) (?:[\w-]+ ){0,2}(?:\w+ed|made|ran|broke|wrote)\b|了|过|之前"
)
_PROPOSAL = re.compile(r"(?i)\b(?:what (?:if|about|would)|how about|(?:can|could) you (?!remind|tell))")
_POINTS_AT_THE_PRESENT = re.compile(r"(?i)\b(?:this|these|those|that's|here|above|same|now|you just)\b|\[Image")


@dataclass(frozen=True)
class Subject:
    text: str
    words: list[list[str]]
    """The terms of each word. A path has many terms, and still is one word."""
    is_question: bool
    looks_back: bool
    """It asks what happened, which the code as it stands cannot tell."""
    points_at_the_present: bool


def subject_of(prompt: str) -> Subject | None:
    """None for what the user did not type, and for a prompt that names nothing, such as "yes" or "commit"."""
    speech = attribute(typed(prompt), headless=False)
    if speech.role != "user" or len(speech.text) > _LONGEST or re.match(r"/[\w:-]+(?:\s|$)", speech.text):
        return None
    if speech.text.startswith(MACHINE_TEXT):
        return None
    text = _LINK.sub(" ", speech.text)
    found = (query_terms(word) for word in _WORD.findall(text))
    words = {terms[0]: terms for terms in found if terms and terms[0] not in _ROUTINE}
    if not words:
        return None
    is_question = bool(_QUESTION.search(text)) and not _PROPOSAL.search(text)
    looks_back = is_question and bool(_PAST.search(text))
    return Subject(text, list(words.values()), is_question, looks_back, bool(_POINTS_AT_THE_PRESENT.search(text)))


class Weights:
    """Weighs a subject's words by their rarity in the project. Each word stands or falls with its rarest term."""

    def __init__(self, subject: Subject, terms: list[str], rarity: Floats) -> None:
        places = [[terms.index(term) for term in word if term in terms] for word in subject.words]
        self._places = sorted({max(word, key=lambda place: rarity[place]) for word in places if word})
        self._rarity = rarity[self._places]

    def words(self, has: NDArray[np.bool_]) -> int:
        """How many of the words a text has, given which of the terms it has."""
        return int(has[self._places].sum())

    def strength(self, has: NDArray[np.bool_]) -> float:
        """Their weight, where a word that occurs once in the project weighs 1."""
        return float(has[self._places] @ self._rarity)

    def share(self, has: NDArray[np.bool_]) -> float:
        """Their part of the whole subject's weight."""
        return self.strength(has) / float(self._rarity.sum()) if self._places else 0
