"""`memcore checkpoint`."""

from typing import Annotated

import typer

from memory_core.doors.cli.console import AsJson, Project, core, folder, show
from memory_core.doors.cli.handoff import Budget, Messages
from memory_core.projects.notes import checkpoints, render
from memory_core.recall import projects
from memory_core.recall.handoff import pack

app = typer.Typer(help="Name a moment of this project, and come back to it.")


@app.command()
def create(
    name: Annotated[str | None, typer.Argument(help="Default: the time.")] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Record which notes are open and where git stands."""
    made = checkpoints.create(core(), project, folder(), name)
    show(made, f"Saved the checkpoint {render.checkpoint_line(made, core().calendar)}", as_json)


@app.command("list")
def list_checkpoints(project: Project = None, as_json: AsJson = False) -> None:
    """Checkpoints, the newest first."""
    found = checkpoints.of_caller(core(), project, folder())
    show(found, render.checkpoint_list(found, core().calendar), as_json)


@app.command("show")
def show_checkpoint(
    name: str,
    budget: Budget = pack.BUDGET,
    include_messages: Messages = False,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """The handoff as of a checkpoint, checked against the repository as it is now."""
    handoff = projects.handoff(core(), project, folder(), budget, messages=include_messages, checkpoint=name)
    show(handoff.pack, handoff.text, as_json)


@app.command()
def diff(
    before: str,
    after: Annotated[str, typer.Argument()] = checkpoints.NOW,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """The notes that changed between two checkpoints, and the commits."""
    result = checkpoints.compare(core(), project, folder(), before, after)
    show(result, render.diff_text(result, core().calendar), as_json)
