"""Embeddings in pgvector. The store holds those of one model, and records which."""

import logging
import secrets
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from pgvector import HalfVector

from memory_core.core import Core
from memory_core.errors import MemcoreError
from memory_core.index.documents import EMBEDDED, Document, Kind
from memory_core.index.sketches import Vector, sketch
from memory_core.store.transaction import Tx, ints

log = logging.getLogger(__name__)

_FEW_CHUNKS = 20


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


def has_adopted(tx: Tx, core: Core) -> bool:
    names = ["model", f"model of {core.machine}"]
    return tx.values("SELECT value FROM facts WHERE name = ANY(%(names)s)", names=names) == [core.model.name] * 2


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


class Nearness(NamedTuple):
    cosine: float
    contrast: float
    """The cosine around the mean of all the compared chunks: what sets this one apart from the other near misses."""
    chunk: int


def similarities(tx: Tx, core: Core, kind: Kind, vector: Vector | None, refs: Iterable[int]) -> dict[int, Nearness]:
    """How near each ref that has vectors is, by its nearest chunk."""
    if vector is None:
        return {}
    rows = tx.tuples(
        """WITH chosen AS (
               SELECT ref, chunk, embedding FROM vectors WHERE kind = %(kind)s AND ref = ANY(%(refs)s::int[])
               AND (SELECT value FROM facts WHERE name = 'model') = %(model)s),
           centre AS MATERIALIZED (SELECT mean, -(mean <#> mean) AS size FROM (SELECT avg(embedding) AS mean FROM chosen) m)
           SELECT ref, chunk, -(embedding <#> %(vector)s::embedding), -(embedding <#> mean), size FROM chosen, centre""",
        vector=literal(vector),
        kind=kind.value,
        refs=ints(refs),
        model=core.model.name,
    )
    if not rows:
        return {}
    _, _, cosine, common, size = np.array(rows).T
    # The mean of a few chunks is mostly those chunks themselves, so it counts only as they become many.
    trust = len(rows) / (len(rows) + _FEW_CHUNKS)
    common, expected, size = trust * common, trust * cosine.mean(), trust**2 * size[0]
    contrast = (cosine - common - expected + size) / np.sqrt((1 - 2 * common + size) * (1 - 2 * expected + size))
    ranked = sorted(zip(rows, contrast.tolist(), strict=True), key=lambda pair: pair[1])
    return {ref: Nearness(raw, centred, chunk) for (ref, chunk, raw, _, _), centred in ranked}


def between(tx: Tx, kind: Kind, refs: Iterable[int], at_least: float) -> dict[tuple[int, int], float]:
    """The pairs of these refs, lower first, whose first chunks have at least this cosine."""
    rows = tx.tuples(
        """WITH chosen AS (SELECT ref, embedding FROM vectors WHERE kind = %(kind)s AND ref = ANY(%(refs)s::int[]) AND chunk = 0)
           SELECT a.ref, b.ref, -(a.embedding <#> b.embedding) FROM chosen a JOIN chosen b ON a.ref < b.ref
           WHERE -(a.embedding <#> b.embedding) >= %(at_least)s""",
        kind=kind.value,
        refs=ints(refs),
        at_least=at_least,
    )
    return {(low, high): cosine for low, high, cosine in rows}


def matrix(tx: Tx, kind: Kind, refs_query: str) -> tuple[list[int], Vector]:
    """The first chunks of the refs that a query gives, in order of ref."""
    rows = tx.tuples(
        f"""SELECT ref, vector_send(embedding::vector) FROM vectors
            WHERE kind = %(kind)s AND chunk = 0 AND ref IN ({refs_query}) ORDER BY ref""",
        kind=kind.value,
    )
    packed = np.frombuffer(b"".join(data for _, data in rows), ">f4").reshape(len(rows) or 1, -1)
    return [ref for ref, _ in rows], packed[:, 1:].astype(np.float32)  # Four bytes of header lead each vector.
