"""`memcore lessons`."""

from typing import Annotated

import typer

from memory_core.doors.cli.console import AsJson, Project, core, folder, show
from memory_core.history.lessons.render import lesson_line
from memory_core.memories.sharing import InstructionFile
from memory_core.recall import lessons

app = typer.Typer()


@app.command("lessons")
def list_lessons(
    dismiss: Annotated[str | None, typer.Option(metavar="ID", help="Never tell or list this lesson again.")] = None,
    write: Annotated[str | None, typer.Option(metavar="ID", help="Add this lesson to the project's file.")] = None,
    to: Annotated[InstructionFile, typer.Option(help="The file for --write.")] = "AGENTS.md",
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Commands that were misused in this project, and what worked instead."""
    calendar = core().calendar
    if write is not None and dismiss is not None:
        raise typer.BadParameter("Give --write or --dismiss, one at a time.")
    if write is not None:
        written = lessons.write(core(), project, folder(), write, to)
        show(written, written.text, as_json)
        return
    if dismiss is not None:
        lesson = lessons.dismiss(core(), project, folder(), dismiss)
        show(lesson, f"Dismissed: {lesson_line(lesson, calendar)}", as_json)
        return
    found = lessons.listed(core(), project, folder())
    show(
        found, "\n".join(f"{lesson.id}  {lesson_line(lesson, calendar)}" for lesson in found) or "No lessons.", as_json
    )
