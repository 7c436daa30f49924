"""Keeps Codex out of a thread while we write it, and us out of one that Codex has open."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from memory_core.clients.rescue.homes import Home, Refusal

_HELD = "Its lock is held: it is open in Codex. Close it there, and try again."


def _path(home: Home, thread_id: str) -> Path:
    return home.require_inside(home.path / "thread-writer-locks" / f"{thread_id}.lock")


def require_free(home: Home, thread_id: str) -> None:
    """This only looks, and creates nothing."""
    if _path(home, thread_id).exists():
        with holding(home, thread_id):
            pass


@contextmanager
def holding(home: Home, thread_id: str) -> Iterator[None]:
    path = _path(home, thread_id)
    existed, had_folder, lock = path.exists(), path.parent.exists(), FileLock(path, preserve_lock_file=True)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise Refusal(_HELD) from None
    try:
        yield
    finally:
        with suppress(OSError):
            if not existed:
                path.unlink()
            if not had_folder:
                path.parent.rmdir()
        lock.release()


def allow_many() -> None:
    """Each held lock is an open file."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 24_000 if hard < 0 else min(hard, 200_000)), hard))


def open_rollouts() -> set[str]:
    """Old clients take no lock. What one appended to a file that we had replaced would be lost."""
    found = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid():
                found |= {
                    file.path
                    for file in process.open_files()
                    if file.path.endswith(".jsonl") and getattr(file, "mode", "w") != "r"
                }
    return found
