"""The word index: for each term, rows of packed entries that say where it occurs.

An entry carries its session and time, so that a query filters and scores every match exactly in one pass, and the
length of a list is its term's document frequency. Writers hold the lock of the table that the documents are in.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from memory_core.index.analysis import chunks, packed_terms, term_id
from memory_core.index.documents import Document, Kind, minute_of
from memory_core.store.transaction import Tx, ints

ENTRY = np.dtype(
    [("ref", "<i4"), ("session", "<i4"), ("minute", "<i4"), ("chunk", "<u2"), ("tf", "u1"), ("size", "u1")]
)
Entries = NDArray[np.void]

_COLUMNS = {"term": "int8", "first_ref": "int4", "last_ref": "int4", "entries": "bytea"}
_SHORT_ROW = 1_500
_FEW_TERMS = 3_000


def _rows(kind: Kind, documents: Sequence[Document]) -> list[tuple[int, int, int, bytes]]:
    places, packed = [], []
    for document in documents:
        minute = minute_of(document.at)
        for number, chunk in enumerate(chunks(document.text)):
            packed.append(ids := packed_terms(chunk))
            places.append((document.ref, document.session, minute, min(number, 65_535), 0, min(len(ids) >> 2, 255)))
    terms = np.frombuffer(b"".join(packed), "<u4").astype(np.uint64)
    owners = np.repeat(np.arange(len(packed), dtype=np.uint64), [len(ids) >> 2 for ids in packed])
    pairs, counts = np.unique(terms << 32 | owners, return_counts=True)
    if not len(pairs):
        return []
    entries = np.array(places, ENTRY).view("V16")[pairs & 0xFFFFFFFF].view(ENTRY)
    entries["tf"] = np.minimum(counts, 255)
    distinct, starts = np.unique(pairs >> 32, return_index=True)
    data, edges = entries.tobytes(), [*(starts * ENTRY.itemsize).tolist(), entries.nbytes]
    return list(
        zip(
            (distinct | kind.value << 32).tolist(),
            np.minimum.reduceat(entries["ref"], starts).tolist(),
            np.maximum.reduceat(entries["ref"], starts).tolist(),
            [data[start:end] for start, end in pairwise(edges)],
            strict=True,
        )
    )


def add(tx: Tx, kind: Kind, documents: Sequence[Document]) -> None:
    if rows := _rows(kind, documents):
        tx.copy("postings", _COLUMNS, rows)
        if len(rows) <= _FEW_TERMS:
            compact(tx, [row[0] for row in rows])


def compact(tx: Tx, terms: Sequence[int] | None = None) -> None:
    """Join each term's short rows, so that small writes do not leave a row for every occurrence."""
    tx.run(
        """WITH scattered AS (
               SELECT unnest(array_agg(ctid)) AS place FROM postings
               WHERE (%(terms)s::bigint[] IS NULL OR term = ANY(%(terms)s::bigint[])) AND length(entries) < %(short)s
               GROUP BY term HAVING count(*) >= 4),
           taken AS (DELETE FROM postings WHERE ctid = ANY(ARRAY(TABLE scattered)) RETURNING *)
           INSERT INTO postings
           SELECT term, min(first_ref), max(last_ref), string_agg(entries, '' ORDER BY first_ref) FROM taken GROUP BY term""",
        terms=terms and ints(terms),
        short=_SHORT_ROW,
    )


def remove(tx: Tx, kind: Kind, documents: Sequence[Document]) -> None:
    """Take out documents, given with the text that they were indexed with."""
    if not (rows := _rows(kind, documents)):
        return
    refs = np.array([document.ref for document in documents])
    taken = tx.tuples(
        """DELETE FROM postings WHERE term = ANY(%(terms)s::bigint[]) AND last_ref >= %(low)s AND first_ref <= %(high)s
           RETURNING term, entries""",
        terms=ints(row[0] for row in rows),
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
