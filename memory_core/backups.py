"""Backs the store up and restores it."""

import secrets
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from memory_core.core import Core
from memory_core.errors import MemcoreError
from memory_core.forgetting import erasure
from memory_core.store import archive, schema, tombstones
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
        archive.write(tx, path, schema.REVISIONS[-1], core.machine)
    return path


def rotate(core: Core) -> None:
    """Write tonight's backup in place of any earlier one of today, and drop the automatic ones that are old."""
    if core.config.backups and holds_anything(core):
        back_up(core, folder(core) / f"nightly-{core.calendar.today()}.zip")
        for old in sorted(folder(core).glob("nightly-*.zip"))[: -core.config.backups]:
            old.unlink()
    for leftover in [*folder(core).glob("before-*.zip"), *folder(core).glob(".*.partial")]:
        if (
            core.now().timestamp() - leftover.stat().st_mtime
            > (SAFETY_COPY_DAYS if leftover.suffix == ".zip" else 1) * 86_400
        ):
            leftover.unlink()


def restore(core: Core, path: Path) -> Path | None:
    """Replace the store with a backup, all or nothing. Returns where what it held was saved."""
    try:
        with zipfile.ZipFile(path) as backup:
            manifest = archive.manifest(backup)
            schema.require_known(manifest["revision"], "That backup")
            with replacing_store(core, manifest["revision"], manifest["ids"], manifest["machine"]) as (tx, saved):
                archive.load(tx, backup)
    except OSError as error:
        raise MemcoreError(f"Cannot read {path}: {error.strerror}. `memcore db backups` lists backups.") from error
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, ValueError) as error:
        raise MemcoreError(f"{path} is damaged or is no Memory Core backup. The store was not changed.") from error
    return saved


def restored_text(path: Path, saved: Path | None) -> str:
    return f"Restored {path}." + (f" What the store held before is in {saved}" if saved else "")


def holds_anything(core: Core) -> bool:
    with core.db.begin() as tx:
        return _in_use(tx)


def _in_use(tx: Tx) -> bool:
    return bool(tx.value("SELECT EXISTS (TABLE projects) OR EXISTS (TABLE memories) OR EXISTS (TABLE candidates)"))


@contextmanager
def replacing_store(
    core: Core, revision: str, last_ids: dict[str, int], machine: str | None
) -> Iterator[tuple[Tx, Path | None]]:
    """Empty tables of the given revision for the caller to fill; they are then migrated to this release's."""
    with core.lock("ingest"), core.db.begin() as tx:
        tx.lock("schema", "history", "memories", "vectors")
        saved = folder(core) / f"before-restore-{core.now():%Y%m%d-%H%M%S-%f}.zip" if _in_use(tx) else None
        if saved:
            archive.write(tx, saved, schema.REVISIONS[-1], core.machine)
        given_out = archive.sequences(tx)
        forgotten = {*tx.values("SELECT key FROM forgotten"), *tombstones.journal(core.settings.home)}
        archive.drop_tables(tx)
        schema.upgrade(tx, revision)
        yield tx, saved
        archive.advance_sequences(tx, last_ids)
        schema.upgrade(tx, schema.REVISIONS[-1])
        archive.advance_sequences(tx, given_out, archive.sequences(tx))
        erasure.erase(tx, erasure.resurfaced(tx, forgotten), forgotten)
        _adopt_folders(tx, machine, core.machine)
        tx.set_fact("vector epoch", secrets.token_hex(8))
        tx.driver.execute(b"ANALYZE " + ", ".join(archive.tables(tx)).encode())

    core.changes.announce()


def _adopt_folders(tx: Tx, old: str | None, new: str) -> None:
    """A store that moves to a new home still knows the projects that have no remote."""
    tx.run(
        """INSERT INTO folders SELECT %(new)s, path, project_id FROM folders WHERE machine = %(old)s
           ON CONFLICT DO NOTHING""",
        old=old,
        new=new,
    )
