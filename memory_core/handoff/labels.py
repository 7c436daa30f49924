"""Checks a claim against the repository. `verified` always says what was checked, and claims no more."""

from datetime import datetime
from typing import Literal, NamedTuple

from memory_core.notes import mentions
from memory_core.notes.store import Note
from memory_core.projects.workspace import Workspace
from memory_core.text import line
from memory_core.turns.work import MadeCommit


class Label(NamedTuple):
    name: Literal["verified", "unverified", "assumption", "stale"]
    reason: str


NOTHING_TO_CHECK = Label("unverified", "nothing to check")
NO_FOLDER = Label("unverified", "the folder is not on this machine")
NO_GIT = Label("unverified", "git is not available here")
_WRITE_SLACK = 2
_COMMIT_STANDINGS = {"reverted": "was reverted", "elsewhere": "is not in this branch's history"}


def _some(names: list[str]) -> str:
    return line(", ".join(names[:2]), 160) + f" and {len(names) - 2} more" * (len(names) > 2)


def of_note(note: Note, workspace: Workspace | None) -> Label:
    if note.closed_at:
        return Label(
            "stale", f"since superseded by note {note.superseded_by}" if note.superseded_by else "since closed"
        )
    label = of_statement(
        note.content, note.files, note.created_at, workspace, planned=note.type in ("task", "objective")
    )
    return Label("assumption", "never confirmed") if note.type == "assumption" and label.name != "stale" else label


def of_statement(
    text: str, files: dict[str, str | None], written: datetime, workspace: Workspace | None, *, planned: bool = False
) -> Label:
    """A statement about what is `planned` may name a file that does not exist yet."""
    commits = mentions.commits_in(text)
    if workspace is None:
        return NO_FOLDER if files or commits else NOTHING_TO_CHECK
    now = {name: workspace.fingerprint(name) for name in files}
    standings = {sha: workspace.standing(sha) for sha in commits}
    if missing := [name for name, then in files.items() if now[name] is None and (then is not None or not planned)]:
        return Label("stale", f"{_some(missing)} missing")
    for sha, standing in standings.items():
        if standing in _COMMIT_STANDINGS:
            return Label("stale", f"commit {sha[:7]} {_COMMIT_STANDINGS[standing]}")
    if changed := [name for name, then in files.items() if then != "" and now[name] != then]:
        return Label("stale", f"{_some(changed)} changed since")
    if changed := [n for n, then in files.items() if then == "" and (workspace.modified(n) or 0) > written.timestamp()]:
        return Label("stale", f"{_some(changed)} written since")
    if absent := [name for name in files if now[name] is None]:
        return Label("unverified", f"{_some(absent)} not there yet")
    if unknown := [sha[:7] for sha, standing in standings.items() if standing == "unknown"]:
        return Label("unverified", f"{_some(unknown)} is no commit here") if workspace.status else NO_GIT
    folders = [name for name in files if now[name] == "folder"]
    checked = {
        "unchanged": [name for name in files if name not in folders],
        "present": folders,
        "in this branch": [c[:7] for c in commits],
    }
    found = [f"{_some(names)} {state}" for state, names in checked.items() if names]
    return Label("verified", f"{', '.join(found)}; the claim itself is not checked") if found else NOTHING_TO_CHECK


def of_edit(path: str, ended: datetime, workspace: Workspace | None) -> Label:
    if workspace is None:
        return NO_FOLDER
    if (modified := workspace.modified(path)) is None:
        return Label("stale", "missing")
    if modified > ended.timestamp() + _WRITE_SLACK:
        return Label("stale", "changed since")
    return Label("verified", "exists, not written since")


def of_commit(commit: MadeCommit, workspace: Workspace | None) -> Label:
    if workspace is None or workspace.status is None:
        return NO_GIT if workspace else NO_FOLDER
    namesake = next((other.sha for other in workspace.commits if other.subject == commit.subject), None)
    standing = workspace.standing(commit.sha or namesake or "")
    if standing == "present":
        return Label(
            "verified", "in this branch's history" if commit.sha else "this branch has a commit with that subject"
        )
    if standing != "reverted" and namesake:
        return Label("stale", f"rewritten: this branch has {namesake[:7]} with that subject")
    return Label("stale", _COMMIT_STANDINGS.get(standing, "is not in this repository").removeprefix("is "))


def of_test(
    ended: datetime,
    branch: str | None,
    elsewhere: bool,
    edited: list[str],
    workspace: Workspace | None,
    *,
    observed: bool,
) -> Label:
    """`edited` is what the transcripts show was changed afterwards."""
    status = workspace.status if workspace else None
    if status and branch and branch not in (status.branch, "HEAD"):
        return Label("stale", f"it ran on {line(branch, 60)}, not this branch")
    if elsewhere:
        return Label("unverified", "it ran in another worktree or clone")
    changed = workspace.changed_after(ended) if workspace else None
    if names := list(dict.fromkeys(edited + (changed or []))):
        return Label("stale", f"{_some(names)} changed after it")
    if changed is None:
        return Label("unverified", "too many files to check without git") if workspace else NO_FOLDER
    return (
        Label("verified", "no file has changed since")
        if observed
        else Label("unverified", "only reported; no file has changed since")
    )
