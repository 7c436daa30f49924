"""Where Claude Code keeps its transcripts."""

import os
from collections.abc import Iterator
from pathlib import Path

from ingest.sources.files import walk


def find(home: Path, unreadable: list[OSError]) -> Iterator[tuple[str, str]]:
    projects = home / "projects"
    start = len(str(projects)) + 1
    for path in walk(projects, (".jsonl",), unreadable):
        if not path.endswith(os.sep + "journal.jsonl"):
            yield path, path[start:].split(os.sep, 1)[-1]


def parents(path: Path, main_session: str) -> list[Path]:
    """The transcript that a subagent's file belongs to."""
    if not path.stem.startswith("agent-"):
        return []
    session = next((folder.parent for folder in path.parents if folder.name == "subagents"), None)
    return [Path(f"{session}.jsonl") if session else path.parent / f"{Path(main_session).name}.jsonl"]
