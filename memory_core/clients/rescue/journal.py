"""The backup of one write, with a manifest that says how far the write got."""

import hashlib
import os
import shutil
import sys
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec
import zstandard
from msgspec import Struct

from memory_core.base.errors import NotFound
from memory_core.clients.rescue.databases import RowChange
from memory_core.store.archive import replacing

ID_FORMAT = "%Y%m%d-%H%M%S-%f"


class FileEntry(Struct):
    path: str
    source: str
    before: str | None = None
    """Its digest, which also names its copy in the backup. None if we created it."""
    after: str | None = None
    size_before: int = 0
    size_after: int = 0
    """Both uncompressed."""


class Entry(Struct):
    thread: str
    home: str
    action: str
    provider_before: str | None
    segments: list[str]
    files: list[FileEntry]
    rows: list[RowChange]
    size: int


class Backup(Struct):
    id: str
    command: str
    at: datetime
    state: Literal["applying", "applied", "undoing", "undone"]
    entries: list[Entry] = []

    @property
    def homes(self) -> str:
        return ", ".join(dict.fromkeys(entry.home for entry in self.entries))


class Journal:
    def __init__(self, home: Path) -> None:
        self.root = home / "codex-backups"

    def folder(self, backup: Backup) -> Path:
        return self.root / backup.id

    def save(self, backup: Backup) -> None:
        unfinished = self.folder(backup) / "unfinished"
        with replacing(self.folder(backup) / "manifest.json") as file:
            file.write(msgspec.json.encode(backup))
            unfinished.touch()  # Before the manifest changes, since recovery reads only the marked ones.
        if backup.state in ("applied", "undone"):
            unfinished.unlink()
        sync_folders([self.folder(backup), self.root])

    def _having(self, file_name: str) -> list[Backup]:
        """The backups whose folder holds this file, the latest first."""
        manifests = [path.with_name("manifest.json") for path in sorted(self.root.glob(f"*/{file_name}"), reverse=True)]
        return [msgspec.json.decode(path.read_bytes(), type=Backup) for path in manifests if path.exists()]

    def all(self) -> list[Backup]:
        return self._having("manifest.json")

    def unfinished(self) -> list[Backup]:
        return [backup for backup in self._having("unfinished") if backup.state in ("applying", "undoing")]

    def expire(self, before: datetime) -> None:
        """A backup holds conversations unmasked, even forgotten ones. One that recovery still needs stays."""
        for folder in self.root.glob("[0-9]*/"):
            if folder.name < before.strftime(ID_FORMAT) and not (folder / "unfinished").exists():
                (folder / "manifest.json").unlink(missing_ok=True)  # Half a backup must not be offered.
                shutil.rmtree(folder)

    def find(self, name: str | None) -> Backup:
        """The one named or, with no name, the latest that is not undone."""
        for backup in self.all():
            if backup.id == name or (name is None and backup.state != "undone"):
                return backup
        wanted = f"backup {name[:60]!r}" if name else "change to roll back"
        raise NotFound(f"There is no {wanted}.", for_callers="`memcore codex backups` lists them.")


def digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def staged(target: Path) -> Path:
    """Beside the target, under a name that Codex does not read."""
    return target.with_name(f".{target.name}.memcore-partial")


def write_like(path: Path, pieces: Iterable[bytes], model: Path, *, compress: bool = False) -> None:
    """A new file, on disk, with the model's owner, mode and times: a changed time would reorder Codex's list."""
    status = model.stat()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        if compress:
            with zstandard.ZstdCompressor().stream_writer(file, closefd=False) as packer:
                for piece in pieces:
                    packer.write(piece)
        else:
            file.writelines(pieces)
        file.flush()
        if sys.platform != "win32" and os.geteuid() == 0:
            os.chown(path, status.st_uid, status.st_gid)
        os.chmod(path, status.st_mode & 0o777)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        os.fsync(file.fileno())


def copy(source: Path, target: Path) -> None:
    with source.open("rb") as file:
        write_like(target, iter(lambda: file.read(1 << 20), b""), source)


def sync_folders(folders: Iterable[Path]) -> None:
    if os.name != "posix":
        return
    for folder in set(folders):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
