"""The word index: for each term, rows of packed entries that say where it occurs.

An entry carries its session and time, so that a query filters and scores every match exactly in one pass, and the
length of a list is its term's document frequency. Writers hold the lock of the table that the documents are in.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from memory_core.base import notices
from memory_core.index import versions
from memory_core.index.analysis import term_id
from memory_core.index.documents import TABLE_OF, Document, Kind
from memory_core.index.packing import ENTRY, Entries, Packed, pack, portions
from memory_core.store.transaction import Tx, ints

VERSION = 2
"""Raise it when the analysis, the chunks or the documents change: the index is then rebuilt from the store."""

_COLUMNS = ("term", "first_ref", "last_ref", "entries")
_SHORT_ROW = 1_500
_FEW_TERMS = 3_000
_SOME_TERMS = "term = ANY(%(terms)s::bigint[])"
_ALL_TERMS = "term >> 32 = %(kind)s"


def part(kind: Kind) -> str:
    return f"words of {TABLE_OF[kind]}"


def add(tx: Tx, kind: Kind, packed: Iterable[Packed]) -> None:
    for portion in packed:
        if len(portion.terms):
            tx.copy("postings", _COLUMNS, portion.rows(kind))
            versions.note_write(tx, part(kind), VERSION, int(portion.entries["ref"].min()))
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
    if documents and not versions.is_current(tx, part(kind), VERSION):
        purge(tx, kind, [document.ref for document in documents])
        return
    for portion in map(pack, portions(documents)):
        if len(portion.terms):
            _take_out(tx, _SOME_TERMS, portion.entries["ref"], terms=ints(portion.keys(kind)))


def purge(tx: Tx, kind: Kind, refs: Sequence[int]) -> None:
    """Take out documents whatever analysis indexed them, by looking through every list that may hold one."""
    if refs:
        _take_out(tx, _ALL_TERMS, np.array(refs, np.int32), kind=kind.value)


def _take_out(tx: Tx, condition: str, refs: NDArray[np.int32], **params: object) -> None:
    rows = tx.tuples(
        f"""SELECT ctid::text, term, entries FROM postings
            WHERE {condition} AND last_ref >= %(low)s AND first_ref <= %(high)s""",
        low=int(refs.min()),
        high=int(refs.max()),
        **params,
    )
    gone = np.zeros(refs.max() + 2, bool)
    gone[refs] = True
    places, kept = [], []
    for place, term, data in rows:
        entries = np.frombuffer(data, ENTRY)
        rest = entries[~gone.take(entries["ref"], mode="clip")]
        if len(rest) < len(entries):
            places.append(place)
            if len(rest):
                kept.append((term, int(rest["ref"].min()), int(rest["ref"].max()), rest.tobytes()))
    tx.run("DELETE FROM postings WHERE ctid = ANY(%(places)s::tid[])", places=places)
    tx.copy("postings", _COLUMNS, kept)


def fetch(tx: Tx, kind: Kind, terms: Sequence[str]) -> list[Entries]:
    """Each term's entries."""
    return fetch_kinds(tx, [kind], terms)[0]


def fetch_kinds(tx: Tx, kinds: Sequence[Kind], terms: Sequence[str]) -> list[list[Entries]]:
    """For each kind, each term's entries."""
    if any(mark != versions.Mark(VERSION) for mark in versions.read(tx, list(map(part, kinds))).values()):
        notices.add("This may be behind: the word index is being rebuilt after an upgrade.")
    ids = [[kind.value << 32 | term_id(term) for term in terms] for kind in kinds]
    found: dict[int, list[bytes]] = {term: [] for of_kind in ids for term in of_kind}
    for term, data in tx.prepared(
        "SELECT term, entries FROM postings WHERE term = ANY(%(ids)s::bigint[])", ids=ints(found)
    ):
        found[term].append(data)
    return [[np.frombuffer(b"".join(found[term]), ENTRY) for term in of_kind] for of_kind in ids]
