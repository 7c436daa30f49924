"""The words by which a statement shows that it corrects an earlier one, in English, Russian and Chinese."""

import re
from functools import lru_cache

from memory_core.index.analysis import query_terms
from memory_core.memories.model import Memory

_NAME = r"(?:the |using |use )?([\w.+-]+)"
_REFUSALS = re.compile(
    "|".join(
        [
            rf"(?:, not|, never|\b(?:instead of|rather than|no longer use|(?:stop(?:ped)?|quit) using|do(?:n'?t| not) use)) {_NAME}",
            rf"\b(?:(?:migrat|switch|mov|chang|upgrad)(?:e|ed|ing)?(?: \w+){{0,2}}? (?:from|off)|dropped|ditched|replaced?) {_NAME}",
            r"\b(?:do(?:n'?t| not)) ([\w.+-]+)[^.;,]{0,40} any ?(?:more|longer)\b",
            r"(?<![\w.+-])([\w.+-]++) (?:was|is|has been) (?:renamed|replaced|retired|deprecated)\b",
            r"\b(?:а не|вместо|переш(?:[её]л|л[аи]) с|отказал\w+ от|больше не использу\w+) ([\w.+-]+)",
            r"(?:不再使?用|不要使?用|别用|而不是) ?([A-Za-z0-9.+-]+)",
        ]
    ),
    re.IGNORECASE,
)
_CHANGE = re.compile(
    r"\b(?:now|nowadays|no longer|any ?more|instead|moved|migrated|switched|changed|upgraded|downgraded|renamed|bumped"
    r"|теперь|больше не|перенес\w+|переш\w+|переех\w+|обновил\w+)\b|改[用为成到]|换[成到]|不再|现在|迁移到|升级到",
    re.IGNORECASE,
)


@lru_cache(256)
def refused(text: str) -> set[str]:
    """The X of "not X", "instead of X" or "moved from X", as a term."""
    found = _REFUSALS.finditer(text.replace("’", "'"))
    return {term for refusal in found for term in query_terms(refusal[refusal.lastindex or 0])[:1]}


def turns_down(newer: Memory, older: Memory) -> bool:
    """Whether one refuses something that the other is for."""
    unwanted = refused(newer.content)
    return bool(unwanted and unwanted & (set(query_terms(older.content)) - refused(older.content)))


def tells_of_a_change(memory: Memory) -> bool:
    return bool(_CHANGE.search(memory.content))
