"""Knows whether any transcript may have changed, so that a long-lived process need not look at every file to answer.

Linux queues an event before the write that causes it returns, so an empty queue proves that nothing has changed.
Elsewhere nothing proves that, and the files are looked at each time.
"""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.platform == "linux":
    from inotify_simple import INotify, flags

log = logging.getLogger(__name__)
_TRUSTED_FOR = 30
"""Seconds. Network file systems report no events, so the files are looked at again after this long regardless."""


class Changes:
    """Until `watch` is called, anything may always have changed."""

    def __init__(self, folders: Callable[[], dict[Path, bool]], own_folder: Path) -> None:
        self._folders, self._own_folder, self._watching = folders, own_folder, False
        self._lock = threading.Lock()
        self._roots: dict[Path, int] = {}
        self._seen, self._caught_up, self._caught_up_at = 0, -1, 0.0

    def watch(self) -> None:
        with suppress(OSError):
            if sys.platform == "linux":
                self._own_folder.mkdir(parents=True, exist_ok=True)
                self._events, self._watching = INotify(), True

    @property
    def is_watching(self) -> bool:
        return self._watching

    def announce(self) -> None:
        """Make every process of this home look at the files again."""
        with suppress(OSError):
            (self._own_folder / "announcement").write_bytes(b"!")

    def pending(self) -> int | None:
        """None if certainly nothing has changed. Otherwise a mark for `caught_up`, once the files have been read."""
        with self._lock:
            if self._watching:
                self._take_events()
            trusted = self._watching and time.monotonic() - self._caught_up_at < _TRUSTED_FOR
            return None if trusted and self._seen == self._caught_up else self._seen

    def caught_up(self, mark: int) -> None:
        self._caught_up, self._caught_up_at = mark, time.monotonic()

    def _take_events(self) -> None:
        if sys.platform != "linux":
            return
        # Whoever reads a SQLite database may touch its -shm file, which holds no data.
        events = [event for event in self._events.read(timeout=0) if not event.name.endswith("-shm")]
        is_tree = {self._own_folder: True} | self._folders()
        roots = {root: root.stat().st_ino for root in is_tree if os.path.isdir(root)}
        if events or roots != self._roots:
            self._seen += 1
        if roots == self._roots and not any(event.mask & (flags.ISDIR | flags.Q_OVERFLOW) for event in events):
            return
        self._roots = roots
        wanted = flags.CREATE | flags.MODIFY | flags.ATTRIB | flags.MOVED_TO | flags.DELETE_SELF
        try:
            for folder in chain(roots, _with_subfolders([root for root in roots if is_tree[root]])):
                with suppress(FileNotFoundError, PermissionError):
                    self._events.add_watch(folder, wanted)
        except OSError as error:
            log.warning("Cannot watch the transcript folders, so they are scanned instead: %s", error)
            self._watching = False


def _with_subfolders(roots: list[Path]) -> Iterator[str]:
    """Each folder is given before it is listed, so that a subfolder made in between is either listed or reported."""
    pending, seen = list(map(str, roots)), set()
    while pending:
        if (folder := os.path.realpath(pending.pop())) not in seen:
            seen.add(folder)
            yield folder
            with suppress(OSError), os.scandir(folder) as entries:
                pending += [entry.path for entry in entries if not entry.is_file() and os.path.isdir(entry)]
