"""Finds the folder that a chat was in. A transcript names it only by a slug, and older rows not at all."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ingest.sources import sqlite
from ingest.sources.cursor.speech import objects
from ingest.sources.cursor.tools import as_object
from ingest.sources.reader import UnknownFormat

_NAMED = re.compile(rb'"(?:path|working_directory|target_directory)": ?"((?:/|[A-Za-z]:)[^"]*)"')


def of_uri(uri: object) -> str:
    """The path in a URI, or in the editor's object for one."""
    if isinstance(uri, dict):
        path = str(uri.get("fsPath") or uri.get("path") or "")
    else:
        path = unquote(urlsplit(uri).path) if isinstance(uri, str) else ""
    return re.sub(r"^/(?=[A-Za-z]:)", "", path)


def of_transcript(project: Path, data: bytes) -> str:
    """The folder that Cursor was told to trust, or else one with this slug that a call names or that exists."""
    with suppress(OSError):
        trusted = as_object((project / ".workspace-trusted").read_text(encoding="utf-8", errors="replace"))
        if isinstance(folder := trusted.get("workspacePath"), str):
            return folder
    slug = _slug(project.name)
    for named in _NAMED.finditer(data):
        path = named[1].decode(errors="replace").replace("\\\\", "\\")
        for end in re.finditer(r"[/\\]|$", path):
            if _slug(path[: end.start()]) == slug:
                return path[: end.start()]
    root, rest = (f"{slug[:1]}:\\", slug[2:]) if os.name == "nt" else ("/", slug)
    return next(_existing(root, rest), "")


def _slug(path: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", path.lower()).strip("-")


def _existing(folder: str, slug: str) -> Iterator[str]:
    with suppress(OSError):
        for name in sorted(os.listdir(folder)):
            path, part = os.path.join(folder, name), _slug(name)
            if part == slug and os.path.isdir(path):
                yield path
            elif slug.startswith(f"{part}-"):
                yield from _existing(path, slug[len(part) + 1 :])


def of_workspaces(home: Path) -> dict[str, str]:
    """The folder of each chat that a workspace's own database lists."""
    found: dict[str, str] = {}
    for described in home.glob("workspaceStorage/*/workspace.json"):
        with (
            suppress(OSError, ValueError, UnknownFormat),
            sqlite.snapshot(described.with_name("state.vscdb")) as database,
        ):
            folder = of_uri(as_object(described.read_text(encoding="utf-8")).get("folder"))
            query = "SELECT CAST(value AS TEXT) FROM ItemTable WHERE key = 'composer.composerData'"
            for (value,) in database.execute(query):
                found |= {str(chat.get("composerId")): folder for chat in objects(as_object(value).get("allComposers"))}
    return found
