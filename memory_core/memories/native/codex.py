"""Codex's native memories: a summary and a raw memory for each thread, and the files that consolidate them."""

import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from ingest.masking import redact
from ingest.sources.codex import SOURCE
from memory_core.memories.native.files import Finding, FindingKind, Origin, dated, read, rows
from memory_core.memories.native.statements import Statement, field, statements

FOLDERS = ("memories", "memories_v2")
_SECTIONS: dict[str, FindingKind] = {
    "user preferences": "preference",
    "preference signals": "preference",
    "reusable knowledge": "fact",
    "failures and how to do differently": "failed_attempt",
}
_BOOKKEEPING = re.compile(r"what.s in memory|keywords|rollout_summary_files|references|key steps", re.IGNORECASE)
_HEADER = re.compile(
    r"^(?:v\d+|(?:thread_id|updated_at|rollout_path|rollout_summary_file|cwd|git_branch|scope|applies_to|description"
    r"|task|task_group|task_outcome|keywords|Outcome|Rollout context):.*|---)$\n?",
    re.MULTILINE,
)
_TASK_MARKS = re.compile(r"(?:\s*\[(?:Task \d+|ad-hoc note)\])+$", re.MULTILINE)


class NativeMemory(Struct):
    """What Codex remembers of one thread, masked. Either text may be empty."""

    summary: str = ""
    memory: str = ""


class _Part(Struct):
    thread: str
    is_summary: bool
    text: str
    path: Path
    at: datetime
    cwd: str | None


def codex_memories(home: Path) -> dict[str, NativeMemory]:
    """By thread id. A file that cannot be read is passed over."""
    return {
        thread: NativeMemory(*(parts[side].text if side in parts else "" for side in (True, False)))
        for thread, parts in _by_thread(_parts(stores(home), [])).items()
    }


def stores(home: Path) -> list[Path]:
    """A home's memory folders and databases."""
    places = [home]
    if home.resolve() == SOURCE.homes(os.environ)[0].resolve():
        places.append(Path(os.environ.get("CODEX_SQLITE_HOME") or home))
    with suppress(OSError, ValueError, KeyError, TypeError):
        chosen = tomllib.loads((home / "config.toml").read_text(encoding="utf-8-sig"))["sqlite_home"]
        places.append(home / os.path.expanduser(chosen))
    databases = [path for place in dict.fromkeys(places) for path in sorted(place.glob("memories*.sqlite"))]
    return [home / name for name in FOLDERS if (home / name).is_dir()] + databases


def is_folder(path: Path) -> bool:
    marks = ("rollout_summaries", "memory_summary.md", "raw_memories.md")
    return any((path / mark).exists() for mark in marks) or (path.name in FOLDERS and (path / "MEMORY.md").exists())


def findings(paths: list[Path], problems: list[str]) -> list[Finding]:
    """From folders, databases or single files. A thread that MEMORY.md has consolidated is taken from there alone."""
    found = []
    for path in _files(paths):
        if path.name == "memory_summary.md":
            said = _unsorted(read(path, problems))
            found += [Finding(item, "preference", path, dated(path), Origin()) for item, _ in said]
        elif path.name == "MEMORY.md":
            found += _task_groups(path, read(path, problems))
    consolidated = {thread for finding in found for thread in finding.origin.sessions}
    for thread, parts in _by_thread(_parts(paths, problems)).items():
        if thread not in consolidated:
            found += _of_thread(thread, [parts[side] for side in sorted(parts)])
    return found


def _files(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        inside = [*sorted(path.glob("*.md")), *sorted(path.glob("rollout_summaries/*.md"))]
        yield from filter(Path.is_file, inside) if path.is_dir() else [path]


def _parts(paths: list[Path], problems: list[str]) -> Iterator[_Part]:
    for path in _files(paths):
        if path.suffix == ".sqlite":
            yield from _stored(path, problems)
        elif path.parent.name == "rollout_summaries":
            yield from _headed(path, path.stem, read(path, problems), is_summary=True)
        elif path.name == "raw_memories.md":
            _, *pieces = re.split(r"(?m)^## Thread `?([\w-]+)`?[ \t]*$", read(path, problems))
            for thread, text in zip(pieces[::2], pieces[1::2], strict=True):
                yield from _headed(path, thread, text, is_summary=False)


def _stored(database: Path, problems: list[str]) -> Iterator[_Part]:
    for row in rows(database, "stage1_outputs", problems):
        at = dated(database, row.get("source_updated_at"))
        for column in ("rollout_summary", "raw_memory"):
            if isinstance(row.get(column), str) and (text := redact(row[column]).strip()):
                yield _Part(str(row.get("thread_id")), column != "raw_memory", text, database, at, field(text, "cwd"))


def _headed(path: Path, thread: str, text: str, *, is_summary: bool) -> Iterator[_Part]:
    if body := re.sub(r"\A\s*(?:[a-z_]+:.*\n?)+", "", text).strip():
        at = dated(path, field(text, "updated_at"))
        yield _Part(field(text, "thread_id") or thread, is_summary, body, path, at, field(text, "cwd"))


def _by_thread(parts: Iterable[_Part]) -> dict[str, dict[bool, _Part]]:
    """Each thread's newest summary (under True) and raw memory. Only some copies name the folder."""
    threads: dict[str, dict[bool, _Part]] = {}
    for part in sorted(parts, key=lambda part: part.at.timestamp()):
        known = threads.setdefault(part.thread, {})
        part.cwd = part.cwd or next((other.cwd for other in known.values() if other.cwd), None)
        known[part.is_summary] = part
    return threads


def _of_thread(thread: str, parts: list[_Part]) -> list[Finding]:
    """The raw memory and the summary reword each other, so one with Codex's usual sections is enough."""
    origin = Origin(_folder(next((part.cwd for part in parts if part.cwd), None)), "codex", (thread,))
    for part in parts:
        if said := _sorted(part.text):
            return [Finding(item, kind, part.path, part.at, origin) for item, kind in said]
    return [Finding(item, kind, part.path, part.at, origin) for part in parts for item, kind in _unsorted(part.text)]


def _task_groups(path: Path, text: str) -> Iterator[Finding]:
    for group in re.split(r"(?m)^(?=# Task Group)", text):
        cwd = re.search(r"(?m)^applies_to:.*?cwd=`?(.+?)(?:[;,`]| and cwd=|$)", group)
        threads = tuple(dict.fromkeys(re.findall(r"thread_id=([\w-]+)", group)))
        origin = Origin(_folder(cwd and cwd[1]), "codex", threads) if cwd or threads else Origin()
        updated = max(re.findall(r"updated_at=([\w:.+-]+)", group), default=None)
        for item, kind in _sorted(group) or _unsorted(group):
            yield Finding(item, kind, path, dated(path, updated), origin)


def _folder(cwd: str | None) -> str | None:
    """Models also write "unknown", or a description, where a path belongs."""
    path = (cwd or "").strip("` ").removeprefix("\\\\?\\")
    return path if re.match(r"[/\\]|[A-Za-z]:[/\\]", path) else None


def _statements(text: str) -> list[Statement]:
    # In Markdown, a label right under a bullet would continue that bullet.
    spaced = re.sub(r"(?m)^[A-Z][\w ]+:[ \t]*$", r"\n\g<0>", _HEADER.sub("\n", text))
    return [s for s in statements(_TASK_MARKS.sub("", spaced)) if not any(map(_BOOKKEEPING.fullmatch, s.above))]


def _sorted(text: str) -> list[tuple[Statement, FindingKind]]:
    """What stands in the sections that are meant to last."""
    return [
        (Statement(item.body, item.above[depth + 1 :]), _SECTIONS[label.lower()])
        for item in _statements(text)
        for depth, label in enumerate(item.above)
        if label.lower() in _SECTIONS
    ]


def _unsorted(text: str) -> list[tuple[Statement, FindingKind]]:
    return [(item, "fact") for item in _statements(text)]
