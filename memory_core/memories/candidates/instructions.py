"""Finds, in a prompt, the statements in which the user says how they want things done."""

import math
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

from memory_core.index.analysis import query_terms
from memory_core.memories.candidates import classifier, cues, prose
from memory_core.memories.candidates.classifier import Setting

EXTRA_TERMS = 2
ENOUGH = 1.75
"""The strength at which an instruction is offered."""
MOST_SESSIONS = 4
"""Further sessions add no strength: what is said in each of many is as often a routine request."""
_PER_DOUBLING = 1.25
_MAX_IN_ONE_PROMPT = 4


def strength(score: float, sessions: int) -> float:
    """The classifier's score, raised by coming back in other sessions."""
    return score + _PER_DOUBLING * math.log2(min(max(sessions, 1), MOST_SESSIONS))


class Instruction(NamedTuple):
    text: str
    score: float

    @property
    def standing(self) -> bool:
        """Said once, it is enough. Otherwise only repetition can show that it lasts."""
        return self.score >= ENOUGH


class Gist(NamedTuple):
    """What an instruction is for and against, without the words that only make it an instruction."""

    wanted: tuple[str, ...]
    unwanted: tuple[str, ...]

    @classmethod
    def of(cls, text: str) -> Self:
        wanted, unwanted = list[str](), list[str]()
        for clause in re.split(r"[,;，；。]|\.\s|\s[-—]+\s|\bbut\b", cues.FILLER.sub(" ", text.replace("’", "'"))):
            before, *after = cues.NEGATION.split(clause, maxsplit=1)
            wanted += query_terms(before)
            unwanted += query_terms(" ".join(after))
        return cls(tuple(wanted), tuple(unwanted))

    def clashes_with(self, other: Self) -> bool:
        return bool(set(self.wanted) & set(other.unwanted) - set(self.unwanted) - set(other.wanted)) or bool(
            set(other.wanted) & set(self.unwanted) - set(other.unwanted) - set(self.wanted)
        )

    def repeats(self, other: Self) -> bool:
        """The same, give or take a few words on one side. A word that differs, or stands elsewhere, may be the point."""
        if self.clashes_with(other):
            return False
        if self.wanted and other.wanted:
            return _extends(self.wanted, other.wanted) and (
                not (self.unwanted and other.unwanted) or _extends(self.unwanted, other.unwanted)
            )
        return bool(self.unwanted and other.unwanted) and _extends(self.unwanted, other.unwanted)


def _extends(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    short, long = sorted((one, other), key=len)
    remaining = iter(long)
    return len(long) - len(short) <= EXTRA_TERMS and all(term in remaining for term in short)


def find(
    prompt: str, kind: str | None = None, score: Callable[[str, Setting], float] = classifier.score
) -> list[Instruction]:
    """The sentences that are standing instructions, and the clauses of the others that may prove to be."""
    found = []
    for sentence, setting in settings(prompt, kind):
        whole = Instruction(sentence, score(sentence, setting))
        clauses = [
            whole if text == sentence else Instruction(text, score(text, setting)) for text in prose.clauses(sentence)
        ]
        # What follows an instruction may limit it, but the requests in a list before it are no part of it.
        leads = len(clauses) <= 2 or clauses[0].score == max(clause.score for clause in clauses)
        found += [whole] if whole.standing and leads else clauses
    found = [each for each in found if strength(each.score, MOST_SESSIONS) >= ENOUGH and _says_something(each)]
    # A text full of rules is a pasted document or a task's specification.
    return found if sum(each.standing for each in found) <= _MAX_IN_ONE_PROMPT else []


def settings(prompt: str, kind: str | None) -> Iterator[tuple[str, Setting]]:
    typed = prompt.partition(" ")[2] if kind == "command" else prompt  # Without the slash command's name.
    sentences = list(prose.sentences(typed))
    for sentence in sentences:
        yield sentence, Setting(kind, len(sentences))


def _says_something(found: Instruction) -> bool:
    """One word that keeps coming back, such as "commit", is a request."""
    terms = sum(map(len, Gist.of(found.text)))
    return bool(terms or "`" in found.text) if found.standing else terms > 1


def category_of(text: str) -> str:
    return next((name for name, words in cues.CATEGORIES.items() if words.search(text)), "other")
