"""Where a query's words stand, in turns, calls and notes alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from memory_core.index import bm25, postings
from memory_core.index.bm25 import Floats, Ints
from memory_core.index.documents import Kind
from memory_core.index.packing import Entries
from memory_core.recall.search.query import Query
from memory_core.recall.search.scope import SearchScope
from memory_core.store.transaction import Tx

BM25 = bm25.Bm25(k1=1.0, b=0.25, average_size=30)


@dataclass(frozen=True)
class Matches:
    """Each term's entries for one kind of document, within scope."""

    lists: list[Entries]
    shares: Floats

    @cached_property
    def scored(self) -> tuple[Ints, Floats]:
        """Each document with the score of its best passage."""
        return BM25.scores(self.lists, self.shares)

    def best(self, count: int) -> list[int]:
        return bm25.top(*self.scored, count)

    def best_of(self, refs: Ints, count: int) -> list[int]:
        return bm25.top(refs, bm25.look_up(*self.scored, refs), count)

    def dated(self, query: Query) -> "Matches":
        return Matches([entries.compress(query.date_fit(entries["minute"]) > 0) for entries in self.lists], self.shares)

    def beside(self, other: "Matches", refs: list[int]) -> "Matches":
        """Within the sessions of those documents of the other kind."""
        sessions = [
            session for entries in other.lists for session in entries["session"][np.isin(entries["ref"], refs)].tolist()
        ]
        return Matches([entries.compress(np.isin(entries["session"], sessions)) for entries in self.lists], self.shares)

    def in_sessions(self, sessions: Ints) -> Floats:
        """For each of these sessions, how many of its passages hold each term."""
        size, counts = sessions.max(initial=0) + 2, np.zeros((len(sessions), len(self.lists)))
        for term, entries in enumerate(self.lists):
            counts[:, term] = np.bincount(entries["session"], minlength=size)[np.maximum(sessions, 0)]
        return counts

    def in_passages(self, refs: Ints) -> tuple[Ints, Floats]:
        """The places of these documents' passages that hold a term, in order, and a row of counts for each.

        A place is the document's ref times 65,536, plus the passage's number.
        """
        wanted = np.zeros(refs.max(initial=0) + 2, bool)
        wanted[refs] = True
        lists = [entries.compress(wanted.take(entries["ref"], mode="clip")) for entries in self.lists]
        if not lists:
            return np.zeros(0, np.int64), np.zeros((0, 0))
        entries = np.frombuffer(b"".join(lists), lists[0].dtype)  # type: ignore[arg-type]
        places, rows = np.unique(entries["ref"].astype(np.int64) << 16 | entries["chunk"], return_inverse=True)
        counts = np.zeros((len(places), len(lists)))
        counts[rows, np.repeat(np.arange(len(lists)), list(map(len, lists)))] = BM25.damp(
            entries["tf"], entries["size"]
        )
        return places, counts


@dataclass(frozen=True)
class Words:
    turns: Matches
    calls: Matches
    notes: Matches
    rarity: Floats
    """For each term, its inverse document frequency as a part of that of a term which occurs once."""
    everywhere: list[Entries]
    """Each term's entries in all turns, whatever the scope."""
    unknown: set[str]
    """The terms that nothing in the store has."""


def match(tx: Tx, query: Query, scope: SearchScope) -> Words:
    everywhere, all_calls, all_notes = postings.fetch_kinds(tx, (Kind.TURN, Kind.ACTIVITY, Kind.NOTE), query.terms)
    turns, calls = (
        [entries.compress(scope.keep(entries)) for entries in lists] if scope.narrow else lists
        for lists in (everywhere, all_calls)
    )
    open_notes = scope.open_notes(tx) if any(map(len, all_notes)) else []
    notes = [entries.compress(np.isin(entries["ref"], open_notes)) for entries in all_notes] if open_notes else []
    frequencies = np.array([_documents(said) + _documents(done) for said, done in zip(turns, calls, strict=True)])
    total = max(scope.turns, frequencies.max(initial=1))
    rarity = np.log1p((total - frequencies + 0.5) / (frequencies + 0.5)) / np.log1p((total - 0.5) / 1.5)
    shares = rarity / rarity.sum() if len(rarity) else rarity
    found = zip(query.terms, everywhere, all_calls, all_notes, strict=True)
    return Words(
        Matches(turns, shares),
        Matches(calls, shares),
        Matches(notes or [entries[:0] for entries in all_notes], shares),
        rarity,
        everywhere,
        {term for term, *lists in found if not any(map(len, lists))},
    )


def _documents(entries: Entries) -> int:
    """A document's entries lie side by side."""
    refs = entries["ref"]
    return int(np.count_nonzero(refs[1:] != refs[:-1])) + 1 if len(refs) else 0
