"""A pack's first lines: where git stands, and what has happened since the last session."""

import os
from itertools import takewhile

from ingest.masking import redact
from ingest.sources.known import SOURCES
from memory_core.base.days import Calendar
from memory_core.base.text import count, first_few, line, quote
from memory_core.projects.git import refusal
from memory_core.projects.workspace import Workspace
from memory_core.recall.handoff.recent import Prompt, RecentSession


def git_lines(workspace: Workspace | None) -> list[str]:
    if workspace is None:
        return ["Its folder is not on this machine, so nothing could be checked."]
    if (status := workspace.status) is None:
        if refused := refusal(workspace.root):
            return [
                f"Git refuses this repository: {refused.cause}. No commit was checked. Tell the user: {refused.remedy}"
            ]
        return ["No git here: files were checked, commits could not be."]
    branch = f"Branch {line(status.branch, 80)}" if status.branch else "Detached"
    head = (
        f"at {status.head[:7]} {quote(workspace.commits[0].subject, 70)}"
        if status.head and workspace.commits
        else "with no commit"
    )
    names = redact(first_few(status.dirty, 6, 300))
    return [f"{branch} {head}. " + (f"Dirty: {names}." if status.dirty else "No dirty files.")]


def beside_line(prompt: Prompt, calendar: Calendar) -> str:
    session = prompt.session
    which = f"{SOURCES[session.source].label}, {calendar.stamp(session.last_at)} (session {line(session.name, 60)})"
    return f"Beside it: {which}, last asked {quote(prompt.text, 160)} [turn {prompt.turn}]."


def since_lines(last: RecentSession, workspace: Workspace | None, calendar: Calendar) -> list[str]:
    how = ", run by a script" if last.scripted else ""
    where = f", in the worktree {line(os.path.basename(last.checkout), 60)}" if last.elsewhere else ""
    when = f"{calendar.stamp(last.last_at)}{how}{where}"
    said = f"Last session: {SOURCES[last.source].label}, {when} (session {line(last.name, 60)})."
    if last.elsewhere or not (workspace and workspace.status):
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
