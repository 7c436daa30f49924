"""How far this machine has read each transcript, and the damage that it met."""

import os

from ingest.masking import redact
from ingest.records import key_of
from ingest.sources.batches import Start
from ingest.sources.discovery import discover, reader_of
from ingest.sources.known import SOURCES
from ingest.sources.reader import Piece, Transcript
from memory_core.core import Core
from memory_core.projects import exclusions
from memory_core.store.transaction import Tx, as_json, ints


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

    def _signature(self, transcript: Transcript, edition: str | None = None) -> int:
        return key_of(f"{edition or self._edition(transcript.source)} {transcript.path} {transcript.signature}")

    def _unread(self, transcripts: list[Transcript]) -> tuple[list[Transcript], list[Transcript]]:
        """The changed and the outdated."""
        changed: list[Transcript] = []
        outdated: list[Transcript] = []
        if self._core.db.is_unmade():
            return transcripts, outdated
        if transcripts:
            with self._core.db.begin() as tx:
                query = "SELECT edition, array_agg(signature) FROM cursors WHERE machine = %(m)s GROUP BY edition"
                rows = tx.tuples(query, m=self._machine)
            seen = {signature for _, signatures in rows for signature in signatures}
            excluded = key_of(as_json(self.exclusions.globs))
            editions = [edition for edition, _ in rows if edition.endswith(f" {excluded}")]
            for transcript in transcripts:
                if self._signature(transcript) not in seen:
                    was_read = any(self._signature(transcript, edition) in seen for edition in editions)
                    (outdated if was_read else changed).append(transcript)
        return changed, outdated

    def changed(self, transcripts: list[Transcript]) -> list[Transcript]:
        """Those that may hold something new."""
        return self._unread(transcripts)[0]

    def outdated(self, transcripts: list[Transcript]) -> list[Transcript]:
        """Those that have not changed since another version of the reader read them."""
        return self._unread(transcripts)[1]

    def any_outdated(self) -> bool:
        """Cheaper than `outdated`, but also true where such a file is gone."""
        with self._core.db.begin() as tx:
            query = "SELECT DISTINCT source, edition FROM cursors WHERE machine = %(m)s AND signature <> 0"
            rows = tx.tuples(query, m=self._machine)
        return any(source in SOURCES and edition != self._edition(source) for source, edition in rows)

    def write_off(self, present: list[Transcript]) -> None:
        """Stop waiting for outdated files that are gone. One that comes back counts as changed."""
        with self._core.db.begin() as tx:
            if tx.try_lock("history"):
                tx.run(
                    "UPDATE cursors SET signature = 0 WHERE machine = %(m)s AND key NOT IN (SELECT unnest(%(keys)s::bigint[]))",
                    m=self._machine,
                    keys=ints(map(self._key, present)),
                )

    def deleted(self) -> list[int]:
        """The keys of this machine's transcripts that had damaged or unknown records, and are gone."""
        with self._core.db.begin() as tx:
            rows = tx.tuples(
                """SELECT key, path FROM cursors
                   WHERE machine = %(m)s AND (unknown_records > 0 OR key IN (SELECT cursor_key FROM damage))""",
                m=self._machine,
            )
        if missing := {key for key, path in rows if not os.path.exists(path)}:
            transcripts, _ = discover(self._core.settings.client_homes)  # A stored path may be masked, or out of date.
            missing -= set(map(self._key, transcripts))
        return list(missing)

    def starts(self, transcripts: list[Transcript]) -> list[Start]:
        if self._core.db.is_unmade():
            return [Start(transcript, None) for transcript in transcripts]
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
