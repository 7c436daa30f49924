"""What every use case works with: settings, the database, the clock and the embedding model."""

import secrets
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import Self

from memory_core.base import locks
from memory_core.base.changes import Changes
from memory_core.base.days import Calendar
from memory_core.base.errors import MemcoreError
from memory_core.base.settings import Config, Settings, config_stamp, load_settings
from memory_core.index.embedder import Embedder
from memory_core.index.embedding.model import Model
from memory_core.store.database import Database


class Core:
    def __init__(self, settings: Settings, clock: Callable[[], datetime] = lambda: datetime.now(UTC)) -> None:
        self.settings = settings
        self.now = clock
        self.db = Database(settings.home, settings.database_url, lambda: self.machine, lambda: self.config.exit_after)
        self.embedder = Embedder(Model(settings.config.model, settings.model_dir), self.db)
        self.changes = Changes(lambda: self.settings.transcript_folders, settings.home / "locks" / "watch")
        self._refreshing = threading.Lock()
        self._environments: list[Mapping[str, str | None]] = []
        self._loaded_environments = 0

    @classmethod
    def tolerant(cls) -> Self:
        """For a process that must come up even if `config.toml` is broken. `refresh` then raises until it is mended."""
        with suppress(MemcoreError):
            return cls(load_settings())
        return cls(load_settings(config=Config()).model_copy(update={"config_stamp": "unreadable"}))

    @property
    def config(self) -> Config:
        return self.settings.config

    @property
    def model(self) -> Model:
        return self.embedder.model

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.config.timezone, self.now)

    def also_read(self, environment: Mapping[str, str | None]) -> None:
        """From the next `refresh` on, read the client homes that another process's environment names too."""
        if environment not in self._environments:
            self._environments.append(environment)

    def refresh(self) -> None:
        """Take up a changed `config.toml`. A long-lived process does this before each request and job."""
        with self._refreshing:
            environments = list(self._environments)
            if (config_stamp(self.settings.home), len(environments)) == (
                self.settings.config_stamp,
                self._loaded_environments,
            ):
                return
            before, self.settings = self.settings, load_settings(environments)
            self._loaded_environments = len(environments)
            if self.config.model != before.config.model:
                self.embedder.model = Model(self.config.model, self.settings.model_dir)
            if self.settings != before:
                self.changes.announce()

    @cached_property
    def machine(self) -> str:
        """Tells this home's cursors and folders from those of other machines on the same database."""
        path = self.settings.home / "machine-id"
        with self.lock("machine-id"):
            if not path.exists() or not path.stat().st_size:
                path.write_text(secrets.token_hex(8), encoding="ascii")
            return path.read_text(encoding="ascii").strip()

    def lock(self, name: str) -> AbstractContextManager[None]:
        return locks.held(self.settings.home, name)
