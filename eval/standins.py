"""Stand-in vectors, for timing a store that would take hours to embed. They say nothing about quality."""

import numpy as np
from pgvector import HalfVector
from pgvector.psycopg import register_vector

from memory_core.core import Core
from memory_core.index import vectors
from memory_core.index.analysis import chunks
from memory_core.index.documents import EMBEDDED, MOST_CHUNKS, UNEMBEDDED, Document, Kind
from memory_core.index.sketches import sketch

NOTE = "stand-in vectors for the stored texts; the query is embedded by the real model"


def fill(core: Core, kind: Kind = Kind.TURN, after: int = 0) -> None:
    """Give every chunk a random unit vector, and empty the backlog."""
    chance, last = np.random.default_rng(1), after
    columns = ["id", "kind", "ref", "chunk", "sketch", "embedding"]
    with core.db.begin() as tx:
        vectors.adopt_model(tx, core.embedder)
        register_vector(tx.driver)
        query = (
            f"SELECT * FROM ({EMBEDDED[kind]}) d WHERE rank > {UNEMBEDDED} AND id > %(last)s ORDER BY id LIMIT 20000"
        )
        while documents := [Document(*row) for row in tx.tuples(query, last=last)]:
            pieces = [(d, n) for d in documents for n in range(min(len(list(chunks(d.text))), MOST_CHUNKS[kind]))]
            drawn = chance.standard_normal((len(pieces), 384), np.float32)
            drawn /= np.linalg.norm(drawn, axis=1, keepdims=True)
            rows = zip(tx.reserve_ids("vectors", len(pieces)), pieces, drawn, strict=True)
            tx.copy(
                "vectors", columns, ((i, kind.value, d.ref, n, sketch(i, d, v), HalfVector(v)) for i, (d, n), v in rows)
            )
            last = documents[-1].ref
        tx.run("DELETE FROM backlog WHERE kind = %(kind)s", kind=kind.value)
    core.db.maintain("VACUUM ANALYZE")  # What autovacuum would have done in the hours of embedding.
