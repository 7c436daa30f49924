"""Brings what an earlier release stored up to this one's readers, masking, word index and vectors.

The work is done in steps that each commit with their place, so it may be stopped at any time.
"""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from msgspec import Struct

from ingest import masking
from memory_core.base import deadlines, notices
from memory_core.base.text import count
from memory_core.core import Core
from memory_core.history import capture
from memory_core.history.capture import Progress
from memory_core.history.indexing import stored_documents
from memory_core.index import postings, upkeep, versions
from memory_core.index.documents import EMBEDDED, TABLE_OF, Kind
from memory_core.index.versions import Mark
from memory_core.memories.candidates import suggestions
from memory_core.store.tables import TABLES
from memory_core.store.transaction import Tx
from memory_core.upkeep import remasking
from memory_core.upkeep.forgetting.erasure import REWRITE_DUE

_ROWS = 2_000
_FILES = 25
_BEFORE_A_READ = 1.0
"""Seconds that a command gives to the upgrade when there is no service."""


class Left(Struct):
    transcripts: int = 0
    rows: int = 0


class _Job(NamedTuple):
    part: str
    version: int
    table: str
    redo: Callable[[Tx, range], None]


def _jobs() -> Iterator[_Job]:
    for table in remasking.TABLES:
        yield _Job(f"masking of {table.name}", masking.VERSION, table.name, partial(remasking.mask, table))
    for kind, name in TABLE_OF.items():
        yield _Job(postings.part(kind), postings.VERSION, name, partial(_index_words, kind))
    for kind in EMBEDDED:
        yield _Job(f"vectors of {TABLE_OF[kind]}", upkeep.VECTORS_VERSION, TABLE_OF[kind], partial(_embed, kind))


def _index_words(kind: Kind, tx: Tx, ids: range) -> None:
    postings.purge(tx, kind, ids)
    upkeep.add_words(tx, kind, stored_documents(tx, kind, ids))


def _embed(kind: Kind, tx: Tx, ids: range) -> None:
    documents = stored_documents(tx, kind, ids)
    upkeep.remove_vectors(tx, kind, documents)
    upkeep.queue(tx, kind, documents)


def _ids_left(tx: Tx, job: _Job, mark: Mark | None) -> range | None:
    """None if there is nothing to do or to record."""
    if mark is None:
        return range(0)
    if mark.version > job.version or mark == Mark(job.version):
        return None
    start = (mark.next_id or 0) if mark.version == job.version else 0
    highest = tx.value(f"SELECT max({remasking.id_column(TABLES[job.table])}) FROM {job.table}")
    return range(start, highest + 1) if highest else range(0)


def _due(core: Core) -> list[tuple[_Job, range]]:
    jobs = list(_jobs())
    with core.db.begin() as tx:
        marks = versions.read(tx, [job.part for job in jobs])
        return [(job, ids) for job in jobs if (ids := _ids_left(tx, job, marks.get(job.part))) is not None]


def _step(core: Core, job: _Job) -> int:
    """Redo the next rows. Returns how many ids that covered: 0 once the job is done."""
    with core.db.begin() as tx:
        tx.lock("history", "memories")
        ids = _ids_left(tx, job, versions.read(tx, [job.part]).get(job.part))
        if ids is None:
            return 0
        if ids:
            job.redo(tx, ids[:_ROWS])
        versions.write(tx, job.part, Mark(job.version, ids[_ROWS] if len(ids) > _ROWS else None))
        return len(ids[:_ROWS])


def _steps(core: Core) -> Iterator[tuple[int, int]]:
    """Takes one step at a time, and tells how much is done of how much."""
    jobs, files = _due(core), capture.outdated(core)
    done, total = 0, sum(len(ids) for _, ids in jobs) + len(files) * _ROWS // _FILES
    for job, _ in jobs:
        while covered := _step(core, job):
            done += covered
            yield done, max(done, total)
    for start in range(0, len(files), _FILES):
        capture.ingest(core)  # New turns come first.
        with core.db.begin() as tx:  # A newer reader may hide what an older one stored.
            tx.lock("history")
            tx.set_fact(REWRITE_DUE, "yes")
        capture.read_again(core, files[start : start + _FILES])
        if start + _FILES >= len(files):
            with core.db.begin() as tx:
                suggestions.look_again(tx)
        done += _ROWS
        yield min(done, total), total


def run(core: Core, progress: Progress | None = None, seconds: float = math.inf) -> bool:
    """Work until all is done or the time is up. Returns whether there was work."""
    ends, worked = time.monotonic() + seconds, False
    for done, total in _steps(core):
        worked = True
        if progress:
            progress(done, total)
        if time.monotonic() > ends and done < total:
            notices.add("This may be behind: the store is still being upgraded. `memcore ingest` finishes that.")
            break
    return worked


def before_reading(core: Core, progress: Progress) -> None:
    """A command does a little of the work, unless it runs in the service, which does it all."""
    if deadlines.left() == math.inf:
        deadlines.before_reading(lambda: run(core, progress, _BEFORE_A_READ))


def left(core: Core) -> Left:
    return Left(len(capture.outdated(core)), sum(len(ids) for _, ids in _due(core)))


def left_text(work: Left) -> str:
    return f"{count(work.transcripts, 'transcript')} to read again, and about {count(work.rows, 'row')} to redo"
