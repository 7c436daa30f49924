"""The files that calls changed. A project's file is stored by its path from the root of its own worktree."""

import os
import re
from functools import lru_cache

from ingest.activity import shell
from ingest.records import Rename
from memory_core.history.rows import CallRow
from memory_core.history.sessions import Places, SessionRow

_WORKTREES = re.compile(r".*/(?:\.(?:claude|codex)/worktrees|[^/]*[._-]worktrees)/")
_CLIENT_FILES = re.compile(r"/\.(?:claude|codex|cursor|gemini)/(?:plans|projects|todos|tasks|teams|tmp)/")
_OUTSIDE = re.compile(r"[/\\]|[A-Za-z]:|\.\./")
_TEMPORARY = re.compile(r"(?:/private)?/(?:tmp|var/tmp|var/folders)/|.*/AppData/Local/Temp/")
_MAX_PATH = 2_000
"""An index entry holds no more bytes."""


class Worktrees:
    """Tells where in a session's project a path lies, whichever worktree it is in."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._root = lru_cache(maxsize=None)(self._find_root)

    def place(self, call: CallRow, session: SessionRow) -> None:
        """Shorten the call's paths, and drop plans and scratch files. Any other file outside the project keeps its whole path."""
        names = {path: self._file(path, session) for path in call.paths or ()}
        call.paths = list(dict.fromkeys(filter(None, names.values()))) or None
        pairs = [(names.get(rename.old), names.get(rename.new)) for rename in call.renames or ()]
        call.renames = [Rename(old, new) for old, new in pairs if old and new and old != new] or None

    def folder(self, folder: str, session: SessionRow) -> str:
        """A folder as seen from its worktree, so that a suite has one name in every session."""
        inside = self._inside(folder.replace("\\", "/").rstrip("/") + "/", session)
        return folder if inside is None else inside.rstrip("/")

    def _file(self, path: str, session: SessionRow) -> str | None:
        if len(path.encode(errors="replace")) > _MAX_PATH:
            return None
        if not _OUTSIDE.match(path):
            return path
        whole = shell.join(path, session.checkout).replace("\\", "/")
        inside = self._inside(whole, session)
        if _CLIENT_FILES.search(whole) and (inside is None or not self._places.repository(session.cwd, None).is_git):
            return None
        if inside is None:
            return None if _TEMPORARY.match(whole) else shell.join(path, session.checkout)
        return inside

    def _inside(self, path: str, session: SessionRow) -> str | None:
        root = self._root(path.rpartition("/")[0] + "/", session.cwd, session.checkout) if session.cwd else None
        return None if root is None else path[len(root) :]

    def _find_root(self, folder: str, cwd: str, checkout: str) -> str | None:
        """The start of `folder` that is a worktree of the session's project. Both end in a slash."""
        project = self._places.repository(cwd, None)
        own = [root.replace("\\", "/").rstrip("/") + "/" for root in (checkout, cwd) if root]
        root = next((root for root in own if folder.startswith(root)), None)
        if os.path.isabs(folder) and project.is_git:
            here = self._places.repository(folder, None)
            if here.is_git and here.root == project.root:
                below = os.path.realpath(folder).removeprefix(here.checkout) + "/"
                root = folder.removesuffix(below[1:]) if folder.endswith(below) else root
        if holder := _WORKTREES.match(folder):
            name = re.escape(os.path.basename(project.root))
            ours = root or cwd.startswith(holder[0]) or re.search(rf"/{name}(?:[._-]+worktrees)?/", folder)
            if ours and len(root or "") <= holder.end():
                return _gone_worktree(folder, holder[0], own[-1], project.root) or root
        if root is None and (beside := re.match(rf"{re.escape(project.root)}[._-][^/]+/", folder)):
            return None if os.path.exists(beside[0]) else beside[0]
        return root


def _gone_worktree(folder: str, holder: str, cwd: str, main: str) -> str | None:
    """A worktree's name may hold slashes, so it ends where a folder of the main checkout begins."""
    parts = folder[len(holder) :].split("/")[:-1]
    for size in range(1, len(parts)):
        if os.path.isdir(os.path.join(main, parts[size])):
            return holder + "/".join(parts[:size]) + "/"
    if folder.startswith(cwd) and len(cwd) > len(holder):
        return cwd
    return f"{holder}{parts[0]}/" if parts else None
