"""Where Gemini CLI keeps its chats, and what it keeps beside them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Annotated

import msgspec

from ingest.sources.files import walk

_PATH = re.compile(r'(?<![\w./])(?:/|[A-Za-z]:\\)[^"\n]{1,300}')
_PATH_END = re.compile(r"[/\\\s'`:,]|$")
_SEARCHED_BYTES = 4 << 20


class Typed(msgspec.Struct, rename="camel"):
    """An entry of the input history, which only the terminal interface writes."""

    session_id: str
    message: str
    timestamp: Annotated[datetime, msgspec.Meta(tz=True)]


def find(home: Path, unreadable: list[OSError]) -> Iterator[tuple[str, str]]:
    projects = home / "tmp"
    with suppress(FileNotFoundError, NotADirectoryError):
        for project in os.listdir(projects):
            for path in walk(projects / project / "chats", (".jsonl", ".json"), unreadable):
                yield path, path[len(str(projects)) + 1 :]


def project_folder(chat: Path) -> Path | None:
    """The client's folder for the project. None for a chat that was copied out of it."""
    return next((folder.parent for folder in chat.parents[:2] if folder.name == "chats"), None)


def parent_session(chat: Path) -> str | None:
    """A subagent's chat is in a folder that bears its parent's id."""
    return chat.parent.name if chat.parent.parent.name == "chats" else None


def parents(chat: Path) -> list[Path]:
    session = parent_session(chat)
    return sorted(chat.parent.parent.glob(f"session-*-{session[:8]}.jsonl")) if session else []


def input_history(folder: Path) -> list[Typed]:
    return _entries(_content(folder / "logs.json"))


@lru_cache(16)
def _entries(history: bytes) -> list[Typed]:
    """One by one, since the client may be rewriting the file."""
    entries = []
    for entry in re.findall(rb'\{(?:[^"{}]++|"(?:[^"\\]++|\\.)*+")*+\}', history):
        with suppress(ValueError):
            entries.append(msgspec.json.decode(entry, type=Typed))
    return entries


def project_root(chat: Path, home: Path, digest: str) -> str:
    """Older versions keep only a hash of the path, so it is looked for among the paths that the client has written."""
    folder = project_folder(chat)
    if folder and (marked := _content(folder / ".project_root").decode(errors="replace").strip()):
        return marked
    for file in (home / "projects.json", home / "trustedFolders.json", chat):
        text = _content(file, _SEARCHED_BYTES).decode(errors="replace").replace("\\\\", "\\")
        for path in dict.fromkeys(_PATH.findall(text)):
            for end in _PATH_END.finditer(path):
                if sha256(path[: end.start()].encode()).hexdigest() == digest:
                    return str(path[: end.start()])
    return ""


def _content(path: Path, limit: int = -1) -> bytes:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return file.read(limit)
    return b""
