"""`memcore import` and `memcore export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from memory_core.base.errors import MemcoreError
from memory_core.doors.cli.console import Output, Project, Yes, core, deliver, folder, say, warn
from memory_core.doors.cli.daily import read_transcripts
from memory_core.doors.cli.db import Replace, restore_from
from memory_core.memories.candidates import adopting
from memory_core.memories.native import findings as native
from memory_core.projects.notes.importing import import_notes
from memory_core.recall import markdown
from memory_core.upkeep import transfer

app = typer.Typer()


@app.command("import")
def import_file(
    file: Annotated[Path | None, typer.Argument(metavar="[PATH]", show_default=False)] = None,
    everything: Annotated[
        bool, typer.Option("--native", help="Find the clients' memories and instruction files, and this project's.")
    ] = False,
    project: Project = None,
    replace: Replace = False,
    yes: Yes = False,
) -> None:
    """Offer a CLAUDE.md, an AGENTS.md or a client's memories as candidates; read JSON Lines notes; or restore an export."""
    if everything == (file is not None) or (everything and project):
        raise MemcoreError("Give a file or folder to import, or --native alone to find them.")
    if file is None or native.is_native(file):
        return _adopt(file, project)
    if not transfer.is_export(file):
        return say(import_notes(core(), file, project, folder()).text)
    return restore_from(transfer.open_export(file), replace=replace, yes=yes)


def _adopt(path: Path | None, project: str | None) -> None:
    read_transcripts()  # The sessions tell which project a client's notes are about.
    adopted = adopting.adopt(core(), path, project, folder()) if path else adopting.adopt_native(core(), folder())
    for problem in adopted.problems:
        warn(problem)
    say(adopted.text)


@app.command()
def export(
    file: Annotated[Path | None, typer.Argument(help="Default: standard output.")] = None,
    form: Annotated[
        Literal["markdown", "jsonl"] | None,
        typer.Option("--format", help="Default: jsonl for a .jsonl file, else markdown."),
    ] = None,
    output: Output = None,
) -> None:
    """Write memories, notes and cards as Markdown, or the whole store as JSON Lines."""
    read_transcripts()
    file = file or output
    whole = form == "jsonl" or (form is None and file is not None and file.suffix == ".jsonl")
    deliver(transfer.export_lines(core()) if whole else markdown.store_markdown(core()), file)
