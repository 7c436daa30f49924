"""Knows whether any transcript may have changed, so that a long-lived process need not look at every file to answer."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from watchfiles._rust_notify import RustNotify

log = logging.getLogger(__name__)

_TRUSTED_FOR = 30
"""Seconds. Some file systems report no events, so the files are looked at again after this long regardless."""
_BARRIER_WAIT = 0.1


class Changes:
    """Until `watch` is called, anything may always have changed."""

    def __init__(self, folders: Callable[[], list[Path]], own_folder: Path) -> None:
        self._folders, self._marker, self._watching = folders, own_folder / "marker", False
        self._notify: RustNotify | None = None
        self._lock = threading.Lock()

        self._watched: dict[Path, int] = {}

        self._seen, self._caught_up, self._caught_up_at = 0, -1, 0.0

    def watch(self) -> None:
        self._marker.parent.mkdir(parents=True, exist_ok=True)
        self._watching = True

    def announce(self) -> None:
        """Make every process of this home look at the files again."""
        with suppress(OSError):
            self._marker.with_name("announcement").write_bytes(b"!")

    def poll(self) -> bool:
        """Whether a change has been reported that is not caught up with. It does not wait."""
        with self._lock:
            self._follow_folders()
            self._drain(wait=1)
            return self._seen != self._caught_up

    def pending(self) -> int | None:
        """None if certainly nothing has changed. Otherwise a mark for `caught_up`, once the files have been read."""
        with self._lock:
            self._follow_folders()
            trusted = self._flush() and time.monotonic() - self._caught_up_at < _TRUSTED_FOR
            return None if trusted and self._seen == self._caught_up else self._seen

    def caught_up(self, mark: int) -> None:
        self._caught_up, self._caught_up_at = mark, time.monotonic()

    def _flush(self) -> bool:
        """Linux reports events in order, so once our own marker's has come, so have all before it."""
        if sys.platform != "linux" or self._notify is None:
            return False
        marker = self._marker.with_suffix(f".{time.monotonic_ns()}")
        try:
            marker.touch()
            marker.unlink()
        except OSError:
            return False
        deadline = time.monotonic() + _BARRIER_WAIT
        while str(marker) not in self._drain():
            if time.monotonic() > deadline:
                return False
        return True

    def _drain(self, wait: int = 0) -> set[str]:
        """With no `wait`, in milliseconds, this spins for up to one."""
        try:
            events = self._notify.watch(0, wait, 1, None) if self._notify else None
        except RuntimeError as error:
            log.warning("Watching the transcript folders failed: %s", error)
            self._watched, events = {}, None
        paths = {path for _, path in events} if isinstance(events, set) else set()
        self._seen += events is None or any(not path.startswith(str(self._marker)) for path in paths)
        return paths

    def _follow_folders(self) -> None:
        """Start again whenever a folder has appeared, gone or been replaced."""
        wanted = [self._marker.parent, *self._folders()] if self._watching else []
        folders = {folder: folder.stat().st_ino for folder in wanted if os.path.isdir(folder)}
        if folders == self._watched:
            return
        from watchfiles._rust_notify import RustNotify

        if self._notify:
            self._notify.close()
        self._notify, self._watched, self._seen = None, folders, self._seen + 1
        try:
            self._notify = RustNotify([str(folder) for folder in folders], False, False, 0, True, True)
        except (OSError, RuntimeError) as error:
            log.warning("Cannot watch the transcript folders, so they are scanned instead: %s", error)
