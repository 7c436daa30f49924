"""What setup can add, and the record of what it did add, from which uninstall works."""

from pathlib import Path

import msgspec
from msgspec import Struct

from memory_core.base.errors import MemcoreError
from memory_core.clients import document
from memory_core.clients.actions import Action
from memory_core.clients.edits import Target


class Part(Struct):
    """One client, or one job such as autostart."""

    name: str
    label: str
    targets: list[Target]
    action: Action | None = None


class FileRecord(Struct):
    part: str
    target: Target
    """Holds only the edits that uninstall should remove."""
    created: bool = False
    folders: list[str] = []
    containers: list[list[str]] = []
    original: str | None = None
    """The backup to put back, as long as the file's digest is still `written`."""
    written: str = ""


class ActionRecord(Struct):
    action: Action
    finished: bool = False


class Ledger(Struct):
    labels: dict[str, str] = {}
    files: dict[str, FileRecord] = {}
    actions: dict[str, ActionRecord] = {}


def load(home: Path) -> Ledger:
    path = home / "setup.json"
    try:
        return msgspec.json.decode(document.read(path) or b"{}", type=Ledger)
    except msgspec.DecodeError as error:
        raise MemcoreError(f"Cannot read {path}: {error}. Delete it; `memcore setup` then writes it again.") from error


def save(home: Path, ledger: Ledger) -> None:
    write_private(home / "setup.json", ledger)


def write_private(path: Path, value: object) -> None:
    """Write JSON that only this user can read, unless the file holds it already."""
    content = msgspec.json.format(msgspec.json.encode(value)) + b"\n"
    if content != document.read(path):
        document.write(path, content)
    path.chmod(0o600)
