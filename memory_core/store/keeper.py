"""A small process that stops the embedded Postgres once nobody uses it, however its last user ended."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from memory_core.base import spawning
from memory_core.base.errors import MemcoreError
from memory_core.base.paths import default_home
from memory_core.store import embedded
from memory_core.store.cluster import USER, Cluster
from memory_core.store.programs import environment, program

_TICK = 0.5


def renew(home: Path, seconds: float) -> None:
    """Keep the server for this long from now, and for as long as anyone is connected."""
    with suppress(OSError):  # On a full disk, or before there is a server.
        _lease(home).write_text(str(seconds), encoding="ascii")


def ensure_running(home: Path) -> None:
    with suppress(Timeout):
        with Cluster(home).lock("keeper").acquire(timeout=0):
            pass
        spawning.detached(__name__, home)


def _lease(home: Path) -> Path:
    return Cluster(home).folder / "lease"


def _has_expired(home: Path) -> bool:
    with suppress(OSError, ValueError):
        return time.time() > _lease(home).stat().st_mtime + float(_lease(home).read_text(encoding="ascii"))
    return False


def _is_in_use(home: Path) -> bool:
    variables = {f"PG{name.upper()}": value for name, value in Cluster(home).address().items()}
    others = "SELECT 1 FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
    done = subprocess.run(
        [program("psql"), "--no-psqlrc", "-At", "-U", USER, "-c", others],
        env=environment(**variables),
        capture_output=True,
    )
    return bool(done.stdout)


def _keep(home: Path) -> None:
    while embedded.server_pid(home):
        if _has_expired(home):
            if _is_in_use(home):
                _lease(home).touch()
            elif _has_expired(home):  # A process renews the lease before it connects.
                embedded.stop(home)
        time.sleep(_TICK)


if __name__ == "__main__":
    with suppress(Timeout, MemcoreError), Cluster(default_home()).lock("keeper").acquire(timeout=0):
        _keep(default_home())
