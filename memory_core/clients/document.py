"""One of the user's files, held in memory while it is edited."""

import os
import stat
from pathlib import Path
from typing import Any, Literal, TypeVar

from memory_core.base.errors import MemcoreError
from memory_core.clients import json_text, toml_text
from memory_core.clients.json_text import Keys
from memory_core.store.archive import replacing

Syntax = Literal["json", "jsonc", "toml", "text"]
T = TypeVar("T")

_BOM = "\ufeff"


def read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def write(path: Path, content: bytes | None, mode: int = 0o600) -> None:
    """Replace or delete the file that `path` leads to. `mode` is for a new file."""
    target = Path(os.path.realpath(path))
    if content is None:
        target.unlink(missing_ok=True)
        return
    with replacing(target) as file:
        file.write(content)
        os.chmod(file.name, stat.S_IMODE(target.stat().st_mode) if target.exists() else mode)


class Document:
    def __init__(self, path: Path, syntax: Syntax) -> None:
        self.path, self.syntax = path, syntax
        self.found = read(path)
        try:
            text = (self.found or b"").decode()
        except UnicodeDecodeError as error:
            raise MemcoreError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
        self._bom = _BOM if text.startswith(_BOM) else ""
        self._newline = "\r\n" if 0 < text.count("\r\n") == text.count("\n") else "\n"
        self._editor = toml_text if syntax == "toml" else json_text
        self.text = text.removeprefix(_BOM).replace(self._newline, "\n")
        self.made: list[list[str]] = []
        """The containers that edits had to create."""
        self._data = self._parse()

    @property
    def content(self) -> bytes:
        return (self._bom + self.text.replace("\n", self._newline)).encode()

    def get(self, keys: Keys, kind: type[T]) -> T | None:
        """The value at `keys`, if there is one. One of another type is refused."""
        value = self._data
        for depth, key in enumerate(keys):
            self._expect(keys[:depth], value, dict if isinstance(key, str) else list)
            if key not in (value if isinstance(key, str) else range(len(value))):
                return None
            value = value[key]
        return self._expect(keys, value, kind)

    def put(self, keys: Keys, value: object) -> None:
        if self.get(keys, object) == value:
            return
        parents = [keys[:depth] for depth in range(1, len(keys))]
        self.made += [list(map(str, parent)) for parent in parents if self.get(parent, object) is None]
        self._set_text(self._editor.put(self.text, keys, value))

    def append(self, keys: Keys, value: object) -> None:
        self.put([*keys, len(self.get(keys, list) or [])], value)

    def remove(self, keys: Keys) -> None:
        if self.get(keys, object) is not None:
            self._set_text(self._editor.remove(self.text, keys))

    def _set_text(self, text: str) -> None:
        self.text = text
        try:
            self._data = self._parse()
        except MemcoreError as error:
            raise MemcoreError(f"Cannot edit {self.path} in its present layout. Change it by hand.") from error

    def _parse(self) -> Any:
        if self.syntax == "text":
            return {}
        loads = json_text.loads_with_comments if self.syntax == "jsonc" else self._editor.loads
        try:
            return self._expect([], loads(self.text), dict)
        except (ValueError, RecursionError) as error:
            raise MemcoreError(f"Cannot parse {self.path}: {error}. Correct the file and try again.") from error

    def _expect(self, keys: Keys, value: object, kind: type[T]) -> T:
        if isinstance(value, kind):
            return value
        place = ".".join(map(str, keys)) or "the top level"
        wanted = {"dict": "a table of names", "list": "a list"}.get(kind.__name__, "text")
        raise MemcoreError(f"In {self.path}, {place} should be {wanted}. Correct the file and try again.")
