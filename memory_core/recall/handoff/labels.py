"""Checks a claim against the repository. `verified` always says what was checked, and claims no more."""

import re
from typing import Literal, NamedTuple

from memory_core.base.text import first_few, line
from memory_core.history import work
from memory_core.projects.fates import Fate
from memory_core.projects.notes import mentions
from memory_core.projects.notes.store import Note
from memory_core.projects.workspace import Standing, Workspace
from memory_core.recall.handoff.runs import Run

Name = Literal["verified", "unverified", "assumption", "stale"]


class Label(NamedTuple):
    name: Name
    reason: str


NOTHING_TO_CHECK = Label("unverified", "nothing to check")
NO_FOLDER = Label("unverified", "the folder is not on this machine")
NO_GIT = Label("unverified", "git is not available here")
_PLANS = ("objective", "task")
_INTENTIONS = (*_PLANS, "constraint")
_SAYS_GONE = re.compile(
    r"(?i)\b(?:delet|remov|dropp|renam|mov|replac)(?:e|ed|ing)\b|\b(?:missing|no longer|there is no)\b"
)
_COMMIT_STANDINGS = {"reverted": "was reverted", "elsewhere": "is not in this branch's history"}


def of_note(note: Note, workspace: Workspace | None) -> Label:
    if note.closed_at:
        return Label(
            "stale", f"since superseded by note {note.superseded_by}" if note.superseded_by else "since closed"
        )
    label = _checked(note, workspace)
    return Label("assumption", "never confirmed") if note.type == "assumption" and label.name != "stale" else label


def _checked(note: Note, workspace: Workspace | None) -> Label:
    commits = mentions.commits_in(note.content)
    if workspace is None:
        return NO_FOLDER if note.files or commits else NOTHING_TO_CHECK
    now = {name: workspace.fingerprint(name) for name in note.files}
    standings = {sha[:7]: workspace.standing(sha) for sha in commits}
    if doubt := _lost(note, now, standings) or _changed(note, now, workspace):
        # That its code is gone is what a failed attempt says.
        return Label("unverified", doubt.reason) if note.type == "failed_attempt" else doubt
    if absent := [name for name in now if now[name] is None]:
        return Label("unverified", f"{first_few(absent)} not there{' yet' if note.type in _PLANS else ''}")
    if unknown := [sha for sha, standing in standings.items() if standing == "unknown"]:
        return Label("unverified", f"{first_few(unknown)} is no commit here") if workspace.status else NO_GIT
    checked = {
        "unchanged": [name for name in now if now[name] != "folder"],
        "present": [name for name in now if now[name] == "folder"],
        "in this branch": list(standings),
    }
    found = [f"{first_few(names)} {state}" for state, names in checked.items() if names]
    return Label("verified", f"{', '.join(found)}; the claim itself is not checked") if found else NOTHING_TO_CHECK


def _lost(note: Note, now: dict[str, str | None], standings: dict[str, Standing]) -> Label | None:
    """A note may be about a file that is yet to come, or about something having gone."""
    says_gone = bool(_SAYS_GONE.search(note.content))
    expected = says_gone or note.type in _INTENTIONS
    if missing := [name for name, then in note.files.items() if now[name] is None and not (then is None and expected)]:
        return Label("stale", f"{first_few(missing)} missing")
    for sha, standing in standings.items():
        if standing in _COMMIT_STANDINGS:
            says_so = standing == "reverted" and "revert" in note.content.lower()
            return Label("unverified" if says_so else "stale", f"commit {sha} {_COMMIT_STANDINGS[standing]}")
    return None


def _changed(note: Note, now: dict[str, str | None], workspace: Workspace) -> Label | None:
    """An imported note has no fingerprints of its time, so there the files' times must do."""
    written = note.created_at.timestamp()
    changed = [
        name
        for name, then in note.files.items()
        if ((workspace.modified(name) or 0) > written if then == "" else now[name] != then)
    ]
    # An edit outdates a description of a file, but neither lifts a rule nor finishes a task.
    name: Name = "unverified" if note.type in _INTENTIONS else "stale"
    return Label(name, f"{first_few(changed)} changed since") if changed else None


def of_commit(fate: Fate | None, trunk: str | None) -> Label:
    if fate is None:
        return NO_GIT
    if fate.state == "merged":
        return Label("verified", f"merged into {line(trunk or '', 60)}")
    if fate.state == "open":
        return Label("verified", "in this branch's history" if fate.here else "on another branch")
    if fate.state == "unknown":
        return Label("unverified", "not found in this repository")
    return Label("stale", "was reverted" if fate.state == "reverted" else "on no branch any more")


def of_test(run: Run, before: list[str], after: list[str], workspace: Workspace | None) -> Label:
    """`before` and `after` are the files that the transcripts show were edited on either side of the run."""
    status = workspace.status if workspace else None
    other_branch = status and run.branch and run.branch not in (status.branch, "HEAD")
    away = f"it ran on {line(run.branch or '', 60)}, not this branch"
    if run.elsewhere:
        return Label("stale", away) if other_branch else Label("unverified", "it ran in another worktree or clone")
    once_there = [*before, *run.untracked]
    changed = workspace.changed_after(run.ended, once_there) if workspace else None
    same = workspace.only_switched(run.ended, changed, before) if workspace and changed else set()
    if names := list(dict.fromkeys(after + [name for name in changed or () if name not in same])):
        if other_branch:
            return Label("stale", away)
        code = [name for name in names if not work.is_document(name)]
        if workspace and not code:  # A written file hides those that were moved or deleted.
            code = workspace.changed_after(run.ended, once_there, but={*names, *same}) or []
        # A test may read Markdown too, so the run is not verified either.
        return Label("stale" if code else "unverified", f"{first_few(code or names)} changed after it")
    if same:
        return Label("unverified", "the branch was switched since, but the files are the same")
    if changed is None:
        return Label("unverified", "too many files to check without git") if workspace else NO_FOLDER
    if workspace and (names := workspace.tracked_written_after(run.began)):
        return Label("unverified", f"{first_few(names)} changed while its command ran")
    if other_branch:
        return Label("unverified", f"{away}; no file has changed since")
    if not run.observed:
        return Label("unverified", "only reported; no file has changed since")
    return Label("verified", "no file has changed since")
