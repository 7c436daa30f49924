"""Kills an ingest, the service or the embedded Postgres while it is at work, and leaves the recovery to the product."""

import random
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg

from eval.speed.timing import MEMCORE
from memory_core.base.errors import MemcoreError
from memory_core.doors import control
from memory_core.store import embedded

_PATIENCE = 60
_MEAN_DELAY = 0.04
_OF_THE_PRODUCT = "SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 'memcore%' AND "
_WRITING = _OF_THE_PRODUCT + "pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted)"
_IN_TRANSACTION = _OF_THE_PRODUCT + "xact_start IS NOT NULL"


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise MemcoreError(f"Waited {_PATIENCE} seconds in vain for {what}.")
        time.sleep(0.005)


class Killer:
    def __init__(self, home: Path, chance: random.Random) -> None:
        self._home, self._chance = home, chance
        self._observer: psycopg.Connection[tuple[int]] | None = None
        self.kills: Counter[str] = Counter()
        self.mid_work: Counter[str] = Counter()
        self.complaints: list[str] = []
        """What each ingest said that outlived a kill and failed."""

    def close(self) -> None:
        if self._observer:
            self._observer.close()
        self._observer = None

    def during_ingest(self, victim: str) -> None:
        """An ingest that ends before its kill does not count. The next reads everything, so that it has work."""
        if not any(self._ingest(victim, *options) for options in [(), *[("--full",)] * 10]):
            raise MemcoreError("Every ingest ended before it could be killed.")

    def _ingest(self, victim: str, *options: str) -> bool:
        command = [*MEMCORE, "ingest", *options]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, encoding="utf-8") as child:
            try:
                wait_until(lambda: child.poll() is not None or self._sees(_WRITING), "the ingest to write")
                self._pause()
                if child.poll() is not None:
                    if child.returncode:
                        raise MemcoreError(f"An ingest failed by itself: {child.communicate()[1]}")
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

    def _pause(self) -> None:
        time.sleep(self._chance.expovariate(1 / _MEAN_DELAY))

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

    def _sees(self, query: str) -> bool:
        """On a connection of its own, since the product's would start a Postgres that is down."""
        try:
            self._observer = self._observer or psycopg.connect(
                psycopg.conninfo.make_conninfo(**embedded.connection_params(self._home)), autocommit=True
            )
            return self._observer.execute(query.encode()).fetchone() != (0,)
        except psycopg.OperationalError:
            self.close()
            time.sleep(0.02)
            return False
