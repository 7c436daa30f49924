"""Lists projects, and lets the user add, re-link and remove them."""

import os
from datetime import datetime

from msgspec import Struct

from memory_core.base.errors import MemcoreError, NotFound
from memory_core.base.text import statement
from memory_core.core import Core
from memory_core.projects import identity, reach
from memory_core.projects.identity import Project
from memory_core.projects.merging import merge
from memory_core.projects.repository import Repository
from memory_core.store import staleness
from memory_core.store.transaction import Tx


class Listed(Struct):
    id: int
    name: str
    remote: str | None
    folders: list[str]
    sessions: int
    notes: int
    last_at: datetime | None


def listed(tx: Tx, core: Core) -> list[Listed]:
    rows = tx.tuples(
        """SELECT p.id, name, remote, ARRAY(SELECT path FROM folders WHERE project_id = p.id AND machine = %(machine)s ORDER BY 1),
                  s.count, (SELECT count(*) FROM notes WHERE project_id = p.id AND closed_at IS NULL AND test IS NULL), s.last_at
           FROM projects p, LATERAL (SELECT count(last_at), max(last_at) AS last_at FROM sessions
                                     WHERE project_id = p.id AND parent IS NULL) s
           WHERE listed ORDER BY last_at DESC NULLS LAST, name""",
        machine=core.machine,
    )
    return [Listed(*row) for row in rows]


def names(core: Core) -> list[str]:
    with core.db.begin() as tx:
        return tx.values("SELECT name FROM projects WHERE listed ORDER BY lower(name)")


def name_of(core: Core, project_id: int) -> str:
    with core.db.begin() as tx:
        if name := tx.value("SELECT name FROM projects WHERE id = %(id)s", id=project_id):
            return str(name)
    raise NotFound(f"There is no project {project_id}.", for_callers="`memcore projects list` gives them.")


def add(core: Core, folder: str, name: str | None) -> tuple[Project, bool]:
    """Make a folder a project. Returns it, and whether it is one that had moved.

    It is the project called `name` or, with no name given, the only one of the folder's name whose own folder is gone.
    """
    if not os.path.isdir(folder):
        raise NotFound(f"{folder} is not a folder. Give the project's folder as it is now.")
    here, repository = reach.for_writing(core, "current", folder), identity.repository_at(folder)
    name = name and statement(name, "name", 200)
    with core.db.begin() as tx:
        tx.lock("history", "memories")
        others = [project for project in listed(tx, core) if project.id != here.id]
        moved = [p for p in others if (p.name == name if name else _looks_moved(p, repository))]
        if len(moved) == 1:
            return _relink(tx, core, moved[0], here, repository), True
        if name and name != here.name:
            if name in ("all", "current") or tx.value("SELECT true FROM projects WHERE name = %(name)s", name=name):
                raise MemcoreError(f"The name {name!r} is taken. Choose another.")
            tx.run("UPDATE projects SET name = %(name)s WHERE id = %(id)s", name=name, id=here.id)
            staleness.mark_all(tx)
        return Project(here.id, name or here.name, here.remote, here.root_commit), False


def _looks_moved(project: Listed, repository: Repository) -> bool:
    namesake = any(os.path.basename(path) == os.path.basename(repository.root) for path in project.folders)
    return namesake and project.remote is None and not any(map(os.path.isdir, project.folders))


def _was_renamed(tx: Tx, core: Core, old: Listed, new: Project) -> bool:
    same_root = tx.value(
        "SELECT root_commit = %(root)s FROM projects WHERE id = %(id)s", root=new.root_commit, id=old.id
    )
    return bool(same_root) and not identity.remote_is_in_use(tx, core.machine, old.id, old.remote or "")


def _relink(tx: Tx, core: Core, old: Listed, new: Project, repository: Repository) -> Project:
    """What was recorded at the new place joins the old project."""
    if old.remote and new.remote and not _was_renamed(tx, core, old, new):
        raise MemcoreError(f"{old.name} is {old.remote}, but this folder is {new.remote}. Choose another name.")
    merge(tx, new.id, into=old.id, now=core.now())
    project = Project(old.id, old.name, old.remote or new.remote, new.root_commit)
    identity.link(tx, core.machine, repository, project)
    staleness.mark_all(tx)
    return project


def remove(core: Core, name: str, folder: str | None) -> Project:
    """Take a project off the list. Its history stays: erasing is `forget`'s job."""
    with core.db.begin() as tx:
        if not (project := identity.named(tx, core, name, folder)):
            raise NotFound(
                f"{name[:80]!r} is no known project.", for_callers="`memcore projects list` gives the names."
            )
        tx.run("UPDATE projects SET listed = false WHERE id = %(id)s", id=project.id)
        return project
