"""Finds, starts and connects to the service. Standard library only: every agent session pays for these imports.

A connection opens with one line of JSON that holds the token and says what the caller wants. The service answers `ok`.
"""

import json
import math
import os
import socket
import sys
import time
import zlib
from pathlib import Path
from typing import Any, BinaryIO, cast

from ingest.sources.known import variables
from memory_core.base import spawning

PACKAGE = Path(__file__).parent.parent
GOODBYE = b"goodbye\n"
"""From a service that leaves in good order: it never began a call that it has not answered."""

if sys.platform == "win32":
    _FAMILY = socket.AF_INET
else:
    _FAMILY = socket.AF_UNIX
_RESPAWN_AFTER = 1.5
PATIENCE = 9.5
"""Seconds after which a service that has not answered counts as stuck. Its own limit for a call is shorter."""


def service_name() -> str:
    """Callers share a service only if they would get the same answers from their own process."""
    settings = (os.environ.get(name, "") for name in ("MEMCORE_DATABASE_URL", "MEMCORE_MODEL_DIR", "TZ"))
    return f"service-{zlib.crc32(os.fsencode('|'.join([str(PACKAGE), *settings]))):08x}"


def installed() -> str | None:
    """Changes when the package is installed again."""
    try:
        status = (PACKAGE / "__init__.py").stat()
    except OSError:
        return None
    return f"{status.st_mtime_ns} {status.st_size}"


def record_path(home: Path, name: str | None = None) -> Path:
    """Where a running service says how to reach it."""
    return home / "locks" / f"{name or service_name()}.json"


def read_record(path: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return None


def unanswered(pid: int) -> str:
    return (
        f"the service (process {pid}) does not answer, and may be suspended; `memcore stop` ends it and loses nothing"
    )


class Link:
    def __init__(self, record: dict[str, Any], hello: dict[str, Any], patience: float = PATIENCE) -> None:
        self.pid, address = record["pid"], record["address"]
        self.socket = socket.socket(_FAMILY)
        self.lines = cast(BinaryIO, self.socket.makefile("rb"))
        try:
            self.socket.settimeout(patience)
            self.socket.connect(address if isinstance(address, str) else tuple(address))
            homes = {name: os.environ.get(name) for name in variables()}
            homes = {name: path and os.path.abspath(os.path.expanduser(path)) for name, path in homes.items()}
            self.send(json.dumps({"token": record["token"], "homes": homes, **hello}).encode() + b"\n")
            if self.lines.readline() != b"ok\n":
                raise ConnectionError("the service is leaving")
            self.socket.settimeout(None)
        except OSError:
            self.close()
            raise

    def send(self, line: bytes) -> None:
        self.socket.sendall(line)

    def answer(self, patience: float = PATIENCE) -> dict[str, Any]:
        """The one reply to a request that is not an MCP session."""
        try:
            self.socket.settimeout(patience)
            return dict(json.loads(self.lines.readline() or b"{}"))
        finally:
            self.close()

    def close(self) -> None:
        self.lines.close()
        self.socket.close()


def connect(home: Path, hello: dict[str, Any], patience: float = PATIENCE) -> Link | None:
    """None if no service is running.

    Raises:
        TimeoutError: One is running, but does not answer.
    """
    if not (record := read_record(record_path(home))):
        return None
    try:
        return Link(record, hello, patience)
    except TimeoutError:
        raise TimeoutError(unanswered(record["pid"])) from None
    except OSError:
        return None


def connect_or_start(home: Path, hello: dict[str, Any], patience: float) -> Link:
    """Connect, after starting the service if need be.

    Raises:
        TimeoutError: No service came up in time, or it does not answer.
    """
    deadline, child, spawned = time.monotonic() + patience, None, -math.inf
    while (link := connect(home, hello)) is None:
        if time.monotonic() > deadline:
            raise TimeoutError(f"the service did not start; see {home / 'logs'}, or run `memcore doctor`")
        # A new one gives up at once while another holds the lock, so try again until that one is up or gone.
        if time.monotonic() - spawned > _RESPAWN_AFTER and (child is None or child.poll() is not None):
            child = spawning.detached("memory_core.doors.daemon", home, service_name())
            spawned = time.monotonic()
        time.sleep(0.01)
    return link


def project_folder() -> str | None:
    try:
        return os.getcwd()
    except OSError:
        return None
