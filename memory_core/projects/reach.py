"""Which project a caller reads and writes. Every door asks here, with the `project` it was given and its folder."""

import os
from collections.abc import Sequence

from msgspec import Struct

from memory_core.base.errors import MemcoreError, NotFound
from memory_core.core import Core
from memory_core.projects import identity
from memory_core.projects.exclusions import Exclusions
from memory_core.projects.identity import Project
from memory_core.projects.repository import within
from memory_core.store.transaction import Tx

_UNUSED_ID = 0
_EXCLUDED = "That project is kept out by `exclude` in config.toml, so nothing is stored for it."


class Reach(Struct, frozen=True):
    """What a read may see beside user-wide memories: every project, one, or none."""

    project: Project | None = None
    everywhere: bool = False

    @property
    def project_id(self) -> int | None:
        """For a query's project filter, where None lets every project through."""
        if self.everywhere:
            return None
        return self.project.id if self.project else _UNUSED_ID

    def includes(self, project_id: int | None) -> bool:
        """Whether it takes in a memory or candidate of that project. None stands for a user-wide one."""
        return self.everywhere or project_id in (None, self.project_id)


EVERYWHERE = Reach(everywhere=True)


def given(name: str | None) -> str | None:
    """A blank `project` counts as left out."""
    return (name or "").strip() or None


def means_own(name: str | None) -> bool:
    return given(name) in (None, "current", ".")


def for_reading(tx: Tx, core: Core, name: str | None, folder: str | None) -> Reach:
    """The caller's own project, unless it names another or `all`. A caller outside any project reads everywhere."""
    name = given(name)
    if name == "all":
        return EVERYWHERE
    if means_own(name) and (folder is None or _is_home_or_root(folder)):
        if name and folder is None:
            raise NotFound("There is no current project here. Give a project's name or its folder, or `all`.")
        return EVERYWHERE
    return Reach(one_project(tx, core, name, folder))


def one_project(tx: Tx, core: Core, name: str | None, folder: str | None) -> Project | None:
    """For what only a single project has, such as a handoff. None for a folder that is excluded or has no record."""
    project, path = _meant(tx, core, name, folder)
    return None if path and _is_excluded(tx, core, project, path) else project


def for_writing(core: Core, name: str | None, folder: str | None) -> Project:
    """The project to store something in. A folder that is new to us becomes one."""
    with core.db.begin() as tx:
        project, path = _meant(tx, core, name, folder)
        if _is_excluded(tx, core, project, path):
            raise MemcoreError(_EXCLUDED)
        if path and _is_home_or_root(path):
            project = None
        elif path and os.path.isdir(path):
            repository = identity.repository_at(path)
            if not (project and identity.is_linked(tx, core.machine, repository, project)):
                tx.lock("history")
                project = identity.register(tx, core.machine, repository)
        if project is None:
            raise NotFound(
                "There is no project here, so nothing was stored.",
                for_callers="Pass `project`: its name or its folder.",
            )
        # What has notes is a whole project, even without git: its subfolders belong to it.
        tx.run(
            "UPDATE projects SET is_whole = true, listed = true WHERE id = %(id)s AND NOT (is_whole AND listed)",
            id=project.id,
        )
        return project


def for_memory(core: Core, name: str | None, folder: str | None) -> int | None:
    """The id of the project in which a new memory holds. Unless one is named it is user-wide, which is None."""
    return None if given(name) in (None, "all") else for_writing(core, name, folder).id


def refuse_excluded(tx: Tx, core: Core, project_id: int | None) -> None:
    """For a write that takes its project from a stored memory or candidate."""
    if project_id and core.config.exclude and _is_excluded(tx, core, identity.get(tx, project_id), None):
        raise MemcoreError(_EXCLUDED)


def is_project(core: Core, folder: str | None) -> bool:
    """Whether a folder is a repository or has a record, and so is more than where a client happened to start us."""
    if folder is None or _is_home_or_root(folder):
        return False
    repository = identity.repository_at(folder)
    if repository.is_git:
        return True
    with core.db.begin() as tx:
        return identity.find(tx, core.machine, repository) is not None


def among_roots(folder: str | None, roots: Sequence[str]) -> str | None:
    """The caller's folder, given its workspace's: the one it was started in if that lies there, else the first."""
    roots = [root for root in roots if not _is_home_or_root(root)]
    if folder and any(within(folder, root) is not None for root in roots):
        return folder
    return roots[0] if roots else folder


def _is_home_or_root(folder: str) -> bool:
    path = os.path.realpath(folder)
    return path in (os.path.dirname(path), os.path.realpath(os.path.expanduser("~")))


def _meant(tx: Tx, core: Core, name: str | None, folder: str | None) -> tuple[Project | None, str | None]:
    name = given(name) or "current"
    if name == "all":
        raise MemcoreError(
            "This is for one project.", for_callers="Name it, or leave `project` out for the current one."
        )
    return identity.look_up(tx, core, name, folder)


def _is_excluded(tx: Tx, core: Core, project: Project | None, path: str | None) -> bool:
    if not core.config.exclude:
        return False
    exclusions = Exclusions(core.config.exclude)
    if project and exclusions.cover(project.name, project.remote):
        return True
    if path:
        repository = identity.repository_at(path)
        return exclusions.cover(path, repository.root, repository.checkout, repository.remote)
    folders = identity.folders_of(tx, core.machine, project.id) if project else []
    folders = [folder for folder in folders if os.path.isdir(folder)] or folders
    return bool(folders) and all(map(exclusions.cover, folders))
