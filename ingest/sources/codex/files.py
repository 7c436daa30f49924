"""Where Codex keeps its rollouts, and what one rollout needs to know of the other files."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from ingest.sources.codex import SOURCE
from ingest.sources.codex.lines import decode_line, message_of
from ingest.sources.fields import UUID
from ingest.sources.files import walk
from ingest.sources.jsonl.files import lines_of

NAMES_FILE = "session_index.jsonl"


def find(home: Path, unreadable: list[OSError]) -> Iterator[tuple[str, str]]:
    for folder in SOURCE.watched:
        for path in walk(home / folder, (".jsonl", ".jsonl.zst"), unreadable):
            if not (path.endswith(".zst") and os.path.exists(path[:-4])):
                yield path, rollout_id(path)
    if (home / NAMES_FILE).exists():
        yield str(home / NAMES_FILE), NAMES_FILE


def rollout_id(path: str) -> str:
    """The last UUID in the file's name: a thread's first segment is named by the thread, later ones by their own."""
    name = path[path.rfind(os.sep) + 1 :].removesuffix(".zst").removesuffix(".jsonl")
    return name[-36:] if UUID.fullmatch(name[-36:]) else name


def by_thread(home: Path) -> dict[str, list[Path]]:
    rollouts: dict[str, list[Path]] = {}
    for path, _ in find(home, []):
        if thread := UUID.search(os.path.basename(path)):
            rollouts.setdefault(thread[0], []).append(Path(path))
    return rollouts


def messages(home: Path, rollout: str) -> list[tuple[str, str]]:
    """The role and raw text of each message in the rollout with this id."""
    found = []
    if path := next((path for path, name in find(home, []) if name == rollout), None):
        for line in lines_of(path):
            with suppress(ValueError, RecursionError):
                if message := message_of(decode_line(line)):
                    found.append(message)
    return found


def imported_from(home: Path, thread: str) -> str | None:
    """The Claude Code session that a thread was imported from."""
    with suppress(OSError, ValueError):
        listed = msgspec.json.decode((home / "external_agent_session_imports.json").read_bytes())
        for entries in listed.values() if isinstance(listed, dict) else [listed]:
            for entry in entries if isinstance(entries, list) else [entries]:
                if isinstance(entry, dict) and entry.get("imported_thread_id") == thread:
                    return re.split(r"[\\/]", str(entry.get("source_path")))[-1].removesuffix(".jsonl")
    return None
