"""What the user does to a note that is already there. Each writes a new note, so that the past stays as it was."""

from memory_core.core import Core
from memory_core.projects import registry
from memory_core.projects.notes import browsing, writes
from memory_core.projects.notes.store import Note


def replace(core: Core, note_id: int, content: str) -> Note:
    """If another open note of its type says `content` already, that one takes its place."""
    old = browsing.get(core, note_id)
    project = registry.name_of(core, old.project_id)
    return writes.remember(core, project, None, old.type, content, "user", supersedes=old.id).note


def reaffirm(core: Core, note_id: int) -> Note:
    """Say that a note holds for the files as they are now, though it was closed or replaced. What replaced it ends."""
    note = latest = browsing.get(core, note_id)
    while latest.superseded_by:
        latest = browsing.get(core, latest.superseded_by)
    project, standing = registry.name_of(core, note.project_id), None if latest.closed_at else latest.id
    return writes.remember(
        core, project, None, note.type, note.content, "user", files=list(note.files), supersedes=standing
    ).note
