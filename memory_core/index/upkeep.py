"""Keeps the indexes in step with what is stored. Words are indexed at once; vectors go through a backlog."""

import os
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from memory_core.base import locks
from memory_core.base.errors import MemcoreError
from memory_core.index import postings, vectors
from memory_core.index.analysis import CHUNK, chunks
from memory_core.index.documents import EMBEDDED, MOST_CHUNKS, UNEMBEDDED, Document, Kind
from memory_core.index.embedder import Embedder
from memory_core.index.packing import Packed, pack, portions
from memory_core.index.vectors import Meaning
from memory_core.store.transaction import Tx, ints

VECTORS_VERSION = 1
"""Raise it when other text is embedded, or in other chunks: the vectors are then made again."""

_BATCH = 32
_MOST_THREADS = 8


def add(tx: Tx, kind: Kind, documents: Sequence[Document], packed: Iterable[Packed] | None = None) -> None:
    """`packed` has the documents' words, if the caller packs them elsewhere."""
    postings.add(tx, kind, map(pack, portions(documents)) if packed is None else packed)
    queue(tx, kind, documents)


def add_words(tx: Tx, kind: Kind, documents: Sequence[Document]) -> None:
    postings.add(tx, kind, map(pack, portions(documents)))


def queue(tx: Tx, kind: Kind, documents: Sequence[Document]) -> None:
    if kind in EMBEDDED and documents:
        columns = ("kind", "ref", "rank", "at")
        tx.copy("backlog", columns, ((kind.value, d.ref, d.rank, d.at) for d in documents if d.rank != UNEMBEDDED))


def add_embedded(tx: Tx, embedder: Embedder, kind: Kind, document: Document, meaning: Meaning | None) -> None:
    """Index one short document whose vector the caller has, if there is a model."""
    if meaning is None or len(list(chunks(document.text))) > 1 or not vectors.adopt_model(tx, embedder):
        add(tx, kind, [document])
    else:
        add_words(tx, kind, [document])
        vectors.store(tx, [(kind, document, 0, meaning)])


def remove(tx: Tx, kind: Kind, documents: Sequence[Document]) -> None:
    postings.remove(tx, kind, documents)
    remove_vectors(tx, kind, documents)


def remove_vectors(tx: Tx, kind: Kind, documents: Sequence[Document]) -> None:
    if kind in EMBEDDED and documents:
        tx.lock("vectors")
        for table in ("backlog", "vectors"):
            tx.run(
                f"DELETE FROM {table} WHERE kind = %(kind)s AND ref = ANY(%(refs)s::int[])",
                kind=kind.value,
                refs=ints(document.ref for document in documents),
            )


def waiting(tx: Tx, embedder: Embedder) -> int:
    """How many documents have no vector from the configured model."""
    if tx.fact("model") in (embedder.model.name, None):
        return int(tx.value("SELECT count(*) FROM backlog"))
    return sum(
        tx.value(f"SELECT count(*) FROM ({documents}) d WHERE rank > {UNEMBEDDED}") for documents in EMBEDDED.values()
    )


def is_behind(tx: Tx, embedder: Embedder, at_least: int) -> bool:
    """Whether `embed_some` may have work of that rank, which takes less to ask than to start it."""
    queued = tx.value("SELECT EXISTS (SELECT FROM backlog WHERE rank >= %(rank)s)", rank=at_least)
    return queued or not vectors.has_adopted(tx, embedder)


def embed_some(embedder: Embedder, *, at_least: int = 0, batch: int = _BATCH, threads: int = 1) -> int:
    """Embed the next few documents of the backlog, of rank `at_least` or more. Returns how many."""
    if not embedder.model.ready:
        return 0
    with embedder.db.begin() as tx:
        usable = vectors.has_adopted(tx, embedder) or vectors.adopt_model(tx, embedder)
        documents = _next(tx, at_least, batch) if usable else {}
    if not documents:
        return 0
    pieces = [
        (job, n, c)
        for job, (kind, d) in documents.items()
        for n, c in enumerate(islice(chunks(d.text), MOST_CHUNKS[kind]))
    ]
    rows = embedder.model.embed([text for _, _, text in pieces], threads=threads)
    embedded = [
        Meaning(vector, embedder.model.embed_english(text) if documents[job][0] is Kind.MEMORY else None)
        for (job, _, text), vector in zip(pieces, rows, strict=True)
    ]
    with embedder.db.begin() as tx:
        tx.lock("vectors")
        # A job that is gone was done by another process, or its document was changed or forgotten meanwhile.
        done = set(
            tx.values(
                """DELETE FROM backlog WHERE (rank, at, id) IN (
                       SELECT * FROM unnest(%(ranks)s::smallint[], %(ats)s::timestamptz[], %(ids)s::int[])) RETURNING id""",
                ranks=ints(document.rank for _, document in documents.values()),
                ats=[document.at for _, document in documents.values()],
                ids=ints(documents),
            )
        )
        vectors.store(tx, [(*documents[j], n, v) for (j, n, _), v in zip(pieces, embedded, strict=True) if j in done])
    return len(documents)


def embed_at_full_speed(embedder: Embedder) -> int:
    """`embed_some` on every core, for when the user is waiting."""
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    return embed_some(embedder, batch=_BATCH * threads, threads=threads)


def _next(tx: Tx, at_least: int, batch: int) -> dict[int, tuple[Kind, Document]]:
    jobs = tx.rows(
        "SELECT * FROM backlog WHERE rank >= %(rank)s ORDER BY rank DESC, at DESC, id DESC LIMIT %(batch)s",
        rank=at_least,
        batch=batch,
    )
    found = {}
    for kind in {Kind(job.kind) for job in jobs}:
        wanted = {job.ref: job for job in jobs if job.kind == kind}
        for ref, session, text in tx.tuples(
            f"""SELECT id, session, substr(text, 1, %(size)s) FROM ({EMBEDDED[kind]}) d (id, session, at, text)
                WHERE id = ANY(%(refs)s::int[])""",
            refs=ints(wanted),
            size=2 * CHUNK * MOST_CHUNKS[kind],  # A chunk may run over, to the end of a token.
        ):
            found[wanted[ref].id] = kind, Document(ref, session, wanted[ref].at, text, wanted[ref].rank)
    return found


def embed_everything(embedder: Embedder, progress: Callable[[int, int], None] = lambda done, total: None) -> int:
    """Fetch the model if need be, and work the backlog off. Stopping loses at most one batch."""
    embedder.model.fetch()
    with embedder.db.begin() as tx:
        if not vectors.adopt_model(tx, embedder):
            raise MemcoreError(
                f"Another machine has switched this store to the model {tx.fact('model')}. "
                "Set the same `model` in this machine's config.toml."
            )
        total, done = waiting(tx, embedder), 0
    with locks.held(embedder.db.home, "embedding"):
        while count := embed_at_full_speed(embedder):
            progress(done := done + count, max(total, done))
    return done
