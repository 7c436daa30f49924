"""Names a project after its repository. A name that we could not have made up is the user's, and stays."""

import os
import re
from collections.abc import Sequence
from itertools import count

from memory_core.projects.layouts import layout_of
from memory_core.store.transaction import Tx


def _names(place: str) -> list[str]:
    """The name of a folder or remote, then with more and more of its parents."""
    parts = [part for part in re.split(r"[\\/]", place.removesuffix(".git").removesuffix("/.bare")) if part] or ["root"]
    return ["/".join(parts[-depth:]) for depth in range(1, len(parts) + 1)]


def short_name(place: str) -> str:
    return _names(place)[0]


def free_name(tx: Tx, place: str) -> str:
    """The place's name, with as many parents as it takes to tell it from other projects."""
    names = _names(place)
    alike = "SELECT name FROM projects WHERE name = ANY(%(names)s::text[]) OR starts_with(name, %(numbered)s)"
    taken = {"all", "current", *tx.values(alike, names=names, numbered=f"{names[0]} (")}
    numbered = (f"{names[0]} ({number})" for number in count(2))
    return next((name for name in names if name not in taken), None) or next(n for n in numbered if n not in taken)


def comes_from(name: str, place: str) -> bool:
    names = _names(place)
    return name in names or re.sub(r" \(\d+\)$", "", name) == names[0]


def is_users(name: str, remote: str | None, folders: Sequence[str]) -> bool:
    repositories = [layout.name for layout in map(layout_of, folders) if layout]
    return not any(comes_from(name, place) for place in filter(None, [remote, *folders, *repositories]))


def checkout_to_name_after(name: str, remote: str | None, folders: Sequence[str]) -> str | None:
    """Of the main checkouts on this disk: one named like the remote, else the one that gave the name, else any."""
    checkouts = [folder for folder in folders if os.path.isdir(folder) and not _is_task(folder)]
    like_remote = [folder for folder in checkouts if remote and short_name(folder).lower() == short_name(remote)]
    choice = like_remote or checkouts
    return next((folder for folder in choice if comes_from(name, folder)), choice[0] if choice else None)


def _is_task(folder: str) -> bool:
    layout = layout_of(folder)
    return bool(layout and layout.certain)
