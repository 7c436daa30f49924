"""Adds a rule to a project's instruction file, when the user asks, so that a team gets it through git."""

import re
from pathlib import Path
from typing import Literal

from msgspec import Struct

from memory_core.base.errors import MemcoreError
from memory_core.base.text import printable, read_text, wording
from memory_core.core import Core
from memory_core.memories import writes
from memory_core.projects import identity, reach
from memory_core.store.transaction import Tx

InstructionFile = Literal["AGENTS.md", "CLAUDE.md"]

_ITEM_START = re.compile(r"^[ \t]*(?:[-*+]|\d+[.)])[ \t]+|^[ \t]*$|^#.*$", re.MULTILINE)
_IMPORT_OF_AGENTS = re.compile(r"(?<!\S)@(?:\./)?AGENTS\.md\b")
# A code span stays as it is. Outside one, `@path` would import a file, and a tag or a comment could hide what follows.
_CODE_OR_MARKUP = re.compile(r"(`[^`]+`)|((?<!\S)@[^\s`]+)|((?<!\\)<)")
_BLOCK_START = re.compile(r"^(?=[#>]|```|~~~)")


class Written(Struct):
    path: str
    line: str
    added: bool
    """False if the file said so already."""

    @property
    def text(self) -> str:
        path = printable(self.path)
        return f"Added to {path}: {self.line}" if self.added else f"{path} already says this, so it was left alone."


def write_memory(core: Core, memory_id: int, file: InstructionFile, project: str | None, folder: str | None) -> Written:
    """Into the memory's own project. One that holds everywhere goes into `project`, or the caller's."""
    with core.db.begin() as tx:
        tx.lock("memories")
        memory = writes.open_memory(tx, memory_id)
        if memory.namespace == "reflective":
            raise MemcoreError(f"Memory {memory_id} is about you, so it is not written into a project's files.")
        named = reach.one_project(tx, core, project, folder) if reach.given(project) else None
        return write(tx, core, memory.content, file, named.id if named else memory.project_id, folder)


def write(tx: Tx, core: Core, rule: str, file: InstructionFile, project_id: int | None, folder: str | None) -> Written:
    """Only appends, so the file keeps its bytes, mode and links. The caller holds the memories lock."""
    path, plain = _top_of(tx, core, project_id, folder) / file, _as_plain_line(rule)
    try:
        _check_link(path)
        text = read_text(path) if path.exists() else ""
        if holder := _already_in(path, text, {wording(plain), wording(rule)}):
            return Written(str(holder), plain, added=False)
        with path.open("a+b") as opened:
            opened.seek(0)
            ending = "\r\n" if b"\r\n" in opened.read() else "\n"
            gap = ending if text and not text.endswith("\n") else ""
            opened.write(f"{gap}- {plain}{ending}".encode())
    except OSError as error:
        raise MemcoreError(f"Nothing was changed: {path}: {error.strerror}. Check it and its permissions.") from error
    return Written(str(path.resolve()), plain, added=True)


def _top_of(tx: Tx, core: Core, project_id: int | None, folder: str | None) -> Path:
    reach.refuse_excluded(tx, core, project_id)
    project = identity.get(tx, project_id) if project_id else reach.one_project(tx, core, None, folder)
    top = identity.checkout_of(tx, core, project, folder) if project else None
    if top is None or not reach.is_project(core, top):
        raise MemcoreError("Nothing was changed: there is no project folder to write in. Try again from inside it.")
    return Path(top)


def _check_link(path: Path) -> None:
    """A cloned repository chooses where its links lead, and a line must not end up in a script or a setting."""
    if (target := path.resolve()).suffix.lower() != ".md":
        raise MemcoreError(
            f"Nothing was changed: {path} links to {target}, which is not Markdown. Add the line by hand."
        )


def _already_in(path: Path, text: str, wordings: set[int]) -> Path | None:
    """The file that has the rule: this one, or the AGENTS.md that it imports."""
    texts, agents = {path: text}, path.with_name("AGENTS.md")
    if _IMPORT_OF_AGENTS.search(text) and agents.is_file():
        texts[agents] = read_text(agents)
    for holder, held in texts.items():
        items = _ITEM_START.split(held)
        if wordings & {wording(part) for item in items for part in (item, *item.splitlines())}:
            return holder
    return None


def _as_plain_line(rule: str) -> str:
    def defuse(found: re.Match[str]) -> str:
        code, mention, _ = found.groups()
        return code or (f"`{mention}`" if mention else "\\<")

    return _BLOCK_START.sub(r"\\", _CODE_OR_MARKUP.sub(defuse, " ".join(printable(rule).split())))
