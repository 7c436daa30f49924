"""Gathers a project's pack, and fits it to a budget."""

from collections import Counter
from collections.abc import Callable
from itertools import takewhile

from msgspec import Struct

from ingest.masking import redact
from ingest.sources.known import SOURCES
from memory_core.base.days import DAY, Calendar
from memory_core.base.text import HISTORY_NOTICE, count, first_few, line, quote
from memory_core.core import Core
from memory_core.history.capture import catch_up
from memory_core.memories import queries, twins
from memory_core.projects import identity, reach
from memory_core.projects.notes import checkpoints
from memory_core.projects.notes import store as notes
from memory_core.projects.notes.render import checkpoint_line
from memory_core.projects.workspace import Workspace
from memory_core.recall.handoff import recent
from memory_core.recall.handoff.items import SECTIONS, Item, Items

BUDGET = 6_000
MAX_BUDGET = 10_000_000
_MEMORIES = 100
_STALE_PENALTY = 6
_NOUNS = {"step": "plan item", "test": "test result", "failure": "failed command", "memory": "preference"}


class Pack(Struct):
    project: str | None
    header: list[str]
    items: list[Item]


def gather(
    core: Core,
    project: str | None,
    folder: str | None,
    *,
    include_messages: bool = False,
    checkpoint: str | None = None,
) -> Pack:
    """With a checkpoint: what was known then, checked against the repository as it is now."""
    catch_up(core)
    with core.db.begin() as tx:
        found = (
            checkpoints.project_of(tx, core, project, folder)
            if checkpoint
            else reach.one_project(tx, core, project, folder)
        )
        selection = queries.Selection("operational", one_project=True, project_id=found.id if found else None)
        memories = sorted(queries.newest(tx, selection, _MEMORIES), key=lambda memory: memory.project_id is None)
        newer, unchecked = twins.overriding(tx, memories), Items([], None, core.calendar)
        preferences = [unchecked.of_memory(memory, newer.get(memory.id)) for memory in memories]
        if found is None:
            return Pack(None, ["# Handoff", "No earlier work is recorded for this folder."], preferences)
        root = identity.checkout_of(tx, core, found, folder)
        workspace = Workspace(root) if root else None
        saved = checkpoints.get(tx, found.id, checkpoint) if checkpoint else None
        until = saved.created_at if saved else None
        written = checkpoints.notes_of(tx, saved) if saved else notes.of_project(tx, found.id)
        tests = "project_id = %(id)s AND test IS NOT NULL AND created_at <= coalesce(%(until)s, created_at) ORDER BY id DESC LIMIT 20"
        recorded = notes.where(tx, tests, id=found.id, until=until)
        # Sessions from a wrong clock must not hide the real ones.
        sessions = recent.sessions(tx, found.id, workspace, until or core.now() + DAY)
        sessions = sessions or recent.sessions(tx, found.id, workspace, until)
    items = Items(sessions, workspace, core.calendar)
    header = [
        f"# Handoff: {line(found.name, 80)}",
        *_git_lines(workspace),
        *_since_lines(sessions, workspace, core.calendar),
    ]
    if saved:
        header.insert(
            1, f"From the checkpoint {checkpoint_line(saved, core.calendar)}, checked against today's repository."
        )
    everything = [*items.of_activity(recorded), *map(items.of_note, written), *preferences]
    return Pack(found.name, header, everything + (list(items.messages()) if include_messages else []))


def _git_lines(workspace: Workspace | None) -> list[str]:
    if workspace is None:
        return ["Its folder is not on this machine, so nothing could be checked."]
    if (status := workspace.status) is None:
        return ["No git here: files were checked, commits could not be."]
    branch = f"Branch {line(status.branch, 80)}" if status.branch else "Detached"
    head = (
        f"at {status.head[:7]} {quote(workspace.commits[0].subject, 70)}"
        if status.head and workspace.commits
        else "with no commit"
    )
    names = redact(first_few(status.dirty, 6, 300))
    return [f"{branch} {head}. " + (f"Dirty: {names}." if status.dirty else "No dirty files.")]


def _since_lines(sessions: list[recent.RecentSession], workspace: Workspace | None, calendar: Calendar) -> list[str]:
    if not sessions:
        return []
    last = max(
        [session for session in sessions if not session.elsewhere] or sessions, key=lambda session: session.last_at
    )
    said = (
        f"Last session: {SOURCES[last.source].label}, {calendar.stamp(last.last_at)} (session {line(last.name, 60)})."
    )
    if not (workspace and workspace.status):
        return [said]
    ended = max([last.last_at, *(call.ended_at or call.at for call in last.calls)]).timestamp()
    own = tuple(commit.sha for call in last.calls for commit in call.commits or () if commit.sha)
    new = list(
        takewhile(lambda commit: commit.time >= int(ended) and not commit.sha.startswith(own), workspace.commits)
    )
    listed = ", ".join(f"{commit.sha[:7]} {quote(commit.subject, 60)}" for commit in new[:3])
    changes = [f"{count(len(new), 'commit')} ({listed}{', …' if len(new) > 3 else ''})"] if new else []
    if last.branch and last.branch not in (workspace.status.branch, "HEAD"):
        changes.append(f"the branch changed from {line(last.branch, 60)}")
    if edited := [name for name in workspace.status.dirty[:200] if workspace.changed_at(name) > ended + 2]:
        changes.append(f"{count(len(edited), 'dirty file')} edited or deleted")
    return [f"{said} Since then: {'; '.join(changes) or 'nothing new in git'}."]


def fit(pack: Pack, budget: int = BUDGET, size: Callable[[str], int] = len) -> tuple[Pack, str]:
    """The pack with the whole items that fit, by priority, and its text. One unit is left for a closing newline."""
    places: Counter[str] = Counter()
    priorities = []
    for item in pack.items:
        _, first, step = SECTIONS[item.section]
        priorities.append(first - step * places[item.section] - (_STALE_PENALTY if item.label == "stale" else 0))
        places[item.section] += 1
    if size(text := _text(pack, pack.items)) < budget:
        return pack, text
    for header in (pack.header, pack.header[:2], pack.header[:1]):
        pack = Pack(pack.project, header, pack.items)
        if (room := budget - 1 - size(_text(pack, []))) >= 0:
            break
    else:
        return Pack(pack.project, [], []), "Budget too small; raise it."[: budget - 1]
    chosen, titled = set[int](), set[str]()
    for number in sorted(range(len(pack.items)), key=lambda number: -priorities[number]):
        item = pack.items[number]
        cost = size(f"{item}\n") + (0 if item.section in titled else size(f"## {SECTIONS[item.section][0]}\n"))
        if cost <= room:
            room -= cost
            chosen.add(number)
            titled.add(item.section)
    kept = [pack.items[number] for number in sorted(chosen)]
    return Pack(pack.project, pack.header, kept), _text(pack, kept)


def _text(pack: Pack, kept: list[Item]) -> str:
    rows = list(pack.header)
    for section, (title, _, _) in SECTIONS.items():
        if listed := [str(item) for item in kept if item.section == section]:
            rows += [f"## {title}", *(listed[::-1] if section == "message" else listed)]
    if left := Counter(item.section for item in pack.items) - Counter(item.section for item in kept):
        nouns = [count(number, _NOUNS.get(section, section.replace("_", " "))) for section, number in left.items()]
        rows.append(
            f"Left out: {', '.join(nouns)}. Raise the budget of context_resume (memcore resume --budget) for them."
        )
    return "\n".join([*rows, HISTORY_NOTICE])
