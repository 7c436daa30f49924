"""Embeddings in pgvector. The store holds those of one model, and records which."""

import logging
import secrets
from collections.abc import Sequence

from pgvector import HalfVector

from memory_core.core import Core
from memory_core.errors import MemcoreError
from memory_core.index.documents import EMBEDDED, Document, Kind
from memory_core.index.sketches import Vector, sketch
from memory_core.store.transaction import Tx, ints

log = logging.getLogger(__name__)


def embed(core: Core, text: str, *, query: bool = False) -> Vector | None:
    """None while there is no model: nothing waits for its download."""
    try:
        return core.model.embed([text], query=query)[0] if core.model.ready else None
    except MemcoreError as error:
        log.warning("%s", error)
        return None


def comparable(tx: Tx, core: Core, vector: Vector | None) -> Vector | None:
    """The vector, unless the store's were made by another model."""
    return vector if vector is not None and tx.fact("model") in (core.model.name, None) else None


def adopt_model(tx: Tx, core: Core) -> bool:
    """Make the configured model the store's, if this machine's choice has changed. Returns whether it is the store's.

    Only a change counts, so that two machines with different models do not undo each other's work for ever.
    """
    tx.lock("vectors")
    name, stored = core.model.name, tx.fact("model")
    if stored is None or tx.fact(f"model of {core.machine}") != name:
        tx.set_fact(f"model of {core.machine}", name)
        tx.set_fact("model", name)
        if stored not in (name, None):
            embed_all_again(tx)
        return True
    return stored == name


def embed_all_again(tx: Tx) -> None:
    tx.run("DELETE FROM vectors; DELETE FROM backlog")
    tx.set_fact("vector epoch", secrets.token_hex(8))
    for kind, documents in EMBEDDED.items():
        tx.run(
            f"INSERT INTO backlog (kind, ref, rank, at) SELECT %(k)s, id, rank, at FROM ({documents}) d", k=kind.value
        )


def store(tx: Tx, embedded: Sequence[tuple[Kind, Document, int, Vector]]) -> None:
    """Add the vectors of chunks. The caller holds the vectors lock, so ids commit in order."""
    for row_id, (kind, document, chunk, vector) in zip(tx.reserve_ids("vectors", len(embedded)), embedded, strict=True):
        tx.run(
            """INSERT INTO vectors VALUES (%(id)s, %(kind)s, %(ref)s, %(chunk)s, %(sketch)s, %(vector)s::embedding)
               ON CONFLICT DO NOTHING""",
            id=row_id,
            kind=kind.value,
            ref=document.ref,
            chunk=chunk,
            sketch=sketch(row_id, document, vector),
            vector=literal(vector),
        )


def literal(vector: Vector) -> str:
    return str(HalfVector(vector).to_text())


def similarities(
    tx: Tx, core: Core, kind: Kind, vector: Vector | None, refs: Sequence[int]
) -> dict[int, tuple[float, int]]:
    """For each ref that has vectors, the cosine of its nearest chunk, and that chunk's number."""
    if vector is None or not refs:
        return {}
    rows = tx.tuples(
        """SELECT ref, -(embedding <#> %(vector)s::embedding), chunk FROM vectors
           WHERE kind = %(kind)s AND ref = ANY(%(refs)s::int[])
             AND (SELECT value FROM facts WHERE name = 'model') = %(model)s ORDER BY 2""",
        vector=literal(vector),
        kind=kind.value,
        refs=ints(refs),
        model=core.model.name,
    )
    return {ref: (cosine, chunk) for ref, cosine, chunk in rows}
