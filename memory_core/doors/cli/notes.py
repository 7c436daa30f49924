"""`memcore notes`."""

from typing import Annotated

import typer

from memory_core.doors.cli.console import AsJson, Id, Project, core, folder, say, show
from memory_core.projects.notes import browsing, render, writes

app = typer.Typer(help="List and close this project's notes.")


@app.command("list")
def list_notes(
    closed: Annotated[bool, typer.Option("--all", help="Include closed and superseded notes.")] = False,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Notes, the newest first."""
    notes = browsing.listed(core(), project, folder(), closed=closed)
    show(notes, "\n".join("- " + render.note_line(note, core().calendar) for note in notes) or "No notes.", as_json)


@app.command()
def close(note_id: Id) -> None:
    """Mark a task done or a blocker gone. It stays in the history."""
    say(f"Closed {render.note_line(writes.close(core(), note_id), core().calendar)}")
