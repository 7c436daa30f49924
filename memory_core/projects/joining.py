"""Joins vanished folders to their repositories, and names projects after those.

A wrong join leaks one project into another, so evidence counts only where it points to exactly one repository.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from glob import escape, glob

from ingest.records import key_of
from memory_core.core import Core
from memory_core.projects import identity, naming
from memory_core.projects.evidence import Traces, Witness, traces_of
from memory_core.projects.exclusions import Exclusions, comparable
from memory_core.projects.layouts import HOME_OR_ROOT, Layout, layout_of
from memory_core.projects.merging import merge
from memory_core.projects.repository import Repository, locate, remotes_of, within, worktrees_of
from memory_core.store import staleness
from memory_core.store.transaction import Tx

Target = int | Repository
"""A project's id, or a repository that may have no project yet."""


@dataclass
class _Known:
    id: int
    name: str
    remote: str | None
    root_commit: str | None
    is_whole: bool
    folders: list[str]
    is_also_elsewhere: bool
    """It has a folder that only another machine knows."""

    @property
    def is_identified(self) -> bool:
        return bool(self.remote or self.root_commit)

    @property
    def is_ours_to_change(self) -> bool:
        return not (self.is_also_elsewhere or naming.is_users(self.name, self.remote, self.folders))

    @property
    def is_stray(self) -> bool:
        return not self.is_identified and self.is_ours_to_change and not any(map(_is_there, self.folders))


def join(core: Core) -> None:
    """Asks git nothing unless a project, a vanished folder's sessions or the day has changed since the last time."""
    fact = f"joined on {core.machine}"
    with core.db.begin() as tx:
        if tx.fact(fact) == _stamp(tx, core):
            return
    with core.lock("ingest"):  # An ingest remembers the ids of projects.
        with core.db.begin() as tx:
            known = _load(tx, core)
            traces = traces_of(tx, [project.id for project in known if project.is_stray])
        joining = _Joining(core, known, traces)
        joining.run()
        with core.db.begin() as tx:
            tx.lock("history")
            joining.rename(tx)
            tx.set_fact(fact, _stamp(tx, core))


def _load(tx: Tx, core: Core) -> list[_Known]:
    rows = tx.tuples(
        """SELECT p.id, name, remote, root_commit, is_whole,
                  array_agg(path ORDER BY length(path), path) FILTER (WHERE machine = %(machine)s),
                  count(DISTINCT path) > count(*) FILTER (WHERE machine = %(machine)s)
           FROM projects p JOIN folders ON project_id = p.id
           GROUP BY p.id HAVING bool_or(machine = %(machine)s) ORDER BY p.id""",
        machine=core.machine,
    )
    return [_Known(*row) for row in rows]


def _stamp(tx: Tx, core: Core) -> str:
    """Changes with the evidence. It holds the day because a repository may fetch a stray's commits later."""
    known = _load(tx, core)
    strays = [project for project in known if project.is_stray]
    query = "SELECT count(*), sum(reader), max(last_at) FROM sessions WHERE project_id = ANY(%(ids)s::int[])"
    read = tx.tuples(query, ids=[stray.id for stray in strays])
    return str(key_of(f"{known} {read} {_nearby(strays)} {core.config.exclude} {strays and core.now().date()}"))


def _is_there(folder: str) -> bool:
    return os.path.isabs(folder) and os.path.exists(folder)


def _nearby(strays: list[_Known]) -> list[str]:
    """The checkouts on this disk that the strays' paths point to, whether or not a session ran in them."""
    layouts = {layout for stray in strays for layout in map(layout_of, stray.folders) if layout}
    shelves = {layout.shelf for layout in layouts if os.path.isabs(layout.shelf)}
    folders = {layout.origin for layout in layouts if layout.origin}
    folders |= {os.path.dirname(link) for shelf in shelves for link in glob(f"{escape(shelf)}/*/.git")}
    return sorted(folder for folder in folders if _is_there(f"{folder}/.git"))


def _spelling(folder: str) -> str:
    """Windows ignores case, and takes either slash."""
    return comparable(folder) if re.match(r"[A-Za-z]:|\\\\", folder) else folder


class _Joining:
    def __init__(self, core: Core, known: list[_Known], traces: dict[int, Traces]) -> None:
        self.core, self.traces = core, traces
        self.exclusions = Exclusions(core.config.exclude)
        self.first_names = {project.name for project in known}
        self._index(known)
        folders = [folder for project in known for folder in project.folders] if self.strays else []
        located = {folder: locate(folder) for folder in folders + _nearby(self.strays) if _is_there(folder)}
        self.on_disk = {folder: repository for folder, repository in located.items() if repository.is_git}
        sought = Traces()
        for found in traces.values():
            sought.add(found)
        repositories = {repository.root: repository for repository in self.on_disk.values()}
        self.witnesses = [Witness(repository, sought) for repository in repositories.values()]
        self.worktrees = {tree: found for found in repositories.values() for tree in worktrees_of(found)}

    def _index(self, known: list[_Known]) -> None:
        self.known = known
        self.strays = [project for project in known if project.is_stray and not self._is_excluded(project)]
        self.in_folder: dict[str, _Known] = {}
        self.on_shelf: dict[str, dict[int, _Known]] = defaultdict(dict)
        for project in sorted(known, key=lambda project: not project.is_identified):
            for folder in project.folders:
                self.in_folder.setdefault(_spelling(folder), project)
            for layout in self._layouts(project):
                self.on_shelf[_spelling(layout.shelf)][project.id] = project

    def _is_excluded(self, project: _Known) -> bool:
        return self.exclusions.cover(project.name, project.remote, *project.folders)

    def _layouts(self, project: _Known) -> list[Layout]:
        """A doubtful layout counts if the folder is named after its branch, or its project has another on that shelf."""
        layouts = [layout for layout in map(layout_of, project.folders) if layout]
        branches = {branch.rpartition("/")[2] for branch in self.traces[project.id].branches}
        trusted = {layout.shelf: layout for layout in layouts if layout.certain or layout.task in branches}
        tasks = defaultdict(set)
        for layout in layouts:
            tasks[layout.shelf].add(layout.task)
        return list((trusted | {layout.shelf: layout for layout in layouts if len(tasks[layout.shelf]) > 1}).values())

    def run(self) -> None:
        """From the strongest evidence to the weakest. What one rule joins is evidence for its siblings."""
        rules: list[Callable[[_Known], Iterable[Target]]] = [
            self._by_gits_list,
            self._by_commits,
            self._by_folder,
            self._by_origin,
            self._by_pull_requests,
            self._by_branch,
            self._by_siblings,
            self._by_name,
            self._with_other_strays,
        ]
        for rule in rules:
            targets = {stray.id: _only(rule(stray)) for stray in self.strays}
            if joins := {stray: target for stray, target in targets.items() if target and target != stray}:
                self._apply(joins)

    def _apply(self, joins: dict[int, Target]) -> None:
        with self.core.db.begin() as tx:
            tx.lock("history", "memories")
            registered: dict[str, int] = {}
            moved: dict[int, int] = {}
            for stray, found in joins.items():
                target = found if isinstance(found, int) else self._register(tx, found, registered)
                while target in moved:
                    target = moved[target]
                if target and target != stray and identity.get(tx, target):
                    merge(tx, stray, into=target, now=self.core.now())
                    self.traces[target].add(self.traces[stray])
                    moved[stray] = target
            staleness.mark_all(tx)
            self._index(_load(tx, self.core))

    def _register(self, tx: Tx, repository: Repository, registered: dict[str, int]) -> int | None:
        if self.exclusions.cover(repository.root, repository.remote):  # It must not become a project.
            project = identity.find(tx, self.core.machine, repository)
            return project.id if project else None
        if repository.root not in registered:
            registered[repository.root] = identity.register(tx, self.core.machine, repository).id
        return registered[repository.root]

    def _by_gits_list(self, stray: _Known) -> Iterable[Target]:
        """Git lists a deleted worktree until it is pruned."""
        return [self.worktrees[folder] for folder in stray.folders if folder in self.worktrees]

    def _by_commits(self, stray: _Known) -> Iterable[Target]:
        return [witness.repository for witness in self.witnesses if witness.has_any(self.traces[stray.id].commits)]

    def _by_folder(self, stray: _Known) -> Iterable[Target]:
        """The same folder in another spelling, or a vanished repository above it that was read later."""
        for folder in map(_spelling, stray.folders):
            yield from {self.in_folder[folder].id} - {stray.id}
            for above in (folder[: cut.start()] for cut in reversed(list(re.finditer("/", folder)))):
                is_home = HOME_OR_ROOT.fullmatch(above.replace(":/users", ":/Users")) or above == os.path.expanduser(
                    "~"
                )
                if (project := self.in_folder.get(above)) and project.is_whole and not (is_home or _is_there(above)):
                    yield from {project.id} - {stray.id}
                    break

    def _by_origin(self, stray: _Known) -> Iterable[Target]:
        for origin in {layout.origin for layout in map(layout_of, stray.folders) if layout and layout.origin}:
            project = self.in_folder.get(_spelling(origin))
            if project and (project.is_identified or (project.is_whole and not _is_there(origin))):
                yield project.id
            elif origin in self.on_disk:
                yield self.on_disk[origin]

    def _by_pull_requests(self, stray: _Known) -> Iterable[Target]:
        """A fork's pull requests are opened in another of its remotes."""
        for remote in self.traces[stray.id].remotes:
            clones = [witness.repository for witness in self.witnesses if remote in remotes_of(witness.repository)]
            yield from clones or [Repository(stray.folders[0], stray.folders[0], remote)]

    def _by_branch(self, stray: _Known) -> Iterable[Target]:
        """A branch's name is not enough: it must have been committed to meanwhile, or the folder's path must agree."""
        branches = self.traces[stray.id].branches
        for witness in self.witnesses:
            shared = [branch for branch in branches if branch in witness.tips]
            meanwhile = any(branches[branch].holds(witness.tips[branch]) for branch in shared)
            if meanwhile or any(_path_agrees(folder, witness.repository.root, shared) for folder in stray.folders):
                yield witness.repository

    def _by_siblings(self, stray: _Known) -> Iterable[Target]:
        for layout in filter(None, map(layout_of, stray.folders)):
            trees = [
                repository
                for folder, repository in self.on_disk.items()
                if folder.startswith(layout.shelf + "/") and repository.root != repository.checkout
            ]
            # Live worktrees show a doubtful shelf to be a repository's only if it bears that repository's name.
            trees = [tree for tree in trees if layout.certain or naming.short_name(tree.root) == layout.name]
            siblings = self.on_shelf[_spelling(layout.shelf)].values()
            if trees:
                yield from trees
            else:
                yield from (sibling.id for sibling in siblings if sibling.is_identified)

    def _namesakes(self, layout: Layout) -> list[int]:
        """The repositories that a shelf may be named after."""
        if layout.origin:
            return []
        return [
            project.id
            for project in self.known
            if project.is_identified or (project.is_whole and not any(map(layout_of, project.folders)))
            if any(
                naming.short_name(place) == layout.name for place in filter(None, [project.remote, *project.folders])
            )
            if project.is_identified or not any(map(_is_there, project.folders))
        ]

    def _by_name(self, stray: _Known) -> Iterable[Target]:
        return [project for layout in self._layouts(stray) for project in self._namesakes(layout)]

    def _with_other_strays(self, stray: _Known) -> Iterable[Target]:
        """The worktrees of a repository that is not here are one project, unless their shelf may serve several."""
        for layout in self._layouts(stray):
            siblings = self.on_shelf[_spelling(layout.shelf)].values()
            is_shared = self._namesakes(layout) or (layout.origin and _is_there(layout.origin))
            if not is_shared and all(sibling.is_stray and not self._is_excluded(sibling) for sibling in siblings):
                yield min(sibling.id for sibling in siblings)

    def rename(self, tx: Tx) -> None:
        for project in self.known:
            place = self._place_to_name_after(project)
            if place and project.is_ours_to_change and not self._is_excluded(project):
                name = naming.free_name(tx, place)
                was_taken = name in self.first_names and name == naming.short_name(place)
                if (was_taken or not naming.comes_from(project.name, place)) and not self.exclusions.cover(name):
                    query = "UPDATE projects SET name = %(new)s WHERE id = %(id)s AND name = %(old)s"
                    tx.run(query, new=name, old=project.name, id=project.id)
                    staleness.mark_all(tx)

    def _place_to_name_after(self, project: _Known) -> str | None:
        if checkout := naming.checkout_to_name_after(project.name, project.remote, project.folders):
            return checkout if project.is_identified else None
        layouts = self._layouts(project)
        plain = [folder for folder in project.folders if not layout_of(folder)]
        if project.root_commit and not layouts:  # Its disk may only be unplugged.
            return None
        if project.remote:
            like_remote = [
                path for path in plain if naming.short_name(path).lower() == naming.short_name(project.remote)
            ]
            return next((path for path in like_remote if naming.comes_from(project.name, path)), project.remote)
        if plain:
            return next((path for path in plain if naming.comes_from(project.name, path)), plain[0])
        return next((layout.name for layout in layouts if not self._namesakes(layout)), None)


def _path_agrees(folder: str, root: str, branches: list[str]) -> bool:
    """Whether the folder is a namesake with several of the repository's branches, or a neighbour named after one."""
    name, own_name = naming.short_name(root), naming.short_name(folder)
    if layout := layout_of(folder):
        return bool(branches) and layout.name == name
    if own_name == name:
        return len(branches) > 1
    tasks = [branch.rpartition("/")[2] for branch in branches]
    is_neighbour = within(folder, os.path.dirname(root)) is not None
    return is_neighbour and any(own_name in (task, f"{name}-{task}", f"{name}.{task}") for task in tasks)


def _only(targets: Iterable[Target]) -> Target | None:
    """The target, if all are one. Clones of one remote are."""
    distinct = {target if isinstance(target, int) else target.remote or target.root: target for target in targets}
    return distinct.popitem()[1] if len(distinct) == 1 else None
