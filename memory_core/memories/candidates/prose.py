"""Cuts a prompt into the sentences and clauses that the user typed, leaving out what they pasted."""

import re
from collections.abc import Iterator
from itertools import pairwise

from memory_core.memories.candidates import cues, lists

_MAX_SENTENCE = 300
_LONG_PROMPT = 2_500

_TAGGED = re.compile(r"<(\w{1,30})(?: [^<>]{0,200})?>")
_QUOTED = re.compile(
    r"\"[^\"\n]{0,500}\"|“[^“”]{0,500}”|«[^«»]{0,500}»|「[^「」]{0,500}」|`[^`\n]{0,500}`|(?<!\w)'[^'\n]{0,500}'(?!\w)"
)
_NOT_PROSE = re.compile(
    r"^(?:\s{4}|\t|\s*(?:[>#$❯➜|+@\[{}]|\d+ +[+-]|//|/\*|--|\* @|\d{4}-\d\d|\d+:\d+|at \S+ \("
    r"|(?:warning|error|note|hint|info|fatal|help)\b[^ ]*:|[\w./-]+:\d+))"
    r"|[{};]\s*$|\s(?:=>|->|==|=)\s",
    re.IGNORECASE,
)
_INTRODUCES_A_PASTE = re.compile(r"(?:[:：]|\b(?:below|following)\W*)\s*$")
_OWN_LIST = re.compile(
    r"\b(?:rules?|preferences?|conventions?|remember|from now on|going forward|always|never|правил\w*|запомни|никогда)\b"
    rf"|以后|规矩|记住|{cues.WRITE_DOWN}",
    re.IGNORECASE,
)
# An exception belongs to its rule.
_SENTENCE_END = re.compile(
    r"(?:(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!etc\.)\s++|(?<=[。！？]))"
    r"(?!(?:except|unless|only (?:if|when|for)|other than|apart from|кроме|за исключением|если только)\b|除非|除了)",
    re.IGNORECASE,
)
_NOT_THE_USERS_RULES = re.compile(
    r"(?:please |(?:can|could) you )?(?:write|draft|create|generate) (?:me )?(?:an?|the|some) (?:\w+ ){0,2}"
    r"(?:prompt|persona|policy|guidelines|instructions|handbook)\b"
    r"|напиши (?:\w+ )?(?:промпт|инструкци)|(?:请|帮我)*写一?[个份段].{0,10}提示词"
    r"|(?:please |(?:can|could) you )?(?:delete|remove|drop|удали|убери|删).*[:：]\s*$",
    re.IGNORECASE,
)
_WORD = re.compile(r"[\u3400-\u9fff]{1,2}|[^\s\u3400-\u9fff]+")
CONDITION = re.compile(
    r"(?:when(?:ever)?|if|before|after|for|in|from|если|когда|перед|после|для|в)\b|如果|每次|以后", re.IGNORECASE
)
_GOVERNS = re.compile(rf"{cues.PROHIBITION.pattern}|: |：", re.IGNORECASE)
_CLAUSE_END = re.compile(
    r"(?:[,;]\s+(?:(?:and|but|then|и|а потом|потом) )*|[，；]|\s(?:and|then)\s(?:then )?)"
    r"(?!(?:not|never|except|unless|if|when|but|and|then|не|а|кроме|если)\b|不|别|除)",
    re.IGNORECASE,
)


def sentences(prompt: str) -> Iterator[str]:
    for line in _lines(prompt):
        yield from (sentence for sentence in _split(line) if 4 <= len(sentence) <= _MAX_SENTENCE)


def _split(line: str) -> list[str]:
    edges = [0, *(found.end() for found in _SENTENCE_END.finditer(_masked(line))), len(line)]
    return [line[start:end].strip() for start, end in pairwise(edges)]


def clauses(sentence: str) -> list[str]:
    """A contrast or a condition stays with the clause that it limits, and so do a word or two.

    So does all that follows a prohibition or a colon, which alone might say the opposite.
    """
    found, start = [], 0
    for end in _CLAUSE_END.finditer(_masked(sentence)):
        if CONDITION.match(sentence, start) or _GOVERNS.search(sentence[start : end.start()]):
            break
        if _is_clause(sentence[start : end.start()]) and _is_clause(sentence[end.end() :]):
            found.append(sentence[start : end.start()])
            start = end.end()
    return [*found, sentence[start:]]


def _is_clause(text: str) -> bool:
    return len(_WORD.findall(text)) >= 3


def unquoted(sentence: str) -> str:
    """The words inside quotation marks may be anyone's."""
    return _QUOTED.sub('"', sentence).replace("’", "'")


def _masked(text: str) -> str:
    return _QUOTED.sub(lambda found: "x" * len(found[0]), text)


def _lines(prompt: str) -> Iterator[str]:
    """The user's own prose. In a long prompt that is its two ends: what lies between was most likely pasted."""
    parts = prompt.replace("\\\n", "\n").split("```")[::2]
    if len(prompt) > _LONG_PROMPT:
        lines = _first_and_last_lines([part for part in parts if part and not part.isspace()])
    else:
        lines = [line for part in parts for line in part.split("\n") if line.strip()]
    for line, text in lists.joined(lines, _split):
        if _TAGGED.match(line) or _NOT_THE_USERS_RULES.match(line):
            return
        if len(line) <= _LONG_PROMPT and not _NOT_PROSE.search(_QUOTED.sub("", line)):
            yield text
        if _INTRODUCES_A_PASTE.search(line[-40:]) and not _OWN_LIST.search(line) and "```" not in prompt:
            return


def _first_and_last_lines(parts: list[str]) -> list[str]:
    """Those that are not blank, found without splitting what lies between. An item is nothing without its lead-in."""
    if not parts:
        return []
    first, last = (
        _line_at(parts[0], len(parts[0]) - len(parts[0].lstrip())),
        _line_at(parts[-1], len(parts[-1].rstrip())),
    )
    return [first] if last == first or lists.BULLET.match(last) else [first, last]


def _line_at(text: str, place: int) -> str:
    end = text.find("\n", place)
    return text[text.rfind("\n", 0, place) + 1 : end if end >= 0 else None]
