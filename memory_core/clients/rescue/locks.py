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
    """Raise the limit on open files, since each held lock is one."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 24_000 if hard < 0 else min(hard, 200_000)), hard))


def open_rollouts() -> set[str]:
    """The rollouts that other processes have open for writing. Old versions of Codex take no lock."""
    found: set[str] = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid():
                writable = [file.path for file in process.open_files() if getattr(file, "mode", "w") != "r"]
                found.update(path for path in writable if path.endswith(".jsonl"))
    return found
