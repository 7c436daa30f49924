"""`memcore projects`."""

import os
import shlex
from typing import Annotated

import typer

from memory_core.base.text import count, line
from memory_core.doors.cli.console import AsJson, core, folder, say, show
from memory_core.doors.cli.daily import read_transcripts
from memory_core.projects import registry
from memory_core.recall import projects

app = typer.Typer(help="List, add and re-link projects.")


@app.command("list")
def list_projects(as_json: AsJson = False) -> None:
    """Projects, the latest first."""
    read_transcripts()
    found = projects.listed(core())
    show(found, "\n".join(map(_describe, found)) or "No projects.", as_json)


def _describe(project: registry.Listed) -> str:
    places = [path if os.path.isdir(path) else f"{path} (gone)" for path in project.folders] + [project.remote or ""]
    last = f", last on {core().calendar.day(project.last_at)}" if project.last_at else ""
    size = f"{count(project.sessions, 'session')}, {count(project.notes, 'open note')}{last}"
    return f"{line(project.name)}: {size}; {line(', '.join(filter(None, places)), 400)}"


@app.command()
def add(
    path: Annotated[str, typer.Argument(help="Its folder.")] = ".",
    name: Annotated[str | None, typer.Option(help="A new name, or that of the project which moved here.")] = None,
) -> None:
    """Make a folder a project, or re-link one that moved."""
    read_transcripts()
    project, moved = registry.add(core(), place := os.path.abspath(os.path.join(folder() or "", path)), name)
    say(f"{'Re-linked' if moved else 'Added'} the project {line(project.name)} at {place}")


@app.command()
def remove(name: str) -> None:
    """Take a project off the list. Its history is kept."""
    project = registry.remove(core(), name, folder())
    say(
        f"Removed {line(project.name)} from the list; `memcore projects add` puts it back. Its history is kept: "
        f"`memcore forget project {shlex.quote(project.name)}` erases it, and `exclude` in config.toml stops its capture."
    )
