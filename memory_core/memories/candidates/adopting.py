"""Offers what the user already has, in instruction files and the clients' own memories, as candidates."""

import os
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from msgspec import structs

from ingest.masking import redact
from memory_core.base.errors import MemcoreError
from memory_core.base.text import MAX_STATEMENT, count, line, wording
from memory_core.core import Core
from memory_core.history.sessions import session_key
from memory_core.memories.candidates import offers
from memory_core.memories.candidates.model import Evidence
from memory_core.memories.candidates.offers import Offer
from memory_core.memories.native import findings as native
from memory_core.memories.native.files import Finding, Origin
from memory_core.projects import identity, reach
from memory_core.projects.exclusions import Exclusions
from memory_core.projects.notes import store as notes
from memory_core.projects.repository import locate
from memory_core.store import tombstones
from memory_core.store.transaction import Tx, ints

Refusal = Literal["excluded", "forgotten", "unplaced"]
Outcome = Literal["new", "offered", "known", "long"] | Refusal
_SAID: dict[Outcome, str] = {
    "offered": "offered before",
    "known": "already in memory",
    "long": f"over {MAX_STATEMENT:,} characters",
    "excluded": "in an excluded project",
    "forgotten": "forgotten",
    "unplaced": "of no known project",
}


@dataclass
class Adopted:
    files: dict[Path, Counter[Outcome]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        total = sum(self.files.values(), Counter())
        rows = [f"{line(_shown(path))}: {_tally(outcomes)}" for path, outcomes in self.files.items()]
        if not rows:
            return "Found nothing to import."
        rows.append(f"Offered {count(total['new'], 'new candidate')} from {count(len(self.files), 'file')}.")
        if total["new"]:
            rows.append("Nothing is remembered until you accept it: `memcore candidates review`.")
        if total["unplaced"]:
            rows.append("To place a Claude Code memory folder that has no sessions, import it with --project.")
        return "\n".join(rows)


def _tally(outcomes: Counter[Outcome]) -> str:
    passed = [f"{outcomes[outcome]:,} {said}" for outcome, said in _SAID.items() if outcomes[outcome]]
    return ", ".join([f"{outcomes['new']:,} new", *passed])


def adopt(core: Core, path: Path, project: str | None, folder: str | None) -> Adopted:
    """One file or folder. `project` overrides where it belongs; `all` makes its rules user-wide."""
    path, homes, adopted = Path(os.path.abspath(path)), _homes(core), Adopted()
    if not (path.is_file() or path.is_dir()):
        raise MemcoreError(f"There is no file or folder {path}. Check the path.")
    if project and native.names_its_projects(path, homes):
        raise MemcoreError(f"{path} names its own projects. Leave out --project.")
    found = native.findings(path, homes, adopted.problems)
    if adopted.problems and not found:
        raise MemcoreError(" ".join(adopted.problems))
    chosen = reach.for_memory(core, project, folder)
    return _offer_all(core, found, adopted, chosen, overridden=bool(project))


def adopt_native(core: Core, folder: str | None) -> Adopted:
    """All that is in the clients' homes, and the instruction files from the project's top down to this folder."""
    homes, adopted = _homes(core), Adopted()
    here = Path(folder).resolve() if folder else None
    around = (
        [p for p in (*reversed(here.parents), here) if p.is_relative_to(locate(str(here)).checkout)] if here else []
    )
    found = [
        item
        for path in dict.fromkeys(homes + around)
        if path.is_dir()
        for item in native.findings(path, homes, adopted.problems)
    ]
    return _offer_all(core, found, adopted)


def _homes(core: Core) -> list[Path]:
    return [home for homes in core.settings.client_homes.values() for home in homes]


def _offer_all(
    core: Core, found: list[Finding], adopted: Adopted, chosen: int | None = None, *, overridden: bool = False
) -> Adopted:
    with core.db.begin() as tx:
        tx.lock("history", "memories")
        place = cache(
            lambda origin: _refusal(tx, core, origin) or (chosen if overridden else _project(tx, core, origin))
        )
        for finding in found:
            where = place(finding.origin)
            outcome = where if isinstance(where, str) else _offer(tx, core, finding, where)
            adopted.files.setdefault(finding.path, Counter())[outcome] += 1
    return adopted


def _sessions(tx: Tx, origin: Origin) -> list[tuple[int | None, str]]:
    """The project and folder of the stored sessions that an origin names, else of those read from its folder."""
    query = "SELECT DISTINCT project_id, cwd FROM sessions WHERE source = %(client)s AND name = ANY(%(names)s::text[])"
    found = tx.tuples(query, client=origin.client, names=list(origin.sessions))
    if origin.claude_folder and not found:
        paths = tx.values(
            "SELECT replace(path, '\\', '/') FROM cursors WHERE source = 'claude' AND strpos(path, %(name)s) > 0",
            name=origin.claude_folder,
        )
        names = [path.stem for path in map(Path, paths) if path.parent.name == origin.claude_folder]
        found = tx.tuples(query, client=origin.client, names=names)
    return [(project_id, cwd) for project_id, cwd in found]


def _refusal(tx: Tx, core: Core, origin: Origin) -> Refusal | None:
    if tombstones.among(tx, [session_key(origin.client, name) for name in origin.sessions]):
        return "forgotten"
    exclusions = Exclusions(core.config.exclude)
    for cwd in filter(None, [origin.cwd, *(cwd for _, cwd in _sessions(tx, origin))]):
        repository = identity.repository_at(cwd)
        project = identity.find(tx, core.machine, repository)
        if exclusions.cover(
            cwd, repository.root, repository.remote, *([project.name, project.remote] if project else [])
        ):
            return "excluded"
    return None


def _project(tx: Tx, core: Core, origin: Origin) -> int | Refusal | None:
    """An excluded project has no stored sessions, so what cannot be placed is left out, whatever it says."""
    if origin == Origin():
        return None
    projects = {project_id for project_id, _ in _sessions(tx, origin) if project_id}
    if len(projects) == 1:
        return projects.pop()
    return identity.register(tx, core.machine, identity.repository_at(origin.cwd)).id if origin.cwd else "unplaced"


def _offer(tx: Tx, core: Core, finding: Finding, project_id: int | None) -> Outcome:
    if len(finding.statement.text) > MAX_STATEMENT:
        return "long"
    if _is_known(tx, finding, project_id):
        return "known"
    project_key = tx.value("SELECT key FROM projects WHERE id = %(id)s", id=project_id)
    new = _draft(core, finding, project_id)
    as_notes = [notes.import_key(project_key, kind, wording(new.description)) for kind in notes.TYPES]
    # Version 0.1 filed a project's rule under this subject.
    as_rule = structs.replace(new, project_id=None, subject=f"rule {project_key} {wording(new.description)}")
    keys = offers.keys_for(tx, new)
    if tombstones.among(tx, [*keys, *offers.keys_for(tx, as_rule), *as_notes]):
        return "forgotten"
    earlier = offers.earlier_than(tx, new, keys)
    # A file is one observation, however often it is saved and imported.
    if earlier and new.evidence[0].summary in [item.summary for item in earlier.evidence]:
        return "offered"
    if earlier:
        new = structs.replace(new, evidence=earlier.evidence + new.evidence, memory_id=earlier.memory_id)
    offers.offer(tx, core, new)
    return "offered" if earlier else "new"


def _is_known(tx: Tx, finding: Finding, project_id: int | None) -> bool:
    query = """SELECT EXISTS (SELECT FROM memories WHERE wording = ANY(%(said)s::bigint[]) AND valid_at IS NULL
                                  AND (project_id IS NULL OR project_id = %(project)s))
                   OR EXISTS (SELECT FROM notes WHERE wording = ANY(%(said)s::bigint[]) AND closed_at IS NULL
                                  AND project_id = %(project)s)"""
    return bool(tx.value(query, said=ints(map(wording, finding.statement.wordings)), project=project_id))


def _draft(core: Core, finding: Finding, project_id: int | None) -> Offer:
    text, file = redact(finding.statement.text), _shown(finding.path)
    evidence = Evidence(core.calendar.day(finding.at), f"Written in {file}")
    new = Offer(
        kind="preference", description=text, source=f"an import of {file}", evidence=[evidence], project_id=project_id
    )
    if project_id is None or finding.kind == "preference":
        return new
    return structs.replace(new, kind="note", note_type=finding.kind)


def _shown(path: Path) -> str:
    return redact(str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path))
