"""Which project a folder belongs to. A project is known by its remote, else by its folder on each machine."""

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import count

from msgspec import Struct

from ingest.repository import Repository, locate, normalise_remote, within
from memory_core.core import Core
from memory_core.errors import MemcoreError, NotFound
from memory_core.projects.git import git, lacks, root_commit
from memory_core.store.transaction import Tx

_COLUMNS = "p.id, p.name, p.remote, p.root_commit"
_HOME_OR_ROOT = re.compile(r"(?:[A-Za-z]:)?(?:[\\/](?:root|(?:home|Users)(?:[\\/][^\\/]+)?)?)?")


class Project(Struct, frozen=True):
    id: int
    name: str
    remote: str | None
    root_commit: str | None


@dataclass(frozen=True)
class Exclusions:
    """The user's globs. One that matches a folder, or just its name, keeps out all that is below it."""

    globs: list[str]

    def cover(self, *places: str | None) -> bool:
        if not self.globs:
            return False
        names = set()
        for place in filter(None, places):
            parts = _comparable(place).split("/")
            names |= {"/".join(parts[:end]) + tail for end in range(1, len(parts) + 1) for tail in ("", "/")}
            names |= set(parts)
        return any(fnmatchcase(name, pattern) for pattern in self._patterns for name in names)

    @cached_property
    def _patterns(self) -> set[str]:
        expanded = [os.path.expanduser(glob) for glob in self.globs]
        real = [os.path.realpath(glob) for glob in expanded if os.path.isabs(glob)]
        patterns = {_comparable(glob).rstrip("/") for glob in expanded + real}
        return patterns | {"*/" + pattern for pattern in patterns if "/" in pattern and not pattern.startswith("/")}


def _comparable(path: str) -> str:
    return path.replace("\\", "/").casefold()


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
    return any(os.path.isdir(path) and locate(path).remote == remote for path in _folders(tx, machine, project_id))


def _folders(tx: Tx, machine: str, project_id: int) -> list[str]:
    return tx.values(
        "SELECT path FROM folders WHERE machine = %(machine)s AND project_id = %(id)s ORDER BY length(path)",
        machine=machine,
        id=project_id,
    )


def register(tx: Tx, machine: str, repository: Repository) -> Project:
    """The repository's project, made if it is new. The caller holds the history lock."""
    project = find(tx, machine, repository)
    if project is None:
        name = _free_name(tx, repository.root)
        new = tx.value("INSERT INTO projects (name, is_whole) VALUES (%(name)s, false) RETURNING id", name=name)
        project = Project(new, name, None, None)
    link(tx, machine, repository, project)
    return project


def link(tx: Tx, machine: str, repository: Repository, project: Project) -> None:
    tx.run(
        """WITH known AS (
               UPDATE projects SET remote = coalesce(%(remote)s, remote), root_commit = %(root)s,
                                   is_whole = is_whole OR %(is_git)s WHERE id = %(id)s)
           INSERT INTO folders VALUES (%(machine)s, %(path)s, %(id)s)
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
    row = tx.row(f"SELECT {_COLUMNS} FROM projects p WHERE {condition}", **params)
    return Project(*row) if row else None


def _in_folder(tx: Tx, machine: str, repository: Repository) -> Project | None:
    """The project of this folder or, outside git, of the nearest folder above that is known to be a whole project."""
    root = repository.root
    above = [] if repository.is_git else [root[: cut.start()] for cut in re.finditer(r"[\\/]", root)]
    row = tx.row(
        f"""SELECT {_COLUMNS} FROM folders f JOIN projects p ON p.id = f.project_id
            WHERE machine = %(machine)s AND (path = %(root)s OR p.is_whole AND path = ANY(%(above)s::text[]))
            ORDER BY length(path) DESC LIMIT 1""",
        machine=machine,
        root=root,
        above=[path for path in above if not _HOME_OR_ROOT.fullmatch(path) and path != os.path.expanduser("~")],
    )
    return Project(*row) if row else None


def _same_history(project: Project, repository: Repository) -> bool:
    """False if the folder now holds another repository, whether cloned or begun afresh."""
    return not (project.root_commit and repository.is_git and lacks(repository.checkout, project.root_commit))


def _moved(tx: Tx, machine: str, repository: Repository) -> Project | None:
    """The one project with this root commit whose folders are all gone. Forks and templates share a root commit."""
    if not repository.is_git or not (root := root_commit(repository.checkout)):
        return None
    rows = tx.rows(
        f"""SELECT {_COLUMNS}, array_agg(path) AS paths FROM projects p JOIN folders f ON f.project_id = p.id
            WHERE root_commit = %(root)s AND p.remote IS NULL GROUP BY p.id HAVING bool_or(machine = %(machine)s)""",
        root=root,
        machine=machine,
    )
    gone = [row for row in rows if not any(map(os.path.exists, row.paths))]
    return Project(*gone[0][:4]) if len(gone) == 1 else None


def _free_name(tx: Tx, root: str) -> str:
    """The folder's name, with as many parents as it takes to tell it from other projects."""
    parts = [part for part in re.split(r"[\\/]", root.removesuffix(".git")) if part] or ["root"]
    taken = {"all", "current", *tx.values("SELECT name FROM projects")}
    names = ["/".join(parts[-depth:]) for depth in range(1, len(parts) + 1)]
    numbered = (f"{parts[-1]} ({number})" for number in count(2))
    return next((name for name in names if name not in taken), None) or next(n for n in numbered if n not in taken)


def named(tx: Tx, core: Core, name: str, folder: str | None) -> Project | None:
    """The project that a caller means by a name, a remote, a path or `current`; None for a folder that is none."""
    if name in ("current", "."):
        return find(tx, core.machine, repository_at(folder)) if folder else None
    if project := _one(tx, "p.name = %(name)s OR p.remote = %(remote)s", name=name, remote=normalise_remote(name)):
        return project
    path = os.path.join(folder or "", os.path.expanduser(name))
    if os.path.isabs(os.path.expanduser(name)) or os.path.isdir(path):
        return find(tx, core.machine, repository_at(path))
    if project := _one(tx, "lower(p.name) = lower(%(name)s)", name=name):
        return project
    known = ", ".join(tx.values("SELECT name FROM projects ORDER BY id DESC LIMIT 20")) or "none yet"
    raise NotFound(f"No project is called {name[:80]!r}. Give its folder, or one of these names: {known}.")


def scope(tx: Tx, core: Core, name: str | None, folder: str | None) -> Project | None:
    """The project that a read keeps to: the caller's own unless it names another. None means all."""
    return None if name == "all" else named(tx, core, name or "current", folder)


def for_writing(core: Core, name: str | None, folder: str | None) -> Project:
    """The project to store something in. A folder that is new to us becomes one."""
    name = name or "current"
    with core.db.begin() as tx:
        project = named(tx, core, name, folder) if name != "all" else None
        path = folder if name in ("current", ".") else os.path.join(folder or "", os.path.expanduser(name))
        repository = repository_at(path) if path and os.path.isdir(path) else None
        if Exclusions(core.config.exclude).cover(project.name if project else None, path if repository else None):
            raise MemcoreError("That project is kept out by `exclude` in config.toml, so nothing is stored for it.")
        if project is None or (repository and name in ("current", ".")):
            if repository is None:
                raise NotFound("There is no project here. Pass `project`: a project's name or its folder.")
            if not (project and is_linked(tx, core.machine, repository, project)):
                tx.lock("history")
                project = register(tx, core.machine, repository)
        # What has notes is a whole project, even without git: its subfolders belong to it.
        tx.run(
            "UPDATE projects SET is_whole = true, listed = true WHERE id = %(id)s AND NOT (is_whole AND listed)",
            id=project.id,
        )
        return project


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
    paths = _folders(tx, core.machine, project.id)
    around = [path for path in paths if here and inside and within(here.root, path) is not None]
    return next((path for path in around + paths if os.path.isdir(path)), None)
