"""Catches the store up with the transcripts on disk."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from contextvars import copy_context
from dataclasses import dataclass, field
from pathlib import Path

from ingest.records import Title
from ingest.sources.discovery import Transcript, discover, identify
from ingest.sources.jsonl import cursor
from ingest.sources.jsonl.cursor import Cursor, Piece
from ingest.sources.jsonl.files import READ_ERRORS
from memory_core.base import deadlines
from memory_core.base.errors import MemcoreError
from memory_core.core import Core
from memory_core.history.batch import Batch
from memory_core.history.cursors import Cursors
from memory_core.history.sessions import Places, title_key
from memory_core.index.packing import Packer, pack, second_process
from memory_core.projects.exclusions import Exclusions
from memory_core.store import tombstones
from memory_core.store.transaction import ints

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


def catch_up(core: Core, progress: Progress | None = None) -> Report:
    """`ingest`, for a read. It neither waits long nor fails: the caller is told if the store may be behind."""
    if core.changes.pending() is None:
        return Report()
    return deadlines.before_reading(lambda: ingest(core, progress=progress)) or Report()


def ingest(core: Core, *, full: bool = False, file: Path | None = None, progress: Progress | None = None) -> Report:
    """Read what is new; with `full`, everything again. Each cursor commits together with its rows."""
    mark = None if full or file else core.changes.pending()
    if mark is None and not (full or file):
        return Report()
    errors: list[OSError] = []
    transcripts = discover(core.settings.client_homes, errors)
    if file:
        transcripts = _chosen(file, transcripts)
    report = Report(files=len(transcripts), unreadable=[_problem(e.filename, e.strerror) for e in errors])
    cursors = Cursors(core)
    if changed := transcripts if full else cursors.changed(transcripts):
        with core.lock("ingest"):  # Whoever held it may have read these meanwhile.
            starts = [(t, Cursor()) for t in changed] if full else cursors.starts(cursors.changed(changed))
            _Capture(core, cursors, report).run(starts, progress or (lambda done, total: None))
    if mark is not None:
        core.changes.caught_up(mark)
    return report


def watch(core: Core) -> None:
    """From now on, look at the files only when something has changed."""
    core.changes.watch()


def _problem(place: str, reason: str | None) -> str:
    """A file's name need not be UTF-8, but a report must be."""
    return f"{place}: {reason}".encode(errors="replace").decode()


def _chosen(file: Path, known: list[Transcript]) -> list[Transcript]:
    path = Path(os.path.realpath(file))
    try:
        transcript = next((t for t in known if t.path == str(path)), None) or identify(path)
    except READ_ERRORS as error:
        raise MemcoreError(f"Cannot read {file}: {getattr(error, 'strerror', error)}. Check the path.") from error
    if transcript is None:
        raise MemcoreError(f"{file} is not a Claude Code or Codex transcript: those are JSON Lines files in UTF-8.")
    return [transcript]


class _Capture:
    def __init__(self, core: Core, cursors: Cursors, report: Report) -> None:
        self.core, self.cursors, self.report = core, cursors, report
        self.places = Places(core.machine, Exclusions(core.config.exclude))
        self.summaries: dict[int, str] = {}

    def run(self, starts: list[tuple[Transcript, Cursor]], progress: Progress) -> None:
        """Each batch is written on another thread while the next is read, so that Postgres and Python both work."""
        total = sum(max(transcript.size - start.offset, 0) for transcript, start in starts)
        packing = second_process() if total > _BATCH_BYTES else nullcontext(pack)
        with packing as packer, ThreadPoolExecutor(1) as writer:
            writing = writer.submit(lambda: None)
            for pieces in self._batches(starts):
                writing.result()
                progress(min(self.report.bytes_read, total), total)
                writing = writer.submit(copy_context().run, self._write, pieces, packer)
            writing.result()
        self._name_old_sessions()
        if self.report.new_turns > 5_000:
            self.core.db.maintain(
                "ANALYZE (SKIP_LOCKED) sessions, turns (session_id, at), calls (session_id, at), usage (session_id, at)"
            )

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
                self.report.unreadable.append(_problem(transcript.path, error.strerror))
        if pieces:
            yield pieces

    def _write(self, pieces: list[Piece], packer: Packer) -> None:
        with self.core.db.begin() as tx:
            tx.lock("history")
            new_turns = Batch(tx, self.places, pieces).write(packer)
            self.cursors.save(tx, pieces)
        self.summaries |= {r.leaf: r.text[:200] for p in pieces for r in p.records if type(r) is Title and r.leaf}
        report = self.report
        report.new_turns += new_turns
        for piece in pieces:
            report.files_read += piece.last
            report.bytes_read += piece.cursor.offset - piece.start
            report.unfinished_lines += piece.waiting
            report.skipped_lines += len(piece.damage)
            room = _MAX_REPORTED - len(report.damage)
            report.damage += [
                _problem(f"{piece.transcript.path} at byte {d.offset}", d.reason) for d in piece.damage[:room]
            ]

    def _name_old_sessions(self) -> None:
        """Old Claude Code keeps a session's title in another file, which may be read before or after it."""
        if not self.summaries:
            return
        with self.core.db.begin() as tx:
            tx.lock("history")
            untitled = tx.tuples(
                """SELECT s.key, parts[cardinality(parts)] FROM turns t JOIN sessions s ON s.id = t.session_id
                   WHERE s.title IS NULL AND parts[cardinality(parts)] = ANY(%(leaves)s::bigint[]) ORDER BY seq""",
                leaves=ints(self.summaries),
            )
            forgotten = tombstones.among(tx, [title_key(key) for key, _ in untitled])
            for key, leaf in untitled:
                if title_key(key) not in forgotten:
                    tx.run(
                        "UPDATE sessions SET title = %(title)s WHERE key = %(key)s", title=self.summaries[leaf], key=key
                    )
