"""Near twins: two open memories that may say the same, or the opposite. Only the user can tell which."""

from collections.abc import Sequence
from itertools import combinations
from typing import Literal

import numpy as np
from msgspec import Struct

from memory_core.base.errors import MemcoreError
from memory_core.core import Core
from memory_core.index import vectors
from memory_core.index.analysis import query_terms
from memory_core.index.documents import Kind
from memory_core.memories import queries, scope, writes
from memory_core.memories.corrections import refused, turns_down
from memory_core.memories.model import Consent, Memory
from memory_core.store.transaction import Tx, ints

Verdict = Literal["same", "replaces", "both", "exception"]

RECALLED_TOGETHER = 0.42
"""The cosine from which two memories that fit one question equally are taken for twins."""
LISTED = 0.7
"""With no question to tie them, it takes this much, unless one turns the other down."""
_SHARED_WORDS = 0.5
_CONTRADICTING = 0.36
_NEWEST_CHECKED = 1_000


class Pair(Struct):
    older: Memory
    newer: Memory


class Settled(Struct):
    kept: Memory
    other: Memory
    spared: bool = False
    """The other was to end, but holds where the kept one does not."""
    excepted: bool = False
    """The other holds everywhere but in the kept one's project."""


def age(memory: Memory) -> tuple[object, ...]:
    return memory.affirmed_at, memory.id


def precedence(memory: Memory) -> tuple[object, ...]:
    """Of two twins the newer holds, but a project's own holds there over any that is for all projects."""
    return memory.project_id is not None, *age(memory)


def among(tx: Tx, memories: Sequence[Memory], least: float = RECALLED_TOGETHER) -> set[tuple[int, int]]:
    """The unsettled twins among a few memories, the one that yields first. Without vectors, words must do."""
    held = {memory.id: memory for memory in memories if memory.valid_at is None}
    terms = {memory.id: set(query_terms(memory.content)) for memory in held.values()}
    alike = {
        (a, b)
        for a, b in combinations(sorted(held), 2)
        if len(terms[a] & terms[b]) >= _SHARED_WORDS * max(len(terms[a] | terms[b]), 1)
    }
    for (a, b), cosine in vectors.between(tx, Kind.MEMORY, held, _CONTRADICTING).items():
        if cosine >= least or turns_down(held[b], held[a]):
            alike.add((a, b))
    if not alike:
        return set()
    # Even where both hold, a project's own comes before the user-wide one.
    equals = {(a, b) for a, b in alike & _coexisting(tx) if held[a].project_id == held[b].project_id}
    pairs = (sorted((held[a], held[b]), key=precedence) for a, b in alike - equals)
    return {(yielding.id, holding.id) for yielding, holding in pairs if _can_clash(yielding, holding)}


def overriding(tx: Tx, memories: Sequence[Memory]) -> dict[int, int]:
    """For each memory of a list that yields to a twin in it, the twin that holds."""
    places = {memory.id: precedence(memory) for memory in memories}
    return dict(sorted(among(tx, memories, LISTED), key=lambda pair: places[pair[1]]))


def _coexisting(tx: Tx) -> set[tuple[int, int]]:
    return set(tx.tuples("SELECT older, newer FROM coexisting"))


def _can_clash(a: Memory, b: Memory) -> bool:
    return a.project_id == b.project_id or None in (a.project_id, b.project_id)


def unsettled(tx: Tx, limit: int, *, among_newest: int | None = None) -> list[Pair]:
    """Each of the newest memories with its nearest earlier twin, the most alike first."""
    ids, matrix = vectors.matrix(
        tx,
        Kind.MEMORY,
        f"SELECT id FROM memories WHERE valid_at IS NULL ORDER BY id DESC LIMIT {among_newest or 'ALL'}",
    )
    first, settled, found = max(len(ids) - _NEWEST_CHECKED, 1), _coexisting(tx), []
    settled |= {(min(pair), max(pair)) for pair in scope.exceptions(tx)}
    newest = tx.tuples("SELECT id, content FROM memories WHERE id = ANY(%(ids)s::int[])", ids=ints(ids[first:]))
    refusing = {memory_id for memory_id, content in newest if refused(content)}
    for start in range(first, len(ids), 100):
        cosines = matrix[start : start + 100] @ matrix.T
        for row, near in enumerate(cosines, start):
            least = _CONTRADICTING if ids[row] in refusing else LISTED
            close = sorted(np.flatnonzero(near[:row] >= least).tolist(), key=lambda other: -near[other])
            found += [(ids[o], ids[row], float(near[o])) for o in close[:5] if (ids[o], ids[row]) not in settled]
    found = sorted(found, key=lambda pair: -pair[2])[: limit * 10 + 200]
    memories = {
        m.id: m for m in queries.where(tx, "m.id = ANY(%(ids)s::int[])", ids=ints(i for p in found for i in p[:2]))
    }
    pairs: dict[int, Pair] = {}
    for earlier, later, cosine in ((memories[a], memories[b], cosine) for a, b, cosine in found):
        if _can_clash(earlier, later) and (cosine >= LISTED or turns_down(later, earlier)):
            pairs.setdefault(later.id, Pair(*sorted((earlier, later), key=age)))
    return list(pairs.values())[:limit]


def settle(core: Core, first: int, second: int, verdict: Verdict, consent: Consent, keep: int | None = None) -> Settled:
    """`same` folds one into the other, `replaces` closes one, and `both` stops them being shown as twins.

    `exception` lets a project's memory replace a user-wide one in that project alone, until the user says `both`.
    """
    if first == second:
        raise MemcoreError("Give two different memories.", for_callers="`memcore memory twins` lists the pairs.")
    if keep not in (None, first, second):
        raise MemcoreError(f"The memory to keep must be {first} or {second}.")
    with core.db.begin() as tx:
        tx.lock("memories")
        older, newer = sorted((writes.open_memory(tx, first), writes.open_memory(tx, second)), key=age)
        if verdict == "both":
            scope.end_exception(tx, older, newer, core.now())
            tx.run(
                "INSERT INTO coexisting (older, newer) VALUES (%(a)s, %(b)s) ON CONFLICT DO NOTHING",
                a=min(first, second),
                b=max(first, second),
            )
            return Settled(newer, older)
        if not _can_clash(older, newer):
            raise MemcoreError(
                f"Nothing was changed: memories {first} and {second} hold in different projects, so neither can take "
                "the other's place. To end one, archive it."
            )
        if keep is None:
            keep = _keeper(older, newer, verdict).id
        kept, other = (older, newer) if keep == older.id else (newer, older)
        if verdict != "same" and scope.can_except(kept, other):
            scope.make_exception(tx, kept, other, core.now())
            return Settled(kept, other, excepted=True)
        if verdict == "exception":
            raise MemcoreError(
                "Nothing was changed: an exception is a project's memory that is kept against one for all projects.",
                for_callers="`memcore memory edit ID --project NAME` changes where a memory holds.",
            )
        if not kept.covers(other):
            return Settled(kept, other, spared=True)
        if verdict == "replaces":
            return Settled(kept, writes.close(tx, core, other, "superseded", kept.id, consent, step="yielded"))
        folded = writes.close(tx, core, other, "merged", kept.id, consent)
        return Settled(writes.affirm(tx, core, kept, consent, said=other.content), folded)


def _keeper(older: Memory, newer: Memory, verdict: Verdict) -> Memory:
    if verdict == "same":
        return older if older.covers(newer) else newer
    if verdict == "exception":
        return max(older, newer, key=precedence)
    if older.id > newer.id:
        raise MemcoreError(
            f"Nothing was changed: memory {older.id} was learned later, but memory {newer.id} was affirmed later, so "
            "either may be the newer.",
            for_callers="Name the one that holds with --keep.",
        )
    return newer
