"""Which project a folder belongs to. A project is known by its remote, else by its folder on each machine."""

import os
import re

from msgspec import Struct

from memory_core.base.errors import NotFound
from memory_core.core import Core
from memory_core.projects.exclusions import comparable
from memory_core.projects.git import git, lacks, root_commit
from memory_core.projects.layouts import HOME_OR_ROOT
from memory_core.projects.naming import free_name
from memory_core.projects.repository import Repository, locate, normalise_remote, within
from memory_core.store.transaction import Tx

_COLUMNS = "p.id, p.name, p.remote, p.root_commit"


class Project(Struct, frozen=True):
    id: int
    name: str
    remote: str | None
    root_commit: str | None


def repository_at(folder: str, remote: str | None = None) -> Repository:
    """The folder's repository. `remote` is what a transcript says that it was, which outlives the folder."""
    repository = locate(folder)
    if remote and not repository.is_git:
        repository.remote = normalise_remote(remote)
    return repository


def find(tx: Tx, machine: str, repository: Repository) -> Project | None:
    if repository.remote and (project := _one(tx, "p.remote = %(remote)s", remote=repository.remote)):
        return project
    if here := _in_folder(tx, machine, repository):
        if not (here.remote and repository.remote):
            return here if _same_history(here, repository) else None
        # The remote was renamed, unless another repository has taken the folder, or this one has forked off.
        same_root = here.root_commit and here.root_commit == root_commit(repository.checkout)
        if same_root and not remote_is_in_use(tx, machine, here.id, here.remote):
            return here
    return _moved(tx, machine, repository)


def remote_is_in_use(tx: Tx, machine: str, project_id: int, remote: str) -> bool:
    """Whether one of the project's folders on this machine still has that remote."""
    return any(os.path.isdir(path) and locate(path).remote == remote for path in folders_of(tx, machine, project_id))


def folders_of(tx: Tx, machine: str, project_id: int) -> list[str]:
    return tx.values(
        "SELECT path FROM folders WHERE machine = %(machine)s AND project_id = %(id)s ORDER BY length(path)",
        machine=machine,
        id=project_id,
    )


def register(tx: Tx, machine: str, repository: Repository) -> Project:
    """The repository's project, made if it is new. The caller holds the history lock."""
    project = find(tx, machine, repository)
    if project is None:
        name = free_name(tx, repository.root)
        new = tx.value("INSERT INTO projects (name, is_whole) VALUES (%(name)s, false) RETURNING id", name=name)
        project = Project(new, name, None, None)
    link(tx, machine, repository, project)
    return project


def link(tx: Tx, machine: str, repository: Repository, project: Project) -> None:
    tx.run(
        """WITH known AS (
               UPDATE projects SET remote = coalesce(%(remote)s, remote), root_commit = %(root)s,
                                   is_whole = is_whole OR %(is_git)s WHERE id = %(id)s)
           INSERT INTO folders (machine, path, project_id) VALUES (%(machine)s, %(path)s, %(id)s)
           ON CONFLICT (machine, path) DO UPDATE SET project_id = excluded.project_id""",
        id=project.id,
        remote=repository.remote,
        root=_root_to_keep(project, repository),
        is_git=repository.is_git or bool(repository.remote),
        machine=machine,
        path=repository.root,
    )


def _root_to_keep(project: Project, repository: Repository) -> str | None:
    """Without a remote the root commit is all that tells repositories apart, so it follows an amended first commit."""
    if not repository.is_git or (project.root_commit and project.remote):
        return project.root_commit
    known, found = project.root_commit, root_commit(repository.checkout)
    if known and found != known and git(repository.checkout, "branch", "--contains", known):
        return known
    return found or known


def _one(tx: Tx, condition: str, **params: object) -> Project | None:
    rows = tx.prepared(f"SELECT {_COLUMNS} FROM projects p WHERE {condition}", **params)
    return Project(*rows[0]) if rows else None


def _in_folder(tx: Tx, machine: str, repository: Repository) -> Project | None:
    """The project of this folder or, outside git, of the nearest folder above that is known to be a whole project."""
    root = repository.root
    above = [] if repository.is_git else [root[: cut.start()] for cut in re.finditer(r"[\\/]", root)]
    rows = tx.prepared(
        f"""SELECT {_COLUMNS} FROM folders f JOIN projects p ON p.id = f.project_id
            WHERE machine = %(machine)s AND (path = %(root)s OR p.is_whole AND path = ANY(%(above)s::text[]))
            ORDER BY length(path) DESC LIMIT 1""",
        machine=machine,
        root=root,
        above=[path for path in above if not HOME_OR_ROOT.fullmatch(path) and path != os.path.expanduser("~")],
    )
    return Project(*rows[0]) if rows else None


def _same_history(project: Project, repository: Repository) -> bool:
    """False if the folder now holds another repository, whether cloned or begun afresh."""
    return not (project.root_commit and repository.is_git and lacks(repository.checkout, project.root_commit))


def _moved(tx: Tx, machine: str, repository: Repository) -> Project | None:
    """The one project with this root commit whose folders are all gone. Forks and templates share a root commit."""
    if not repository.is_git:
        return None
    rows = tx.prepared(
        """SELECT p.id, root_commit, array_agg(path) FROM projects p JOIN folders f ON f.project_id = p.id
            WHERE root_commit IS NOT NULL AND p.remote IS NULL GROUP BY p.id HAVING bool_or(machine = %(machine)s)""",
        machine=machine,
    )
    gone = {project_id: root for project_id, root, paths in rows if not any(map(os.path.exists, paths))}
    own = root_commit(repository.checkout) if gone else None  # For this, git walks the whole history.
    same = [project_id for project_id, root in gone.items() if root == own]
    return get(tx, same[0]) if len(same) == 1 else None


def get(tx: Tx, project_id: int) -> Project | None:
    return _one(tx, "p.id = %(id)s", id=project_id)


def named(tx: Tx, core: Core, name: str, folder: str | None) -> Project | None:
    """The project that a caller means by a name, a remote, a path or `current`; None for a folder that is none."""
    return look_up(tx, core, name, folder)[0]


def look_up(tx: Tx, core: Core, name: str, folder: str | None) -> tuple[Project | None, str | None]:
    """As `named`, with the folder if the project was given by one.

    Raises:
        NotFound: It is no project's name or remote, and no folder that exists or that a chat ran in.
    """
    if name in ("current", "."):
        return find(tx, core.machine, repository_at(folder)) if folder else None, folder
    if project := _one(tx, "p.name = %(name)s OR p.remote = %(remote)s", name=name, remote=normalise_remote(name)):
        return project, None
    path = os.path.normpath(os.path.join(folder or "", os.path.expanduser(name)))
    if os.path.isabs(path) and (os.path.isdir(path) or _was_a_folder(tx, path)):
        return find(tx, core.machine, repository_at(path)), path
    projects = [Project(*row) for row in tx.tuples(f"SELECT {_COLUMNS} FROM projects p ORDER BY id DESC")]
    for project in projects:
        if comparable(project.name) == comparable(name):
            return project, None
    known = ", ".join(project.name for project in projects[:20]) or "none yet"
    raise NotFound(f"No project is called {name[:80]!r}. Give its folder, or one of these names: {known}.")


def _was_a_folder(tx: Tx, path: str) -> bool:
    return bool(
        tx.value(
            """SELECT EXISTS (SELECT FROM folders WHERE path = ANY(%(paths)s::text[]))
                   OR EXISTS (SELECT FROM sessions WHERE cwd = ANY(%(paths)s::text[]))""",
            paths=[path, os.path.realpath(path)],
        )
    )


def is_linked(tx: Tx, machine: str, repository: Repository, project: Project) -> bool:
    known = bool(project.root_commit or not repository.is_git) and repository.remote in (None, project.remote)
    return known and _in_folder(tx, machine, repository) == project


def checkout_of(tx: Tx, core: Core, project: Project, folder: str | None) -> str | None:
    """Where the project is on this machine: the worktree that the caller is in, else a known folder that still exists."""
    here = repository_at(folder) if folder else None
    found = find(tx, core.machine, here) if here else None
    inside = found is not None and found.id == project.id
    if here and inside and here.is_git:
        return here.checkout
    paths = folders_of(tx, core.machine, project.id)
    around = [path for path in paths if here and inside and within(here.root, path) is not None]
    return next((path for path in around + paths if os.path.isdir(path)), None)
