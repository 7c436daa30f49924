"""Finds the memories that fit a text, among those that a read may see."""

from typing import NamedTuple

from memory_core.core import Core
from memory_core.index import hybrid, postings
from memory_core.index.analysis import query_terms
from memory_core.index.documents import Kind
from memory_core.index.hybrid import Fit
from memory_core.index.vectors import Meaning
from memory_core.memories import queries
from memory_core.memories.corrections import refused, turns_down
from memory_core.memories.model import Memory
from memory_core.memories.queries import Selection
from memory_core.store.transaction import Tx

_LOADED = 40


class Match(NamedTuple):
    memory: Memory
    fit: Fit


def matches(
    tx: Tx, core: Core, text: str, meaning: Meaning | None, selection: Selection, count: int = 10
) -> list[Match]:
    """The selected memories that come nearest, best first: `count` or more, if there are so many."""
    loaded = max(count, _LOADED)
    fits = hybrid.best(tx, core.embedder, Kind.MEMORY, text, meaning, loaded)
    found = queries.selected(tx, fits, selection)
    # Listing the whole selection is slow, so it is done only where memories outside it have taken the places.
    if len(fits) == loaded and len(found) < count:
        fits = hybrid.best(tx, core.embedder, Kind.MEMORY, text, meaning, loaded, queries.ids(tx, selection))
        found = queries.selected(tx, fits, selection)
    return [Match(memory, fits[memory.id]) for memory in found]


def turning_down(tx: Tx, memories: list[Memory], selection: Selection) -> list[Memory]:
    """The selected memories that refuse something which one of these is for. They share its rarest words."""
    if not memories:
        return []
    terms = list(dict.fromkeys(term for memory in memories for term in query_terms(memory.content)[:_LOADED]))
    refs = [
        ref
        for entries in sorted(postings.fetch(tx, Kind.MEMORY, terms), key=len)
        for ref in entries["ref"][-_LOADED:].tolist()
    ]
    sharing = queries.selected(tx, list(dict.fromkeys(refs))[:_LOADED], selection)
    return [
        other for other in sharing if refused(other.content) and any(turns_down(other, memory) for memory in memories)
    ]
