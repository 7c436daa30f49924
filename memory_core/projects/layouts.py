"""What the path of a task's worktree says about its repository, by where people and launchers put worktrees."""

import re

from msgspec import Struct

_IN_CODEX = re.compile(r"(?P<shelf>.*/\.codex/worktrees)/[^/]+/(?P<name>[^/]+)")
_BESIDE = re.compile(
    r"(?P<origin>.*?/(?P<name>[^/.][^/]*?))(?P<mark>/\.worktrees|/\.conductor|\.worktrees|__worktrees|[-_]worktrees)/[^/]"
)
_ON_A_SHELF = re.compile(r"(?P<shelf>(?P<above>.*?)/(?P<kind>\.?work(?:trees|spaces))/(?P<name>[^/]+))/(?P<task>[^/]+)")
_LAUNCHER = re.compile(r".*/(?:\.[^/]+|conductor)")
HOME_OR_ROOT = re.compile(r"(?:[A-Za-z]:)?(?:[\\/](?:root|(?:home|Users)(?:[\\/][^\\/]+)?)?)?")


class Layout(Struct, frozen=True):
    name: str
    """The repository's."""
    shelf: str
    """The same for the worktrees of one repository."""
    origin: str | None = None
    """The main checkout, if the path tells."""
    task: str | None = None
    certain: bool = True
    """False where unrelated repositories are also kept that way, as in `workspaces/CLIENT/REPO`."""


def layout_of(folder: str) -> Layout | None:
    path = folder.replace("\\", "/")
    if found := _IN_CODEX.match(path):
        return Layout(found["name"], f"{found['shelf']}/*/{found['name']}")
    if (found := _BESIDE.match(path)) and not HOME_OR_ROOT.fullmatch(found["origin"]):
        certain = found["mark"] not in ("-worktrees", "_worktrees")
        return Layout(found["name"], found["origin"] + found["mark"], origin=found["origin"], certain=certain)
    if found := _ON_A_SHELF.match(path):
        certain = bool(_LAUNCHER.fullmatch(found["above"]))
        return Layout(found["name"], found["shelf"], task=found["task"], certain=certain)
    return None
