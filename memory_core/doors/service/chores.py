"""What the service does unasked: capture, suggestions, embedding, the model's download and the nightly job."""

import logging
import math
import os
import sys
import threading
import time
from collections.abc import Callable

from memory_core.base import deadlines, heap
from memory_core.base.errors import Busy, MemcoreError
from memory_core.core import Core
from memory_core.history.capture import ingest
from memory_core.index import analysis, upkeep
from memory_core.memories.candidates import suggestions
from memory_core.upkeep import nightly, upgrading

log = logging.getLogger(__name__)

_TICK = 0.5
_RESCAN = 60
_AFTER_FAILURE = 10
_SETTLING = 5
"""Seconds in which a new service leaves the machine to the session that started it."""
_DOWNLOAD_RETRY = 1800


class Chores:
    def __init__(self, core: Core, quiet_for: Callable[[], float]) -> None:
        self._core, self._quiet_for = core, quiet_for
        self._stopping = threading.Event()
        self._busy: set[str] = set()
        self._jobs_began_at = math.inf
        self._scanned_at = self._suggested_at = self._backlog_checked_at = self._trimmed_at = -float(_RESCAN)
        self.worked_at = self._started_at = time.monotonic()

    @property
    def busy(self) -> bool:
        return bool(self._busy)

    def start(self) -> None:
        """What quick answers need."""
        self._run(self._capture, self._upgrade, self._tidy)

    def start_jobs(self) -> None:
        """What takes long or uses the network, which someone who has only typed a command does not expect."""
        if self._jobs_began_at == math.inf:
            self._jobs_began_at = time.monotonic()
            self._busy.add("starting")
            self._run(self._suggest, self._embed, self._download, self._nightly)

    def _run(self, *chores: Callable[[], float]) -> None:
        for chore in chores:
            threading.Thread(target=self._repeat, args=(chore,), name=chore.__name__, daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _repeat(self, chore: Callable[[], float]) -> None:
        """A chore returns how long to wait until its next turn."""
        if chore != self._capture and sys.platform == "linux":
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 19)
        pause, last_failure = 0.0, ""
        while not self._stopping.wait(pause):
            try:
                self._core.refresh()
                pause, last_failure = chore(), ""
            except Exception as error:
                if str(error) != last_failure:
                    log.warning(
                        "%s: %s", chore.__name__.lstrip("_"), error, exc_info=not isinstance(error, MemcoreError)
                    )
                pause, last_failure = _AFTER_FAILURE, str(error)
            finally:
                self._busy -= {chore.__name__, "starting"} if chore == self._embed else {chore.__name__}

    def _capture(self) -> float:
        if self._core.changes.pending() is not None:
            self._busy.add("_capture")
            ingest(self._core, retry=False)
            self._scanned_at = time.monotonic()
        return _TICK if self._core.changes.is_watching else _SETTLING

    def _upgrade(self) -> float:
        if self._scanned_at < self._started_at:  # New turns come first.
            return _TICK
        self._busy.add("_upgrade")
        if upgrading.run(self._core):
            self._scanned_at = time.monotonic()
        return _RESCAN

    def _suggest(self) -> float:
        if self._scanned_at > self._suggested_at:
            self._suggested_at = time.monotonic()
            suggestions.refresh(self._core)
        return _SETTLING

    def _embed(self) -> float:
        core = self._core
        if max(self._scanned_at, time.monotonic() - self._quiet_for()) > self._backlog_checked_at:
            self._busy.add("_embed")
            checked_at = time.monotonic()
            try:
                with deadlines.limited(wait=_TICK), core.lock("embedding"):
                    if upkeep.embed_some(core.embedder, batch=8):
                        self.worked_at = time.monotonic()
                        return 0
            except Busy:  # `memcore index` is at it.
                return _SETTLING
            self._backlog_checked_at = checked_at
        return 2 * _TICK

    def _tidy(self) -> float:
        core, used_at = self._core, max(self.worked_at, self._scanned_at, time.monotonic() - self._quiet_for())
        if used_at > self._trimmed_at:
            self._trimmed_at = time.monotonic()
            heap.trim()
        if core.model.loaded and min(self._quiet_for(), time.monotonic() - self.worked_at) > core.config.unload_after:
            analysis.release_caches()
            core.embedder.sketches.clear()
            core.model.unload()
            log.info("Let the model go.")
        return 2 * _TICK

    def _download(self) -> float:
        if self._core.config.auto_download and not self._core.model.ready:
            self._busy.add("_download")
            try:
                self._core.model.fetch()
                self._backlog_checked_at = -float(_RESCAN)
            except MemcoreError as error:
                log.warning("%s", error)
                return _DOWNLOAD_RETRY
        return _AFTER_FAILURE

    def _nightly(self) -> float:
        if not nightly.is_due(self._core):
            return _RESCAN
        self._busy.add("_nightly")
        if not self._stopping.wait(self._jobs_began_at + _SETTLING - time.monotonic()):
            log.info("Nightly job: %s", " ".join(nightly.run(self._core).splitlines()[-1:]))
        return _RESCAN
