"""Embeddings in pgvector. The store holds those of one model, and records which.

pgvector only stores them, and numpy compares them: the embedded server's pgvector is compiled for AVX-512, and its
distance functions crash Postgres on any processor without it.
"""

import logging
import secrets
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from memory_core.base.errors import MemcoreError
from memory_core.index.documents import EMBEDDED, UNEMBEDDED, Document, Kind
from memory_core.index.embedder import Embedder
from memory_core.index.sketches import Vector, sketch
from memory_core.store.transaction import Tx, as_json, ints

log = logging.getLogger(__name__)

_FEW_CHUNKS = 20
_EACH_OF_TWO = 0.55
"""Each model's weight where both embed a text. It is over half, because averaging two models narrows the range of scores."""


class Meaning(NamedTuple):
    vector: Vector
    english: Vector | None = None
    """The English model's view of a memory, or of a text that is compared with memories."""


def embed(embedder: Embedder, text: str, *, query: bool = False, english: bool = False) -> Meaning | None:
    """None while there is no model: nothing waits for its download."""
    if not embedder.model.ready:
        return None
    try:
        second = embedder.aside.submit(embedder.model.embed_english, text) if english else None
        return Meaning(embedder.model.embed([text], query=query)[0], second.result() if second else None)
    except MemcoreError as error:
        log.warning("%s", error)
        return None


def comparable(tx: Tx, embedder: Embedder, meaning: Meaning | None) -> Meaning | None:
    """The meaning, unless the store's vectors were made by another model."""
    return meaning if meaning and tx.fact("model") in (embedder.model.name, None) else None


def has_adopted(tx: Tx, embedder: Embedder) -> bool:
    facts = tx.facts()
    return facts.get("model") == facts.get(f"model of {embedder.db.machine()}") == embedder.model.name


def adopt_model(tx: Tx, embedder: Embedder) -> bool:
    """Make the configured model the store's, if this machine's choice has changed. Returns whether it is the store's.

    Only a change counts, so that two machines with different models do not undo each other's work for ever.
    """
    tx.lock("vectors")
    name, facts = embedder.model.name, tx.facts()
    if (stored := facts.get("model")) is None or facts.get(f"model of {embedder.db.machine()}") != name:
        tx.set_fact(f"model of {embedder.db.machine()}", name)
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
            f"""INSERT INTO backlog (kind, ref, rank, at)
                SELECT %(k)s, id, rank, at FROM ({documents}) d WHERE rank > {UNEMBEDDED}""",
            k=kind.value,
        )


def store(tx: Tx, embedded: Sequence[tuple[Kind, Document, int, Meaning]]) -> None:
    """Add the vectors of chunks. The caller holds the vectors lock, so ids commit in order."""
    ids = tx.reserve_ids("vectors", len(embedded))
    for row_id, (kind, document, chunk, (vector, english)) in zip(ids, embedded, strict=True):
        tx.run(
            """INSERT INTO vectors (id, kind, ref, chunk, sketch, embedding, english)
               VALUES (%(id)s, %(kind)s, %(ref)s, %(chunk)s, %(sketch)s, %(vector)s, %(english)s) ON CONFLICT DO NOTHING""",
            id=row_id,
            kind=kind.value,
            ref=document.ref,
            chunk=chunk,
            sketch=sketch(row_id, document, vector),
            vector=literal(vector),
            english=None if english is None else literal(english),
        )


def literal(vector: Vector) -> str:
    return as_json(vector.astype(np.float16).tolist())


class Nearness(NamedTuple):
    cosine: float
    contrast: float
    """The cosine after the mean of all the compared chunks is subtracted, so that what they share does not count."""
    chunk: int


def similarities(
    tx: Tx, embedder: Embedder, kind: Kind, meaning: Meaning | None, refs: Iterable[int]
) -> dict[int, Nearness]:
    """How near each ref that has vectors is, by its nearest chunk."""
    if meaning is None:
        return {}
    rows = tx.prepared(
        """SELECT ref, chunk, vector_send(embedding::vector), vector_send(english::vector) FROM vectors
           WHERE kind = %(kind)s AND ref = ANY(%(refs)s::int[]) AND (SELECT value FROM facts WHERE name = 'model') = %(model)s""",
        kind=kind.value,
        refs=ints(refs),
        model=embedder.model.name,
    )
    if not rows:
        return {}
    found, chunks, embeddings, english = zip(*rows, strict=True)
    cosine, contrast = _compare(_unpack(embeddings), meaning.vector)
    if meaning.english is not None and (both := [row for row, data in enumerate(english) if data]):
        _, english_contrast = _compare(_unpack([english[row] for row in both]), meaning.english)
        contrast[both] = _EACH_OF_TWO * (contrast[both] + english_contrast)
    nearness = list(map(Nearness, cosine.tolist(), contrast.tolist(), chunks))
    return {found[row]: nearness[row] for row in np.argsort(contrast).tolist()}  # A ref's nearest chunk comes last.


def _compare(matrix: Vector, vector: Vector) -> tuple[Vector, Vector]:
    """Each row's cosine with the vector, plain and around the rows' mean. All have unit length."""
    # The mean of a few chunks is mostly those chunks themselves, so it counts only as they become many.
    mean = matrix.sum(axis=0) / (len(matrix) + _FEW_CHUNKS)
    # Not a matrix product, for which BLAS would wake threads that cost more than the work.
    cosine, common, expected, size = np.vecdot(matrix, vector), np.vecdot(matrix, mean), vector @ mean, mean @ mean
    return cosine, (cosine - common - expected + size) / np.sqrt((1 - 2 * common + size) * (1 - 2 * expected + size))


def _unpack(sent: Sequence[bytes]) -> Vector:
    """pgvector sends four bytes of header, then big-endian floats."""
    return np.frombuffer(b"".join(sent), ">f4").reshape(len(sent) or 1, -1)[:, 1:].astype(np.float32)


def between(tx: Tx, kind: Kind, refs: Iterable[int], at_least: float) -> dict[tuple[int, int], float]:
    """The pairs of these refs, lower first, whose first chunks have at least this cosine, on average over the models."""
    rows = tx.prepared(
        """SELECT ref, vector_send(embedding::vector), vector_send(english::vector) FROM vectors
           WHERE kind = %(kind)s AND ref = ANY(%(refs)s::int[]) AND chunk = 0 ORDER BY ref""",
        kind=kind.value,
        refs=ints(refs),
    )
    if not rows:
        return {}
    found, embeddings, english = zip(*rows, strict=True)
    cosines = _each_with_each(embeddings)
    if both := [row for row, data in enumerate(english) if data]:
        square = np.ix_(both, both)
        cosines[square] = (cosines[square] + _each_with_each([english[row] for row in both])) / 2
    pairs = np.argwhere(np.triu(cosines >= at_least, 1)).tolist()
    return {(found[low], found[high]): float(cosines[low, high]) for low, high in pairs}


def _each_with_each(sent: Sequence[bytes]) -> Vector:
    matrix = _unpack(sent)
    return np.asarray(np.vecdot(matrix[:, None], matrix))


def matrix(tx: Tx, kind: Kind, refs_query: str) -> tuple[list[int], Vector]:
    """The first chunks of the refs that a query gives, in order of ref."""
    rows = tx.tuples(
        f"""SELECT ref, vector_send(embedding::vector) FROM vectors
            WHERE kind = %(kind)s AND chunk = 0 AND ref IN ({refs_query}) ORDER BY ref""",
        kind=kind.value,
    )
    return [ref for ref, _ in rows], _unpack([data for _, data in rows])
