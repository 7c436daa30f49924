"""Finds, in a prompt, the sentences in which the user says how they want things done."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, Self

from memory_core.index.analysis import query_terms
from memory_core.memories.candidates import cues

MAX_SENTENCE = 300
_LONG_PROMPT = 2_500
_MAX_IN_ONE_PROMPT = 4
EXTRA_TERMS = 2

_TAGGED = re.compile(r"<(\w{1,30})(?: [^<>]{0,200})?>")
_QUOTED = re.compile(
    r"\"[^\"\n]{0,500}\"|“[^“”]{0,500}”|«[^«»]{0,500}»|「[^「」]{0,500}」|`[^`\n]{0,500}`|(?<!\w)'[^'\n]{0,500}'(?!\w)"
)
_NOT_PROSE = re.compile(
    r"^(?:\s{4}|\t|\s*(?:[>#$|+@\[{}]|//|/\*|--|\* @|\d{4}-\d\d|\d+:\d+|at \S+ \("
    r"|(?:warning|error|note|hint|info|fatal|help)\b[^ ]*:|[\w./-]+:\d+))"
    r"|[{};]\s*$|\s(?:=>|->|==|=)\s",
    re.IGNORECASE,
)
_INTRODUCES_A_PASTE = re.compile(r"(?:[:：]|\b(?:below|following)\W*)\s*$")
_OWN_LIST = re.compile(
    r"\b(?:rules?|preferences?|conventions?|remember|from now on|going forward|правил\w*|запомни)\b|以后|规矩|记住",
    re.IGNORECASE,
)
_FRAGMENT = 32
_REFERS_BACK = re.compile(
    r"(?:(?:quit|stop|remember) (?:it|that|this|doing)|that|this is|goes for|no exceptions)", re.IGNORECASE
)
# An exception belongs to its rule.
_SENTENCE_END = re.compile(
    r"(?:(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!etc\.)\s++|(?<=[。！？]))"
    r"(?!(?:except|unless|only (?:if|when|for)|other than|apart from|кроме|за исключением|если только)\b|除非|除了)",
    re.IGNORECASE,
)
_RULES_FOR_OTHERS = re.compile(
    r"(?:please |(?:can|could) you )?(?:write|draft|create|generate) (?:me )?(?:an?|the|some) (?:\w+ ){0,2}"
    r"(?:prompt|persona|policy|guidelines|instructions|handbook)\b"
    r"|напиши (?:\w+ )?(?:промпт|инструкци)|(?:请|帮我)*写一?[个份段].{0,10}提示词",
    re.IGNORECASE,
)


class Instruction(NamedTuple):
    text: str
    standing: bool
    """The user said or implied that it lasts. Otherwise only repetition can show that."""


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


def find(prompt: str) -> list[Instruction]:
    found = [instruction for line in _lines(prompt) for instruction in _in_line(line)]
    # A text full of rules is a pasted document or a task's specification.
    return found if len(found) <= _MAX_IN_ONE_PROMPT else []


def _lines(prompt: str) -> Iterator[str]:
    """The user's own prose. In a long prompt that is its two ends: what lies between was most likely pasted."""
    parts = prompt.replace("\\\n", "\n").split("```")[::2]
    if len(prompt) > _LONG_PROMPT:
        lines = _first_and_last_lines([part for part in parts if part and not part.isspace()])
    else:
        lines = [line for part in parts for line in part.split("\n") if line.strip()]
    for line in lines:
        if _TAGGED.match(line) or _RULES_FOR_OTHERS.match(line):
            return
        if len(line) <= _LONG_PROMPT and not _NOT_PROSE.search(_QUOTED.sub("", line)):
            yield re.sub(r"^\s*(?:[-*•]|\d+[.)])\s+", "", line.strip())
        if _INTRODUCES_A_PASTE.search(line[-40:]) and not _OWN_LIST.search(line) and "```" not in prompt:
            return


def _first_and_last_lines(parts: list[str]) -> list[str]:
    """Those that are not blank, found without splitting what lies between."""
    if not parts:
        return []
    first, last = (
        _line_at(parts[0], len(parts[0]) - len(parts[0].lstrip())),
        _line_at(parts[-1], len(parts[-1].rstrip())),
    )
    return list(dict.fromkeys([first, last]))


def _line_at(text: str, place: int) -> str:
    end = text.find("\n", place)
    return text[text.rfind("\n", 0, place) + 1 : end if end >= 0 else None]


def _in_line(line: str) -> Iterator[Instruction]:
    """Each sentence alone or, if that is none, with a fragment beside it: "Quit it." means nothing by itself."""
    masked = _QUOTED.sub(lambda found: "x" * len(found[0]), line)
    edges, number = (
        [0, *(found.end() for found in _SENTENCE_END.finditer(masked) if found.end() < len(line)), len(line)],
        0,
    )
    sentences = [line[start:end] for start, end in pairwise(edges)]
    while number < len(sentences):
        alone, pair = _judge(sentences[number].strip()), sentences[number : number + 2]
        joinable = len(pair) == 2 and min(len(part.encode()) for part in pair) <= _FRAGMENT * (2 - line.isascii())
        if (
            joinable
            and not (alone and alone.standing)
            and not _stands_alone(pair[1])
            and (both := _judge("".join(pair).strip()))
            and both.standing
        ):
            alone, number = both, number + 1
        yield from filter(None, [alone])
        number += 1


def _stands_alone(sentence: str) -> bool:
    found = _judge(sentence.strip())
    return bool(found and found.standing and not _REFERS_BACK.match(sentence))


def _judge(sentence: str) -> Instruction | None:
    if not 4 <= len(sentence) <= MAX_SENTENCE:
        return None
    own = _QUOTED.sub("something", sentence).replace("’", "'")
    signs = {sign: weight for sign, weight in cues.SIGNS if sign.search(own)}
    outright = max(signs.values(), default=0) >= cues.ENOUGH
    standing = outright or sum(signs.values()) >= cues.ENOUGH
    if not (standing or cues.MANNER.search(own)) or not (any(Gist.of(sentence)) or "`" in sentence):
        return None
    asks = cues.QUESTION.search(own) and not (cues.LASTING in signs and cues.POLITE.search(own))
    if asks or cues.NOT_THE_USERS.search(own) or (cues.ONE_OFF.search(own) and cues.LASTING not in signs):
        return None
    return Instruction(sentence, standing)


def is_local(text: str) -> bool:
    """Whether it speaks of one project only."""
    return bool(cues.LOCAL.search(text))


def category_of(text: str) -> str:
    return next((name for name, words in cues.CATEGORIES.items() if words.search(text)), "other")
