"""How long a call may take, and how long it waits for a writer. The door that takes the call sets both."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from threading import Thread
from typing import TypeVar

from memory_core.base import notices
from memory_core.base.errors import MemcoreError, TimedOut

T = TypeVar("T")
CALL = 7.5
"""Seconds for a call to the service. The client has its answer within ten."""
WRITE_WAIT, JOB_WAIT = 6.0, 600.0
_READ_WAIT = 1.5
"""Enough for the ingest of a chat's last turns, which the caller expects to find."""
_TIME_TO_REPORT = 0.5
_ends = ContextVar("ends", default=math.inf)
_wait = ContextVar("wait", default=JOB_WAIT)


@contextmanager
def limited(*, seconds: float = math.inf, wait: float = WRITE_WAIT) -> Iterator[None]:
    ends, waits = _ends.set(time.monotonic() + seconds), _wait.set(wait)
    try:
        yield
    finally:
        _ends.reset(ends)
        _wait.reset(waits)


def left() -> float:
    return _ends.get() - time.monotonic()


def lock_wait() -> float:
    return max(min(_wait.get(), left() - _TIME_TO_REPORT), 0.001)


def start(work: Callable[[], T]) -> Future[T]:
    """Run on a thread that the caller may stop waiting for, and that keeps no process alive."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return outcome


def before_reading(work: Callable[[], T]) -> T | None:
    """Do a write that only makes a read more current. If it cannot be done in time, the read goes on and says so."""

    def attempt() -> T:
        with limited(wait=_READ_WAIT):
            return work()

    try:
        return attempt() if left() == math.inf else start(attempt).result(left() / 2)
    except (TimeoutError, TimedOut):
        notices.add("This may be behind: the latest transcripts are still being read, or another writer is at work.")
    except (MemcoreError, OSError) as error:
        notices.add(f"This may be behind, as the latest work could not be stored: {error}")
    return None
