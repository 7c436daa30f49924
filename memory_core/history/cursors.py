"""How far this machine has read each transcript, and the damage that it met."""

from typing import NamedTuple

from ingest.masking import redact
from ingest.records import key_of
from ingest.sources.discovery import reader_of
from ingest.sources.reader import Piece, Transcript
from memory_core.core import Core
from memory_core.projects import exclusions
from memory_core.store.transaction import Tx, as_json, ints


class Start(NamedTuple):
    transcript: Transcript
    cursor: bytes | None


class Cursors:
    def __init__(self, core: Core) -> None:
        self._core, self._machine = core, core.machine
        self.exclusions = exclusions.with_named_projects(core)
        self._editions: dict[str, str] = {}

    def _edition(self, source: str) -> str:
        """A better reader, or a change to what is excluded, may find more in files that were already read."""
        if source not in self._editions:
            self._editions[source] = f"{reader_of(source).version} {key_of(as_json(self.exclusions.globs))}"
        return self._editions[source]

    def _key(self, transcript: Transcript) -> int:
        return key_of(f"{self._machine} {transcript.name}")

    def _signature(self, transcript: Transcript) -> int:
        return key_of(f"{self._edition(transcript.source)} {transcript.path} {transcript.signature}")

    def changed(self, transcripts: list[Transcript]) -> list[Transcript]:
        if not transcripts:
            return []
        with self._core.db.begin() as tx:
            [(seen,)] = tx.tuples("SELECT array_agg(signature) FROM cursors WHERE machine = %(m)s", m=self._machine)
        seen = set(seen or ())
        return [transcript for transcript in transcripts if self._signature(transcript) not in seen]

    def starts(self, transcripts: list[Transcript]) -> list[Start]:
        with self._core.db.begin() as tx:
            keys = ints(map(self._key, transcripts))
            rows = tx.tuples("SELECT key, edition, position FROM cursors WHERE key = ANY(%(k)s::bigint[])", k=keys)
        stored = {(key, edition): position for key, edition, position in rows}
        return [Start(t, stored.get((self._key(t), self._edition(t.source)))) for t in transcripts]

    def save(self, tx: Tx, pieces: list[Piece]) -> None:
        restarted = {self._key(piece.transcript) for piece in pieces if piece.first}
        tx.run("DELETE FROM cursors WHERE key = ANY(%(keys)s::bigint[])", keys=ints(restarted))
        with tx.driver.cursor() as statements:
            statements.executemany(
                """INSERT INTO cursors AS c
                       (key, machine, source, path, edition, signature, position, read_at, unknown_records, puzzled)
                   VALUES (%(key)s, %(machine)s, %(source)s, %(path)s, %(edition)s, %(signature)s, %(position)s,
                           %(read_at)s, %(unknown)s, %(unparsed)s)
                   ON CONFLICT (key) DO UPDATE SET path = excluded.path, signature = excluded.signature,
                       position = excluded.position, read_at = excluded.read_at, puzzled = excluded.puzzled,
                       unknown_records = c.unknown_records + excluded.unknown_records""",
                map(self._row, pieces),
            )
        if damage := [(self._key(piece.transcript), d.offset, d.reason) for piece in pieces for d in piece.damage]:
            keys, offsets, reasons = zip(*damage, strict=True)
            tx.run(
                """INSERT INTO damage (cursor_key, byte_offset, reason)
                   SELECT * FROM unnest(%(keys)s::bigint[], %(offsets)s::bigint[], %(reasons)s::text[])
                   ON CONFLICT DO NOTHING""",
                keys=ints(keys),
                offsets=ints(offsets),
                reasons=list(reasons),
            )

    def _row(self, piece: Piece) -> dict[str, object]:
        transcript = piece.transcript
        return {
            "key": self._key(transcript),
            "machine": self._machine,
            "source": transcript.source,
            "path": redact(transcript.path),
            "edition": self._edition(transcript.source),
            "signature": self._signature(transcript) if piece.last else 0,
            "position": piece.cursor,
            "read_at": self._core.now(),
            "unknown": piece.unknown,
            "unparsed": piece.unparsed,
        }
