"""Writes backups, and drops the old ones."""

import zipfile
from pathlib import Path

from memory_core.base.errors import MemcoreError
from memory_core.core import Core
from memory_core.store import archive, lineage, schema
from memory_core.store.archive import Manifest
from memory_core.store.transaction import Tx

SAFETY_COPY_DAYS = 30


def folder(core: Core) -> Path:
    return core.settings.home / "backups"


def back_up(core: Core, path: Path | None = None) -> Path:
    if path and path.is_file() and not archive.is_backup(path):
        raise MemcoreError(f"{path} exists and is no Memory Core backup, so it was left alone. Choose another name.")
    if path is None or path.is_dir():
        path = (path or folder(core)) / f"memcore-{core.now():%Y%m%d-%H%M%S}.zip"
    with core.db.begin() as tx:
        tx.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        manifest = describe(tx, core)
        if core.db.lineage.is_new(manifest.store) and _is_of_another_store(path, manifest.store):
            raise MemcoreError(f"{path} is a backup of an earlier store, so it was left alone. Choose another name.")
        archive.write(tx, path, manifest)
    return path


def describe(tx: Tx, core: Core) -> Manifest:
    return archive.describe(tx, schema.REVISIONS[-1], core.machine, core.now())


def _is_of_another_store(path: Path, store_ids: list[str]) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as backup:
        return set(archive.manifest(backup).store).isdisjoint(store_ids)


def safety_copy(tx: Tx, core: Core) -> Path | None:
    """Before a restore, unless the store is empty. The caller holds every lock."""
    if not _in_use(tx):
        return None
    path = folder(core) / f"before-restore-{core.now():%Y%m%d-%H%M%S-%f}.zip"
    archive.write(tx, path, describe(tx, core))
    return path


def rotate(core: Core) -> None:
    """Write tonight's backup in place of any earlier one of today, and drop the automatic ones that are old.

    A new store that the user has not accepted gets a series of its own, and no other backup is touched.
    """
    with core.db.begin() as tx:
        store_ids, in_use = lineage.ids(tx), _in_use(tx)
    is_new = core.db.lineage.is_new(store_ids)
    series = f"new-store-{store_ids[0]}" if is_new else "nightly"
    if core.config.backups and in_use:
        back_up(core, folder(core) / f"{series}-{core.calendar.today()}.zip")
        for old in sorted(folder(core).glob(f"{series}-*.zip"))[: -core.config.backups]:
            old.unlink()
    _expire(core, ".*.partial", days=1)
    if not is_new:
        _expire(core, "before-*.zip", days=SAFETY_COPY_DAYS)
        _expire(core, "new-store-*.zip", days=SAFETY_COPY_DAYS)


def _expire(core: Core, pattern: str, *, days: int) -> None:
    for path in folder(core).glob(pattern):
        if core.now().timestamp() - path.stat().st_mtime > days * 86_400:
            path.unlink()


def accept_store(core: Core) -> bool:
    """Go on with a new store. Returns whether it was new."""
    with lineage.quietly(), core.db.begin() as tx:
        store_ids = lineage.ids(tx)
    if not core.db.lineage.is_new(store_ids):
        return False
    core.db.lineage.accept(store_ids[0])
    return True


def holds_anything(core: Core) -> bool:
    with core.db.begin() as tx:
        return _in_use(tx)


def _in_use(tx: Tx) -> bool:
    return bool(tx.value("SELECT EXISTS (TABLE projects) OR EXISTS (TABLE memories) OR EXISTS (TABLE candidates)"))
