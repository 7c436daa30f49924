"""Finds, in a prompt, the statements in which the user says how they want things done."""

import re
from collections.abc import Iterator
from typing import NamedTuple, Self

from memory_core.index.analysis import query_terms
from memory_core.memories.candidates import classifier, cues, prose
from memory_core.memories.candidates.classifier import MOST_SESSIONS, Setting

EXTRA_TERMS = 2
ENOUGH = -0.4
"""The score at which an instruction is offered: odds of two to three."""
_MAX_IN_ONE_PROMPT = 4
_PLAIN = Setting()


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

    @property
    def size(self) -> int:
        return len(self.wanted) + len(self.unwanted)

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


def find(prompt: str, setting: Setting = _PLAIN) -> list[Instruction]:
    """The sentences that are standing instructions, and the clauses of the others that may prove to be."""
    model = classifier.fitted()
    found = [each for sentence in typed(prompt, setting) for each in _in_sentence(sentence, setting)]
    found = [each for each in found if model.repeated(each.score, MOST_SESSIONS) >= ENOUGH and _says_something(each)]
    # A text full of rules is a pasted document or a task's specification.
    return found if sum(each.standing for each in found) <= _MAX_IN_ONE_PROMPT else []


def typed(prompt: str, setting: Setting) -> Iterator[str]:
    """The user's own sentences, without a slash command's name."""
    return prose.sentences(prompt.partition(" ")[2] if setting.kind == "command" else prompt)


def _in_sentence(sentence: str, setting: Setting) -> list[Instruction]:
    model, parts = classifier.fitted(), prose.clauses(sentence)
    read = {text: model.read(text) for text in {sentence, *parts}}
    whole, *clauses = (
        Instruction(_bare(text), model.weigh(classifier.signals(read[text], read[sentence], setting)))
        for text in (sentence, *parts)
    )
    # What follows an instruction may limit it, but the requests in a list before it are no part of it.
    leads = len(clauses) <= 2 or clauses[0].standing or clauses[0].score == max(clause.score for clause in clauses)
    return [whole] if whole.standing and leads else clauses


def _bare(text: str) -> str:
    """Without the request to write it down. After a condition, that request is the rule."""
    rule = cues.AROUND_THE_RULE.sub("", text)
    return text if rule == text or prose.CONDITION.match(text) else rule.rstrip("?")


def _says_something(found: Instruction) -> bool:
    """One word that keeps coming back, such as "commit", is a request."""
    terms = Gist.of(found.text).size
    return bool(terms or "`" in found.text) if found.standing else terms > 1


def category_of(text: str) -> str:
    return next((name for name, words in cues.CATEGORIES.items() if words.search(text)), "other")
