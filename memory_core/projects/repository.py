"""Finds the repository that a folder belongs to, from the files in `.git`: git itself need not be installed."""

import os
import re
from pathlib import Path

from msgspec import Struct

from ingest.masking import redact
from ingest.records import bounded

_CLIENT_WORKTREE = re.compile(r"[\\/]\.claude[\\/]worktrees[\\/].*")
_WORKTREE_PART = re.compile(r"/\.claude/worktrees/[^/]+")
_REMOTE = re.compile(r'^\s*\[remote "([^"]+)"\][^\[]*?^\s*url\s*=\s*(.+?)\s*$', re.MULTILINE)
_URL = re.compile(r"(?:[\w+]+://)?(?:[^/@]*@)?(?P<host>[^/:]+)(?::\d+(?=/))?[:/]+(?P<path>.+)")


class Repository(Struct):
    root: str
    """The main checkout; for a folder without git, or one that is gone, the folder itself."""
    checkout: str
    """The worktree that the folder is in."""
    remote: str | None = None
    is_git: bool = False


def locate(folder: str) -> Repository:
    if not os.path.isabs(folder):  # Written on another system.
        return Repository(bounded(_CLIENT_WORKTREE.sub("", folder)), folder)
    path = Path(os.path.realpath(folder))
    for checkout in (path, *path.parents):
        # A dotfiles repository in the home folder does not make every folder below it one project.
        if (checkout == path or checkout != Path.home()) and (common := _common_dir(checkout)):
            root = common.parent if common.name == ".git" else checkout if "modules" in common.parts else common
            return Repository(bounded(redact(str(root))), redact(str(checkout)), _remote(common, root), is_git=True)
    return Repository(bounded(redact(_CLIENT_WORKTREE.sub("", str(path)))), redact(str(path)))


def within(folder: str, root: str) -> str | None:
    """The way from `root` down to `folder`, if there is one. A client's worktree stands for its repository."""
    folder, root = (_WORKTREE_PART.sub("", path.replace("\\", "/")).rstrip("/") + "/" for path in (folder, root))
    return folder[len(root) : -1] if folder.startswith(root) else None


def normalise_remote(url: str) -> str:
    """One spelling for a remote, whether it is reached by SSH or HTTPS, and without credentials."""
    url = url.strip().strip('"').removeprefix("file://").rstrip("/").removesuffix(".git").rstrip("/")
    parts = None if os.path.isabs(url) else _URL.fullmatch(url)
    return bounded(redact(f"{parts['host']}/{parts['path']}".lower() if parts else url))


def remotes_of(repository: Repository) -> set[str]:
    common = _common_dir(Path(repository.checkout))
    return {normalise_remote(url) for _, url in _REMOTE.findall(_read(common / "config"))} if common else set()


def worktrees_of(repository: Repository) -> list[str]:
    common = _common_dir(Path(repository.checkout))
    links = common.glob("worktrees/*/gitdir") if common else ()
    return [os.path.dirname(os.path.normpath(link.parent / _read(link))) for link in links]


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""


def _common_dir(checkout: Path) -> Path | None:
    git = checkout / ".git"
    if os.path.isfile(git):
        git = checkout / _read(git).removeprefix("gitdir:").strip()
    if not os.path.isfile(git / "HEAD"):
        return None
    return Path(os.path.realpath(git / _read(git / "commondir")))


def _remote(common: Path, root: Path) -> str | None:
    remotes = dict(_REMOTE.findall(_read(common / "config")))
    url = remotes.get("origin") or next(iter(remotes.values()), None)
    return url and normalise_remote(os.path.normpath(root / url) if url.startswith(".") else url)
