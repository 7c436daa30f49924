"""Upgrades copies of an old store, once cleanly and then again and again under kills, a kill to each stage."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eval.faults import old_store, snapshots
from eval.faults.killing import Killer
from eval.faults.snapshots import Snapshot
from eval.sandbox import Sandbox, sandbox
from memory_core.base.errors import MemcoreError
from memory_core.store import embedded

_SPARE_ROUNDS = 5
_PARTS = snapshots.HISTORY | {
    "memories": "SELECT id, content, wording, closed_as FROM memories",
    "waiting for vectors": "SELECT kind, count(DISTINCT ref) FROM backlog GROUP BY kind",
    "versions": "SELECT name, value FROM facts WHERE name ~ ' of ' UNION SELECT 'readers', edition FROM cursors",
}


class Upgrades:
    def __init__(self, source: Path, folder: Path, killer: Killer, released: Path | None) -> None:
        self._home, self._store, self._killer = folder / "home", folder / "old store", killer
        for client in ("claude", "codex"):
            shutil.copytree(source / client, self._home / f".{client}")
        with sandbox(model=False, home=self._home) as box:
            old_store.write(box, self._home, released)
            with box.core.db.begin_unmigrated() as tx:
                last_id = tx.value("SELECT max(id) FROM turns")
            box.core.db.close()
            embedded.stop(box.core.settings.home)
            shutil.copytree(box.core.settings.home, self._store)
        self._parts = _PARTS | {"ids of old turns": f"SELECT id, key FROM turns WHERE id <= {last_id}"}

    def suffer(self, victims: list[str]) -> Iterator[tuple[Snapshot, Snapshot]]:
        """Yields the clean upgrade's store beside each of the others."""
        with self._copy() as box:
            stages, clean = self._killer.time_upgrade(), snapshots.take(box, self._parts)
        for _ in range(len(victims) + _SPARE_ROUNDS):
            with self._copy() as box:
                for stage, seconds in stages.items():
                    if victims and self._killer.during_upgrade(victims[-1], stage, seconds):
                        victims.pop()
                yield clean, snapshots.take(box, self._parts)
            if not victims:
                return
        raise MemcoreError("Most upgrades ended before they could be killed.")

    @contextmanager
    def _copy(self) -> Iterator[Sandbox]:
        with sandbox(model=False, home=self._home) as box, self._killer.aimed_at(home := box.core.settings.home):
            shutil.copytree(self._store, home, dirs_exist_ok=True)
            embedded.start(home)
            yield box
