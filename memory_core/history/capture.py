"""Catches the store up with the transcripts on disk."""

import os
from collections.abc import Callable
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ingest.records import Title
from ingest.sources import batches
from ingest.sources.batches import Start, Trouble
from ingest.sources.discovery import discover, identify, problem, reader_of
from ingest.sources.known import labels
from ingest.sources.reader import Piece, Transcript
from memory_core.base import deadlines
from memory_core.base.errors import MemcoreError
from memory_core.core import Core
from memory_core.history import former_keys
from memory_core.history.batch import Batch
from memory_core.history.cursors import Cursors
from memory_core.history.failures import Failures
from memory_core.history.sessions import Places, title_key
from memory_core.index.packing import Packer, pack, second_process
from memory_core.projects import joining
from memory_core.store import staleness, tombstones
from memory_core.store.transaction import ints

Progress = Callable[[int, int], None]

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
    return deadlines.before_reading(lambda: ingest(core, progress=progress, retry=False)) or Report()


def ingest(
    core: Core, *, full: bool = False, file: Path | None = None, progress: Progress | None = None, retry: bool = True
) -> Report:
    """Read what is new; with `full`, everything again. Without `retry`, what has just failed is only reported."""
    mark = None if full or file else core.changes.pending()
    if mark is None and not (full or file):
        return Report()
    transcripts, problems = discover(core.settings.client_homes)
    if file:
        transcripts = _chosen(file, transcripts)
    report, cursors = Report(files=len(transcripts)), Cursors(core)
    changed = transcripts if full else cursors.changed(transcripts)
    if due := changed if retry else Failures(core).due(changed):
        with core.lock("ingest"):  # Whoever held it may have read these meanwhile.
            starts = [Start(t, None) for t in due] if full else cursors.starts(cursors.changed(due))
            _Capture(core, cursors, report).run(starts, progress or (lambda done, total: None))
    if due or retry:
        joining.join(core)
    report.unreadable = problems + Failures(core).problems(changed)
    if mark is not None:
        core.changes.caught_up(mark)
    return report


def outdated(core: Core) -> list[Transcript]:
    """The files that only another version of their reader has read."""
    cursors = Cursors(core)
    if not cursors.any_outdated():
        return []
    transcripts, _ = discover(core.settings.client_homes)
    cursors.write_off(transcripts)
    return Failures(core).due(cursors.outdated(transcripts))


def read_again(core: Core, transcripts: list[Transcript]) -> None:
    cursors = Cursors(core)
    with core.lock("ingest"):
        _Capture(core, cursors, Report()).run(cursors.starts(cursors.outdated(transcripts)), lambda done, total: None)
    joining.join(core)


def watch(core: Core) -> None:
    """From now on, look at the files only when something has changed."""
    core.changes.watch()


def _chosen(file: Path, known: list[Transcript]) -> list[Transcript]:
    path = Path(os.path.realpath(file))
    try:
        transcript = next((t for t in known if t.path == str(path)), None) or identify(path)
    except OSError as error:
        raise MemcoreError(f"Cannot read {file}: {error.strerror}. Check the path.") from error
    if transcript is None:
        raise MemcoreError(f"{file} is not a {labels('or')} transcript. Give a file as the client wrote it.")
    return [transcript]


def _unread(start: Start) -> int:
    with suppress(Exception):  # It is reported when reading fails too.
        return reader_of(start.transcript.source).unread(start.transcript, start.cursor)
    return 0


class _Capture:
    def __init__(self, core: Core, cursors: Cursors, report: Report) -> None:
        self.core, self.cursors, self.report = core, cursors, report
        self.places = Places(core.machine, cursors.exclusions)
        self.summaries: dict[int, str] = {}
        self.failures = Failures(core)
        self.refused: set[str] = set()
        """The transcripts with a piece that was not stored. Storing a later one would move the cursor past it."""

    def run(self, starts: list[Start], progress: Progress) -> None:
        total = sum(map(_unread, starts))
        is_large = total > batches.BATCH_BYTES
        reading = batches.read_ahead(starts) if is_large else closing(batches.read(starts))
        try:
            with reading as parsed, second_process() if is_large else nullcontext(pack) as packer:
                self.core.db.start()  # A new store is made while the first batches are read.
                for batch in parsed:
                    for trouble in batch.troubles:
                        self.failures.add(trouble)
                    self._write_or_split(batch.pieces, packer)
                    progress(min(self.report.bytes_read, total), total)
                    del batch  # Or it would stay in memory beside the next.
        except EOFError as error:
            raise MemcoreError("The reading process was killed. Run this again; nothing was lost.") from error
        self.failures.save([start.transcript for start in starts])
        self._name_old_sessions()
        if self.report.new_turns > 5_000:
            self.core.db.maintain(
                "ANALYZE (SKIP_LOCKED) sessions, turns (session_id, at), calls (session_id, at), usage (session_id, at)"
            )

    def _write_or_split(self, pieces: list[Piece], packer: Packer) -> None:
        """A batch that fails is halved until the piece at fault is found. An unavailable store is no piece's fault."""
        if not (pieces := [piece for piece in pieces if piece.transcript.name not in self.refused]):
            return
        try:
            self._write(pieces, packer)
        except (MemcoreError, OSError):
            raise
        except Exception as error:
            self.places = Places(self.core.machine, self.places.exclusions)  # Its new projects were rolled back.
            if half := len(pieces) // 2:
                self._write_or_split(pieces[:half], packer)
                self._write_or_split(pieces[half:], packer)
            else:
                self.refused.add(pieces[0].transcript.name)
                self.failures.add(Trouble.of(pieces[0].transcript, error))

    def _write(self, pieces: list[Piece], packer: Packer) -> None:
        with self.core.db.begin() as tx:
            tx.lock("history")
            former_keys.restore(tx, pieces, self.core.now())
            new_turns = Batch(tx, self.places, pieces).write(packer)
            self.cursors.save(tx, pieces)
        self.summaries |= {r.leaf: r.text[:200] for p in pieces for r in p.records if type(r) is Title and r.leaf}
        report = self.report
        report.new_turns += new_turns
        for piece in pieces:
            report.files_read += piece.last
            report.bytes_read += piece.size
            report.unfinished_lines += piece.waiting
            report.skipped_lines += len(piece.damage)
            room = _MAX_REPORTED - len(report.damage)
            report.damage += [
                problem(f"{piece.transcript.path} at byte {d.offset}", d.reason) for d in piece.damage[:room]
            ]

    def _name_old_sessions(self) -> None:
        """A title that names a turn is in another file, which may be read before or after it."""
        if not self.summaries:
            return
        with self.core.db.begin() as tx:
            tx.lock("history")
            untitled = tx.tuples(
                """SELECT s.key, s.id, s.first_at, parts[cardinality(parts)]
                   FROM turns t JOIN sessions s ON s.id = t.session_id
                   WHERE s.title IS NULL AND parts[cardinality(parts)] = ANY(%(leaves)s::bigint[]) ORDER BY seq""",
                leaves=ints(self.summaries),
            )
            forgotten = tombstones.among(tx, [title_key(key) for key, *_ in untitled])
            for key, session_id, first_at, leaf in untitled:
                if title_key(key) not in forgotten:
                    staleness.mark(tx, [(session_id, first_at)])  # A thread may bear the title.
                    tx.run(
                        "UPDATE sessions SET title = %(title)s WHERE key = %(key)s", title=self.summaries[leaf], key=key
                    )
