"""Reads what users already have: instruction files, Claude Code's notes and Codex's memories. It changes none."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from memory_core.memories.native import codex as native_codex
from memory_core.memories.native.codex import NativeMemory, codex_memories
from memory_core.memories.native.files import Finding, FindingKind, Origin, dated, read
from memory_core.memories.native.statements import Statement, field, front_matter, is_directive, prose, statements
from memory_core.projects.repository import locate, within

__all__ = ["NativeMemory", "codex_memories", "findings", "is_native", "names_its_projects"]

_MARKDOWN = (".md", ".markdown", ".mdc")
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENTS.md", "AGENTS.override.md")
_HOME_MARKS = ("projects/*/memory", "projects/*/*.jsonl", "memories*.sqlite", "memories*/rollout_summaries")
_DESCRIBING = re.compile(
    r"\b(?:overview|about|architecture|structure|layout|stack|background|facts|glossary|components|key files"
    r"|архитектура|структура|обзор)\b|架构|结构|概述|技术栈",
    re.IGNORECASE,
)
_WHOLE_NOTE = 1_500


def is_native(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (*_MARKDOWN, ".sqlite")


def names_its_projects(path: Path, homes: Collection[Path]) -> bool:
    return _is_home(path, homes) or _is_codex(path)


def findings(path: Path, homes: Collection[Path], problems: list[str]) -> list[Finding]:
    """All that a file or folder says. `homes` are the clients' homes, whose instruction files are the user's own."""
    if _is_home(path, homes):
        notes = [item for folder in sorted(path.glob("projects/*/memory")) for item in _notes(folder, problems)]
        remembered = native_codex.findings(native_codex.stores(path), problems)
        return [*_instruction_files(path, homes, problems), *notes, *remembered]
    if _is_codex(path):
        return native_codex.findings([path], problems)
    if path.is_dir():
        return list(_notes(path, problems) if _is_notes(path) else _instruction_files(path, homes, problems))
    if folder := next((folder for folder in path.parents[:2] if _is_notes(folder)), None):
        return list(_note(path, folder, problems))
    return list(_instructions(path, homes, problems))


def _is_home(folder: Path, homes: Collection[Path]) -> bool:
    if Path(os.path.realpath(folder)) in (*homes, Path.home().resolve() / ".claude", Path.home().resolve() / ".codex"):
        return True
    return not (folder / ".git").exists() and any(any(folder.glob(mark)) for mark in _HOME_MARKS)


def _is_codex(path: Path) -> bool:
    if path.is_dir():
        return native_codex.is_folder(path)
    ours = path.name in ("MEMORY.md", "memory_summary.md", "raw_memories.md") and native_codex.is_folder(path.parent)
    return ours or path.suffix == ".sqlite" or path.parent.name == "rollout_summaries"


def _is_notes(folder: Path) -> bool:
    return folder.name == "memory" and ((folder / "MEMORY.md").exists() or folder.parent.parent.name == "projects")


def _instruction_files(folder: Path, homes: Collection[Path], problems: list[str]) -> Iterator[Finding]:
    replaced = "AGENTS.md" if (folder / "AGENTS.override.md").is_file() else None
    for name in _INSTRUCTIONS:
        if name != replaced and (folder / name).is_file():
            yield from _instructions(folder / name, homes, problems)


def _instructions(path: Path, homes: Collection[Path], problems: list[str]) -> Iterator[Finding]:
    folder = _governed(path, homes)
    below = within(str(folder), locate(str(folder)).checkout) if folder and path.name in _INSTRUCTIONS else None
    for item in statements(read(path, problems)):
        describes = any(map(_DESCRIBING.search, item.above)) and not is_directive(item.text)
        kind: FindingKind = "fact" if folder and describes else "preference"
        placed = Statement(item.body, (f"{below}/", *item.above)) if below else item
        yield Finding(placed, kind, path, dated(path), Origin(str(folder) if folder else None))


def _governed(path: Path, homes: Collection[Path]) -> Path | None:
    """The folder that a file's rules are for; None if they are for every project."""
    if _is_home(path.parent, homes) or (path.parent.name == "rules" and _is_home(path.parent.parent, homes)):
        return None
    folder = (path.parent.parent if path.parent.name == ".claude" else path.parent).resolve()
    is_project = path.name in _INSTRUCTIONS or locate(str(folder)).is_git
    return folder if is_project and folder != Path.home().resolve() else None


def _notes(folder: Path, problems: list[str]) -> Iterator[Finding]:
    for path in filter(Path.is_file, sorted(folder.rglob("*.md"))):
        yield from _note(path, folder, problems)


def _note(path: Path, folder: Path, problems: list[str]) -> Iterator[Finding]:
    """A note with a type holds one thought, with its reasons. Older notes, and MEMORY.md, are lists."""
    header, body = front_matter(read(path, problems))
    note_type, session = field(header, "type"), field(header, "originSessionId")
    origin = Origin(None, "claude", (session,) if session else (), folder.parent.name)
    whole = note_type and (prose(body) or field(header, "description"))
    for item in [Statement(whole)] if whole and len(whole) <= _WHOLE_NOTE else statements(body):
        personal = note_type in ("user", "feedback") or (not note_type and "preference" in " ".join(item.above).lower())
        kind: FindingKind = "preference" if personal or (not note_type and is_directive(item.text)) else "fact"
        yield Finding(item, kind, path, dated(path, field(header, "modified")), origin)
