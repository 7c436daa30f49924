"""Keeps a home's other processes and threads out of one job."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from memory_core.base import deadlines
from memory_core.base.errors import Busy


@contextmanager
def held(home: Path, name: str) -> Iterator[None]:
    try:
        lock = FileLock(home / "locks" / name).acquire(deadlines.lock_wait(), 0.01)
    except Timeout:
        raise Busy from None
    with lock:
        yield
