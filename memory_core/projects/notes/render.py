"""Notes and checkpoints as text."""

from memory_core.base.days import Calendar
from memory_core.base.text import MAX_STATEMENT, count, line, quote
from memory_core.projects.notes.checkpoints import Checkpoint, Commits, Diff
from memory_core.projects.notes.store import Note
from memory_core.projects.notes.writes import Written


def author(note: Note) -> str:
    if note.test:
        return "observed by memcore test" if note.test.observed else "reported by an agent"
    return {"user": "the user", "agent": "an agent"}.get(note.source) or line(note.source, 60)


def note_line(note: Note, calendar: Calendar, limit: int = MAX_STATEMENT) -> str:
    details = [f"{author(note)}, {calendar.day(note.created_at)}"]
    if note.files:
        names = [f"{name} (missing)" if seen is None else name for name, seen in note.files.items()]
        details.append("files: " + line(", ".join(names), 300))
    if note.closed_at:
        ending = f"superseded by note {note.superseded_by}" if note.superseded_by else "closed"
        details.append(f"{ending} on {calendar.day(note.closed_at)}")
    return f"[note {note.id}] {note.type.replace('_', ' ')}: {quote(note.content, limit)} ({'; '.join(details)})"


def written(result: Written, calendar: Calendar) -> str:
    rows = [f"{'Stored' if result.is_new else 'Already stored as'} {note_line(result.note, calendar, 300)}"]
    if result.closed:
        rows.append(f"It replaces {note_line(result.closed, calendar, 300)}")
    if result.finished:
        rows.append(f"Closed {note_line(result.finished, calendar, 300)}")
    return "\n".join(rows)


def checkpoint_line(checkpoint: Checkpoint, calendar: Calendar) -> str:
    place = " at ".join(filter(None, [checkpoint.branch, checkpoint.commit and checkpoint.commit[:7]]))
    details = [calendar.stamp(checkpoint.created_at), line(place), count(len(checkpoint.note_ids), "open note")]
    return f"{quote(checkpoint.name)} ({'; '.join(filter(None, details))})"


def checkpoint_list(checkpoints: list[Checkpoint], calendar: Calendar) -> str:
    return "\n".join("- " + checkpoint_line(checkpoint, calendar) for checkpoint in checkpoints) or "No checkpoints."


def _commit_rows(title: str, commits: Commits | None) -> list[str]:
    if not commits or not commits.total:
        return []
    rows = [f"{title}:", *(f"- {commit.sha[:7]} {quote(commit.subject, 200)}" for commit in commits.latest)]
    if earlier := commits.total - len(commits.latest):
        rows.append(f"- and {count(earlier, 'earlier commit')}")
    return rows


def diff_text(diff: Diff, calendar: Calendar) -> str:
    def brief(note: Note) -> str:
        return note_line(note, calendar, 400)

    sections = {
        "Added": [f"- {brief(note)}" for note in diff.added],
        "Removed": [f"- {brief(note)}" for note in diff.removed],
        "Superseded": [f"- {brief(old)}\n  by {brief(new)}" for old, new in diff.superseded],
        "Written and closed in between": [f"- {brief(note)}" for note in diff.finished],
    }
    rows = [row for title, listed in sections.items() if listed for row in (f"{title}:", *listed)]
    heading = f"From {checkpoint_line(diff.before, calendar)} to {checkpoint_line(diff.after, calendar)}"
    commits = _commit_rows("Commits gained", diff.commits_gained) + _commit_rows("Commits lost", diff.commits_lost)
    if diff.commits_gained is None and diff.before.commit != diff.after.commit:
        commits = ["Git cannot list the commits between them here."]
    return "\n".join([heading, *(rows or ["No note changed."]), *commits])
