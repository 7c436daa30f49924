"""Which services of a home are running, and stopping them."""

import logging
import os
import signal
import sys
import time
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from memory_core.base import spawning
from memory_core.base.checks import Check
from memory_core.base.errors import MemcoreError
from memory_core.doors import link

_PATIENCE, _GREETING_WAIT, _PING = 30, 5, 3


def claim(home: Path, name: str) -> FileLock | None:
    """The lock that a service holds for as long as it lives; None if another has it."""
    lock = FileLock(home / "locks" / f"{name}.lock", thread_local=False)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        return None
    return lock


def is_running(home: Path, name: str) -> bool:
    if lock := claim(home, name):
        lock.release()
    return lock is None


def order(home: Path) -> None:
    """Have a service start for the next commands, without waiting for it. Until it takes the order, `stop` can cancel that."""
    if not is_running(home, name := link.service_name()):
        (home / "locks" / f"{name}.order").touch()
        spawning.detached("memory_core.doors.daemon", home, name, "for-commands")


def take_order(home: Path, name: str) -> bool:
    """The caller holds the service's lock."""
    try:
        (home / "locks" / f"{name}.order").unlink()
    except FileNotFoundError:
        return False
    return True


def running(home: Path) -> dict[str, dict[str, Any]]:
    """Each live service's record, by name."""
    records = {path.stem: link.read_record(path) for path in (home / "locks").glob("service-*.json")}
    return {name: record for name, record in records.items() if record and is_running(home, name)}


def check(home: Path) -> Check:
    if not (record := running(home).get(link.service_name())):
        return Check("service", "ok", "not running; a session, a hook or a command starts it")
    try:
        port = link.Link(record, {"kind": "port", "passing": True}, _PING).answer(_PING)["port"]
    except (OSError, KeyError):
        detail = f"process {record['pid']} is running, but does not answer"
        return Check("service", "failed", detail, "Run `memcore stop`. It loses nothing, and a session starts another.")
    return Check("service", "ok", f"running as process {record['pid']}; MCP over HTTP at http://127.0.0.1:{port}/mcp")


def stop(home: Path, only: str | None = None) -> bool:
    """Ask the services to finish what is under way and exit. Returns whether any was running."""
    for path in (home / "locks").glob(f"{only or 'service-*'}.order"):
        path.unlink(missing_ok=True)
    names = [path.stem for path in (home / "locks").glob("service-*.lock") if only in (None, path.stem)]
    names, deadline = [name for name in names if is_running(home, name)], time.monotonic() + _PATIENCE
    for name in names:
        asked = False
        while is_running(home, name):
            # One that is still starting has no record yet, and one that starts later is not ours to stop.
            record = link.read_record(link.record_path(home, name))
            if record and asked not in (False, record["pid"]):
                break
            if record and not asked:
                asked = _ask_to_stop(record) and record["pid"]
            if time.monotonic() > deadline:
                raise MemcoreError(
                    f"The service did not stop. End process {(record or {}).get('pid')} yourself; nothing is lost."
                )
            time.sleep(0.02)
    return bool(names)


def _ask_to_stop(record: dict[str, Any]) -> bool:
    """One that is suspended or stuck is killed, which loses nothing that it has acknowledged."""
    try:
        link.Link(record, {"kind": "stop"}, _GREETING_WAIT).close()
    except TimeoutError:
        with suppress(ProcessLookupError):
            os.kill(record["pid"], getattr(signal, "SIGKILL", signal.SIGTERM))
    except OSError:
        return False
    return True


def log_to_file(home: Path) -> None:
    (home / "logs").mkdir(exist_ok=True)
    handler = RotatingFileHandler(home / "logs" / "service.log", maxBytes=1 << 20, backupCount=3, encoding="utf-8")
    logging.basicConfig(
        handlers=[handler], level=logging.WARNING, format="%(asctime)s %(process)d %(levelname)s %(message)s"
    )
    logging.getLogger("memory_core").setLevel(logging.INFO)
    sys.excepthook = lambda *failure: logging.critical("The service crashed.", exc_info=failure)
