"""What the `exclude` setting keeps out."""

import os
import unicodedata
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from glob import escape

from memory_core.core import Core
from memory_core.projects.layouts import layout_of
from memory_core.projects.repository import locate, normalise_remote


@dataclass(frozen=True)
class Exclusions:
    """The user's globs. One that matches a folder, or just its name, keeps out all that is below it."""

    globs: list[str]

    def cover(self, *places: str | None) -> bool:
        if not self.globs:
            return False
        names = set()
        for place in filter(None, places):
            parts = comparable(place).split("/")
            names |= {"/".join(parts[:end]) + tail for end in range(1, len(parts) + 1) for tail in ("", "/")}
            names |= set(parts)
        return any(fnmatchcase(name, pattern) for pattern in self._patterns for name in names)

    def cover_repository_of(self, folder: str) -> bool:
        """Whether the path of a vanished worktree points to a repository that is kept out."""
        layout = layout_of(folder)
        if layout is None:
            return False
        if layout.origin:
            remote = locate(layout.origin).remote
            if self.cover(layout.origin, remote):
                return True
            if os.path.isdir(layout.origin):
                return False
        return any(pattern.rpartition("/")[2] == comparable(layout.name) for pattern in self._patterns)

    @cached_property
    def _patterns(self) -> set[str]:
        expanded = [os.path.expanduser(glob) for glob in self.globs]
        real = [os.path.realpath(glob) for glob in expanded if os.path.isabs(glob)]
        remotes = [normalise_remote(glob) for glob in self.globs if "://" in glob or "@" in glob]
        patterns = {comparable(glob).rstrip("/") for glob in expanded + real + remotes}
        return patterns | {"*/" + pattern for pattern in patterns if "/" in pattern and not pattern.startswith("/")}


def with_named_projects(core: Core) -> Exclusions:
    """The setting, with the folders and remotes of the projects that it matches only by their stored names.

    A vanished folder also goes with its project's remote, or with the folders that the project still has.
    """
    given = Exclusions(core.config.exclude)
    if not given.globs:
        return given
    with core.db.begin() as tx:
        rows = tx.tuples(
            """SELECT name, remote FROM projects WHERE remote IS NOT NULL UNION
               SELECT name, path FROM projects p JOIN folders ON project_id = p.id WHERE machine = %(machine)s""",
            machine=core.machine,
        )
        projects = tx.rows(
            """SELECT remote, array_agg(path) AS paths FROM projects p JOIN folders ON project_id = p.id
               WHERE machine = %(machine)s GROUP BY p.id""",
            machine=core.machine,
        )
    named = {name for name in {name for name, _ in rows} if given.cover(name)}
    places = {place for name, place in rows if name in named}
    for project in projects:
        there = [path for path in project.paths if os.path.isdir(path)]
        if given.cover(project.remote) or (there and all(map(given.cover, there))):
            places |= set(project.paths) - set(there)
    places = {place for place in places if not given.cover(place)}
    return Exclusions([*given.globs, *map(escape, sorted(places))])


def comparable(path: str) -> str:
    """The same whatever the case, the slashes, and whether accents are composed."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", path.replace("\\", "/")).casefold())
