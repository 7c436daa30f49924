"""The word index: for each term, rows of packed entries that say where it occurs.

An entry carries its session and time, so that a query filters and scores every match exactly in one pass, and the
length of a list is its term's document frequency. Writers hold the lock of the table that the documents are in.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from memory_core.index.analysis import term_id
from memory_core.index.documents import Document, Kind
from memory_core.index.packing import ENTRY, Entries, Packed, pack, portions
from memory_core.store.transaction import Tx, ints

_COLUMNS = ("term", "first_ref", "last_ref", "entries")
_SHORT_ROW = 1_500
_FEW_TERMS = 3_000


def add(tx: Tx, kind: Kind, packed: Iterable[Packed]) -> None:
    for portion in packed:
        if len(portion.terms):
            tx.copy("postings", _COLUMNS, portion.rows(kind))
            if len(portion.terms) <= _FEW_TERMS:
                compact(tx, portion.keys(kind))


def compact(tx: Tx, terms: Sequence[int] | None = None) -> None:
    """Join each term's short rows, so that small writes do not leave a row for every occurrence."""
    tx.run(
        """WITH scattered AS (
               SELECT unnest(array_agg(ctid)) AS place FROM postings
               WHERE (%(terms)s::bigint[] IS NULL OR term = ANY(%(terms)s::bigint[])) AND length(entries) < %(short)s
               GROUP BY term HAVING count(*) >= 4),
           taken AS (DELETE FROM postings WHERE ctid = ANY(ARRAY(TABLE scattered)) RETURNING *)
           INSERT INTO postings (term, first_ref, last_ref, entries)
           SELECT term, min(first_ref), max(last_ref), string_agg(entries, '' ORDER BY first_ref) FROM taken GROUP BY term""",
        terms=terms and ints(terms),
        short=_SHORT_ROW,
    )


def rows_in(tx: Tx) -> int:
    return int(tx.value("SELECT count(*) FROM postings"))


def remove(tx: Tx, kind: Kind, documents: Sequence[Document]) -> None:
    """Take out documents, given with the text that they were indexed with."""
    for portion in map(pack, portions(documents)):
        if len(portion.terms):
            _take_out(tx, portion.keys(kind), np.unique(portion.entries["ref"]))


def _take_out(tx: Tx, terms: list[int], refs: NDArray[np.int32]) -> None:
    taken = tx.tuples(
        """WITH taken AS (
               DELETE FROM postings WHERE term = ANY(%(terms)s::bigint[]) AND last_ref >= %(low)s AND first_ref <= %(high)s
               RETURNING *)
           SELECT term, entries FROM taken WHERE first_ref < last_ref OR first_ref <> ALL(%(refs)s::int[])""",
        terms=ints(terms),
        refs=ints(refs.tolist()),
        low=int(refs.min()),
        high=int(refs.max()),
    )
    gone = np.zeros(refs.max() + 2, bool)
    gone[refs] = True
    kept = ((term, np.frombuffer(data, ENTRY)) for term, data in taken)
    kept = ((term, entries[~gone.take(entries["ref"], mode="clip")]) for term, entries in kept)
    tx.copy(
        "postings", _COLUMNS, ((t, int(e["ref"].min()), int(e["ref"].max()), e.tobytes()) for t, e in kept if len(e))
    )


def fetch(tx: Tx, kind: Kind, terms: Sequence[str]) -> list[Entries]:
    """Each term's entries."""
    ids = [kind.value << 32 | term_id(term) for term in terms]
    found: dict[int, list[bytes]] = {term: [] for term in ids}
    for term, data in tx.tuples(
        "SELECT term, entries FROM postings WHERE term = ANY(%(ids)s::bigint[])", ids=ints(ids)
    ):
        found[term].append(data)
    return [np.frombuffer(b"".join(found[term]), ENTRY) for term in ids]
