"""Catches the store up with the transcripts on disk."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ingest import cursor
from ingest.cursor import Cursor, Piece
from ingest.discovery import READERS, Transcript, discover, identify
from ingest.files import READ_ERRORS
from ingest.records import Title, key_of
from ingest.redaction import redact
from memory_core.core import Core
from memory_core.errors import MemcoreError
from memory_core.projects.identity import Exclusions
from memory_core.store import tombstones
from memory_core.store.transaction import Tx, as_json, ints
from memory_core.turns.batch import Batch
from memory_core.turns.sessions import Places, title_key

Progress = Callable[[int, int], None]

_BATCH_BYTES = 48 << 20
_BATCH_RECORDS = 40_000
_MAX_REPORTED = 20


@dataclass
class Report:
    files: int = 0
    files_read: int = 0
    bytes_read: int = 0
    new_turns: int = 0
    unfinished_lines: int = 0
    skipped_lines: int = 0
    damage: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)


def catch_up(core: Core, *, full: bool = False, file: Path | None = None, progress: Progress | None = None) -> Report:
    """Read what is new; with `full`, everything again. Each cursor commits together with its rows."""
    mark = None if full or file else core.changes.pending()
    if mark is None and not (full or file):
        return Report()
    errors: list[OSError] = []
    transcripts = discover(core.settings.client_homes, errors)
    if file:
        transcripts = _chosen(file, transcripts)
    capture = _Capture(core, full=full)
    capture.report.files = len(transcripts)
    capture.report.unreadable = [f"{error.filename}: {error.strerror}" for error in errors]
    if changed := capture.changed(transcripts):
        with core.lock("ingest"):
            capture.read(capture.changed(changed), progress or (lambda done, total: None))
    if mark is not None:
        core.changes.caught_up(mark)
    return capture.report


def watch(core: Core) -> None:
    """From now on, look at the files only when something has changed."""
    core.changes.watch()


def unread(core: Core, transcripts: list[Transcript]) -> list[Transcript]:
    return _Capture(core, full=False).changed(transcripts)


def _chosen(file: Path, known: list[Transcript]) -> list[Transcript]:
    path = file.resolve()
    try:
        transcript = next((t for t in known if t.path == str(path)), None) or identify(path)
    except READ_ERRORS as error:
        raise MemcoreError(f"Cannot read {file}: {getattr(error, 'strerror', error)}. Check the path.") from error
    if transcript is None:
        raise MemcoreError(f"{file} is not a Claude Code or Codex transcript: those are JSON Lines files in UTF-8.")
    return [transcript]


class _Capture:
    def __init__(self, core: Core, *, full: bool) -> None:
        self.core, self.full, self.report = core, full, Report()
        self.places = Places(core.machine, Exclusions(core.config.exclude))
        self.summaries: dict[int, str] = {}
        # A better reader, or a change to what is excluded, may find more in files that were already read.
        excluded = key_of(as_json(core.config.exclude))
        self.editions = {source: f"{reader.version} {excluded}" for source, reader in READERS.items()}

    def _key(self, transcript: Transcript) -> int:
        return key_of(f"{self.core.machine} {transcript.name}")

    def _signature(self, transcript: Transcript) -> int:
        return key_of(
            f"{self.core.machine} {self.editions[transcript.source]} {transcript.path} {transcript.signature}"
        )

    def changed(self, transcripts: list[Transcript]) -> list[Transcript]:
        if self.full or not transcripts:
            return transcripts
        with self.core.db.begin() as tx:
            [(seen,)] = tx.tuples("SELECT array_agg(signature) FROM cursors WHERE machine = %(m)s", m=self.core.machine)
        seen = set(seen or ())
        return [transcript for transcript in transcripts if self._signature(transcript) not in seen]

    def read(self, transcripts: list[Transcript], progress: Progress) -> None:
        with self.core.db.begin() as tx:
            keys = ints(() if self.full else map(self._key, transcripts))
            rows = tx.tuples("SELECT key, edition, position FROM cursors WHERE key = ANY(%(k)s::bigint[])", k=keys)
        stored = {(key, edition): msgspec.json.decode(position, type=Cursor) for key, edition, position in rows}
        starts = [(t, stored.get((self._key(t), self.editions[t.source]), Cursor())) for t in transcripts]
        total = sum(max(transcript.size - start.offset, 0) for transcript, start in starts)
        for pieces in self._batches(starts):
            self._write(pieces)
            progress(min(self.report.bytes_read, total), total)
        if self.report.new_turns > 5_000:
            with self.core.db.begin() as tx:
                tx.run("ANALYZE sessions, turns (session_id, at), calls (session_id, at), usage (session_id, at)")

    def _batches(self, starts: list[tuple[Transcript, Cursor]]) -> Iterator[list[Piece]]:
        pieces: list[Piece] = []
        size = records = 0
        for transcript, start in starts:
            try:
                for piece in cursor.read(transcript, start):
                    pieces.append(piece)
                    size, records = size + piece.cursor.offset - piece.start, records + len(piece.records)
                    if size >= _BATCH_BYTES or records >= _BATCH_RECORDS:
                        yield pieces
                        pieces, size, records = [], 0, 0
            except FileNotFoundError:
                pass  # The client moved or deleted it just now.
            except OSError as error:
                self.report.unreadable.append(f"{transcript.path}: {error.strerror}")
        if pieces:
            yield pieces

    def _write(self, pieces: list[Piece]) -> None:
        with self.core.db.begin() as tx:
            tx.lock("history")
            new_turns = Batch(tx, self.places, pieces).write()
            self._name_old_sessions(tx, pieces)
            self._save_cursors(tx, pieces)
        report = self.report
        report.new_turns += new_turns
        for piece in pieces:
            report.files_read += piece.last
            report.bytes_read += piece.cursor.offset - piece.start
            report.unfinished_lines += piece.waiting
            report.skipped_lines += len(piece.damage)
            room = _MAX_REPORTED - len(report.damage)
            report.damage += [f"{piece.transcript.path} at byte {d.offset}: {d.reason}" for d in piece.damage[:room]]

    def _name_old_sessions(self, tx: Tx, pieces: list[Piece]) -> None:
        """Old Claude Code keeps a session's title in another file, which may be read before or after it."""
        self.summaries |= {r.leaf: r.text[:200] for p in pieces for r in p.records if type(r) is Title and r.leaf}
        if not self.summaries:
            return
        untitled = tx.tuples(
            """SELECT s.key, parts[cardinality(parts)] FROM turns t JOIN sessions s ON s.id = t.session_id
               WHERE s.title IS NULL AND parts[cardinality(parts)] = ANY(%(leaves)s::bigint[]) ORDER BY seq""",
            leaves=ints(self.summaries),
        )
        forgotten = tombstones.among(tx, [title_key(key) for key, _ in untitled])
        for key, leaf in untitled:
            if title_key(key) not in forgotten:
                tx.run("UPDATE sessions SET title = %(title)s WHERE key = %(key)s", title=self.summaries[leaf], key=key)

    def _save_cursors(self, tx: Tx, pieces: list[Piece]) -> None:
        restarted = {self._key(piece.transcript) for piece in pieces if piece.start == 0}
        tx.run("DELETE FROM cursors WHERE key = ANY(%(keys)s::bigint[])", keys=ints(restarted))
        with tx.driver.cursor() as statements:
            statements.executemany(
                """INSERT INTO cursors AS c VALUES (%(key)s, %(machine)s, %(source)s, %(path)s, %(edition)s, %(signature)s,
                       %(position)s, %(now)s, %(unknown)s, %(puzzled)s)
                   ON CONFLICT (key) DO UPDATE SET path = excluded.path, signature = excluded.signature,
                       position = excluded.position, read_at = excluded.read_at,
                       unknown_records = c.unknown_records + excluded.unknown_records,
                       puzzled = excluded.puzzled""",
                [self._cursor_row(piece) for piece in pieces],
            )
        damage = [(self._key(piece.transcript), d.offset, d.reason) for piece in pieces for d in piece.damage]
        if damage:
            keys, offsets, reasons = zip(*damage, strict=True)
            tx.run(
                """INSERT INTO damage SELECT * FROM unnest(%(keys)s::bigint[], %(offsets)s::bigint[], %(reasons)s::text[])
                   ON CONFLICT DO NOTHING""",
                keys=ints(keys),
                offsets=ints(offsets),
                reasons=list(reasons),
            )

    def _cursor_row(self, piece: Piece) -> dict[str, object]:
        transcript = piece.transcript

        return {
            "key": self._key(transcript),
            "machine": self.core.machine,
            "source": transcript.source,
            "path": redact(transcript.path),
            "edition": self.editions[transcript.source],
            "signature": self._signature(transcript) if piece.last else 0,
            "position": msgspec.json.encode(piece.cursor),
            "now": self.core.now(),
            "unknown": piece.unknown,
            "puzzled": piece.puzzled,
        }
