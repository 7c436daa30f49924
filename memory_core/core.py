"""What every use case works with: settings, the database, the clock and the embedding model."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property

from filelock import FileLock

from memory_core.changes import Changes
from memory_core.days import Calendar
from memory_core.embedding.model import Model
from memory_core.index.sketches import Sketches
from memory_core.settings import Settings
from memory_core.store.database import Database


class Core:
    def __init__(self, settings: Settings, clock: Callable[[], datetime] = lambda: datetime.now(UTC)) -> None:
        self.settings = settings
        self.config = settings.config
        self.now = clock
        self.calendar = Calendar(settings.config.timezone, clock)
        self.db = Database(settings.home, settings.database_url)
        self.model = Model(settings.config.model, settings.model_dir)
        self.sketches = Sketches()
        self.changes = Changes()

    @cached_property
    def machine(self) -> str:
        """Tells this home's cursors and folders from those of other machines on the same database."""
        path = self.settings.home / "machine-id"
        with self.lock("machine-id"):
            if not path.exists() or not path.stat().st_size:
                path.write_text(secrets.token_hex(8), encoding="ascii")
            return path.read_text(encoding="ascii").strip()

    def lock(self, name: str) -> FileLock:
        """Keeps this home's other processes and threads out of one job."""
        return FileLock(self.settings.home / "locks" / name)
