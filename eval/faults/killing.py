"""Kills an ingest, the service or the embedded Postgres while it is at work, and leaves the recovery to the product."""

import random
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from eval.speed.timing import MEMCORE
from ingest import masking
from ingest.sources.claude.reader import ClaudeReader
from ingest.sources.codex.reader import CodexReader
from memory_core.base.errors import MemcoreError
from memory_core.doors import control
from memory_core.index import postings, upkeep
from memory_core.store import embedded, schema

_PATIENCE = 60
_MEAN_DELAY = 0.04
_OF_THE_PRODUCT = "SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'memcore%' AND "
_WRITING = _OF_THE_PRODUCT + "pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted)"
_IN_TRANSACTION = _OF_THE_PRODUCT + "xact_start IS NOT NULL"
_STAGES = ("migration", "masking", "word index", "vectors", "re-reading")
_STAGE = f"""SELECT CASE
    WHEN (SELECT version_num FROM alembic_version) <> '{schema.REVISIONS[-1]}' THEN 'migration'
    WHEN EXISTS (SELECT FROM facts WHERE name ~ '^masking of' AND value <> '{masking.VERSION}') THEN 'masking'
    WHEN EXISTS (SELECT FROM facts WHERE name ~ '^words of' AND value <> '{postings.VERSION}') THEN 'word index'
    WHEN EXISTS (SELECT FROM facts WHERE name ~ '^vectors of' AND value <> '{upkeep.VECTORS_VERSION}') THEN 'vectors'
    WHEN EXISTS (SELECT FROM cursors WHERE signature <> 0 AND (source, split_part(edition, ' ', 1)::int)
                 NOT IN (('claude', {ClaudeReader.version}), ('codex', {CodexReader.version}))) THEN 're-reading' END"""
"""The first stage of an upgrade that is unfinished."""


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise MemcoreError(f"Waited {_PATIENCE} seconds in vain for {what}.")
        time.sleep(0.005)


class Killer:
    def __init__(self, chance: random.Random) -> None:
        self._chance = chance
        self._observer: psycopg.Connection[tuple[object]] | None = None
        self.kills: Counter[str] = Counter()
        self.mid_work: Counter[str] = Counter()
        self.stages: Counter[str] = Counter()
        self.complaints: list[str] = []
        """What each ingest said that outlived a kill and failed."""

    def close(self) -> None:
        if self._observer:
            self._observer.close()
        self._observer = None

    @contextmanager
    def aimed_at(self, home: Path) -> Iterator[None]:
        self._home = home
        with closing(self):
            yield

    def during_ingest(self, victim: str) -> None:
        """An ingest that ends before its kill does not count. The next reads everything, so that it has work."""
        if not any(self._ingest(victim, self._pause, *options) for options in [(), *[("--full",)] * 10]):
            raise MemcoreError("Every ingest ended before it could be killed.")

    def time_upgrade(self) -> dict[str, float]:
        """Let an upgrade run. Returns the seconds from its first write that it spent in each stage, in their order."""
        stages: dict[str, float] = {}
        with subprocess.Popen([*MEMCORE, "ingest"], stdout=subprocess.DEVNULL) as child:
            wait_until(lambda: child.poll() is not None or self._sees(_WRITING), "the upgrade to write")
            while child.poll() is None and (stage := self._sees(_STAGE)):
                started = time.monotonic()
                wait_until(lambda: child.poll() is not None or self._sees(_STAGE) != stage, f"the {stage} to end")
                stages[str(stage)] = time.monotonic() - started
        if child.returncode or not stages:
            raise MemcoreError("The clean upgrade failed, or had nothing to do.")
        return stages

    def during_upgrade(self, victim: str, stage: str, seconds: float) -> bool:
        """Aims at any moment of a stage that lasts so long. False if the upgrade ended first."""
        reached = None

        def aim() -> bool:
            nonlocal reached
            wait_until(lambda: self._sees(_STAGE) not in _STAGES[: _STAGES.index(stage)], f"the {stage} to begin")
            time.sleep(self._chance.uniform(0, seconds))
            return bool(reached := self._sees(_STAGE))

        if killed := self._ingest(victim, aim):
            self.stages[str(reached)] += 1
        return killed

    def _ingest(self, victim: str, aim: Callable[[], bool], *options: str) -> bool:
        """`aim` waits for the moment, and says whether it came."""
        command = [*MEMCORE, "ingest", *options]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, encoding="utf-8") as child:
            try:
                wait_until(lambda: child.poll() is not None or self._sees(_WRITING), "the ingest to write")
                if child.poll() is not None or not aim() or child.poll() is not None:
                    complaint = child.communicate(timeout=_PATIENCE)[1]
                    if child.returncode:
                        raise MemcoreError(f"An ingest failed by itself: {complaint}")
                    return False
                mid_work = self._kill([psutil.Process(child.pid)] if victim == "ingest" else self._postgres())
                complaint = child.communicate(timeout=_PATIENCE)[1]
            finally:
                child.kill()
        if victim == "ingest" and not child.returncode:
            return False
        if victim == "postgres" and child.returncode:
            self.complaints.append(complaint)
        self._count(victim, mid_work)
        return True

    def during_service(self, victim: str) -> None:
        wait_until(lambda: self._sees(_WRITING), "the service to write")
        [record] = control.running(self._home).values()
        self._pause()
        self._count(victim, self._kill([psutil.Process(record["pid"])] if victim == "service" else self._postgres()))

    def _pause(self) -> bool:
        time.sleep(self._chance.expovariate(1 / _MEAN_DELAY))
        return True

    def _postgres(self) -> list[psutil.Process]:
        """All its processes, as when a container goes; or the first or the others, as when memory runs out."""
        if (pid := embedded.server_pid(self._home)) is None:
            raise MemcoreError("Postgres ended by itself.")
        server = psutil.Process(pid)
        children = server.children()
        return self._chance.choice([[server, *children], [server], children])

    def _kill(self, processes: list[psutil.Process]) -> bool:
        """Returns whether the product had a transaction open just before."""
        # Most kills wait a moment for one. The rest can also fall between a commit and its answer.
        mid_work = any(self._sees(_IN_TRANSACTION) for _ in range(self._chance.choice([1, 40, 40])))
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.close()
        return mid_work

    def _count(self, victim: str, mid_work: bool) -> None:
        self.kills[victim] += 1
        self.mid_work[victim] += mid_work

    def _sees(self, query: str) -> object:
        """On a connection of its own, since the product's would start a Postgres that is down."""
        try:
            self._observer = self._observer or psycopg.connect(
                psycopg.conninfo.make_conninfo(**embedded.connection_params(self._home)), autocommit=True
            )
            [(value,)] = self._observer.execute(query.encode())
            return value
        except psycopg.OperationalError:
            self.close()
            time.sleep(0.02)
            return False
