"""Which stored files a path means, and the other names that they have had."""

import os
import posixpath
from datetime import UTC, datetime
from functools import cache, lru_cache

from msgspec import Struct

from memory_core.history import work
from memory_core.projects import identity
from memory_core.projects.git import git
from memory_core.store.transaction import Tx

_EVER = datetime.max.replace(tzinfo=UTC)
_MAX_FOLLOWED = 5
"""Git is asked for the renames of each file, so not for a whole folder's."""


class Name(Struct, frozen=True):
    """A file's path in a project, up to the time that it was renamed."""

    project: int | None
    path: str
    until: datetime = _EVER


def meant(tx: Tx, given: str, project: int | None, folder: str | None) -> list[Name]:
    """A file or folder from the caller's folder, else from the root, else every one whose path ends so."""
    path = posixpath.normpath(os.path.expanduser(given).replace("\\", "/"))
    wholes = [posixpath.normpath(posixpath.join((folder or "").replace("\\", "/"), path))]
    roots = tx.tuples(
        """SELECT project_id, checkout FROM sessions WHERE project_id = coalesce(%(project)s::int, project_id)
           UNION SELECT project_id, path FROM folders WHERE project_id = coalesce(%(project)s::int, project_id)""",
        project=project,
    )
    if folder and project:
        roots.append((project, identity.repository_at(folder).checkout))
        wholes.append(os.path.realpath(wholes[0]).replace("\\", "/"))
    roots = sorted(((owner, root.replace("\\", "/")) for owner, root in roots if root), key=lambda pair: -len(pair[1]))
    placed = [Name(owner, whole[len(root) + 1 :]) for owner, root in roots for whole in wholes if _under(whole, root)]
    stored = _stored(tx, project, posixpath.basename(wholes[0]) if all(name.path for name in placed) else "")
    for place in placed:
        if found := [name for name in stored if name.project == place.project and _under(name.path, place.path)]:
            return found
    found = [name for name in stored if _under(name.path, path)]
    # A file that only git has seen under this name may have a history under another.
    on_disk = placed[:1] if os.path.isfile(wholes[0]) else []
    found = found or on_disk or [name for name in stored if f"/{path}/" in f"/{name.path}/"]
    return found or (placed[:1] if os.path.isabs(path) or not project else [Name(project, path)])


def _under(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")


def _stored(tx: Tx, project: int | None, part: str) -> list[Name]:
    rows = tx.tuples(
        f"""SELECT DISTINCT s.project_id, s.checkout, path FROM calls r JOIN sessions s ON s.id = r.session_id, unnest(r.paths) path
            WHERE {work.CHANGED} AND (%(project)s::int IS NULL OR s.project_id = %(project)s) AND strpos(path, %(part)s) > 0
            ORDER BY path""",
        project=project,
        part=part,
    )
    return list(dict.fromkeys(Name(owner, work.relative(path, checkout)) for owner, checkout, path in rows))


def with_renames(tx: Tx, names: list[Name], checkouts: dict[int | None, str]) -> list[Name]:
    """These names, the earlier ones, and the later ones of a file that no longer has its name."""
    renames = tx.tuples(
        f"""SELECT s.project_id, pair ->> 'old', pair ->> 'new', r.at
            FROM calls r JOIN sessions s ON s.id = r.session_id, jsonb_array_elements(r.renames) pair
            WHERE {work.CHANGED} AND jsonb_typeof(r.renames) = 'array' AND s.project_id = ANY(%(projects)s::int[]) ORDER BY r.at""",
        projects=list({name.project for name in names}),
    )
    found = list(names)
    for project, old, new, _ in renames:
        for name in found[:]:
            if name.project == project and _under(name.path, old) and not _exists(name, checkouts):
                found.append(Name(project, new + name.path[len(old) :]))
        found = list(dict.fromkeys(found))
    head_of = cache(lambda checkout: git(checkout, "rev-parse", "HEAD"))
    for name in found[:] if len(names) <= _MAX_FOLLOWED else ():
        if (checkout := checkouts.get(name.project)) and (head := head_of(checkout)):
            found += [Name(name.project, old, at) for old, at in _git_renames(checkout, head.strip(), name.path)]
    for project, old, new, at in reversed(renames):
        for name in found[:]:
            if name.project == project and _under(name.path, new) and at <= name.until:
                found.append(Name(project, old + name.path[len(new) :], at))
        found = list(dict.fromkeys(found))
    return found


def _exists(name: Name, checkouts: dict[int | None, str]) -> bool:
    return name.project in checkouts and os.path.exists(os.path.join(checkouts[name.project], name.path))


@lru_cache(maxsize=256)
def _git_renames(checkout: str, head: str, path: str) -> list[tuple[str, datetime]]:
    options = ("--follow", "--diff-filter=R", "--name-status", "-z", "--format=%ct")
    fields = (git(checkout, "--literal-pathspecs", "log", *options, head, "--", path) or "").split("\0")
    return [(old, datetime.fromtimestamp(int(at), UTC)) for at, old in zip(fields[::4], fields[2::4], strict=False)]
