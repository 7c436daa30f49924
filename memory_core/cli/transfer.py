"""`memcore import` and `memcore export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from memory_core import backups, markdown, transfer
from memory_core.cli.console import Output, Project, Yes, confirm, core, deliver, folder, say
from memory_core.cli.daily import read_transcripts
from memory_core.notes.importing import import_notes

app = typer.Typer()


@app.command("import")
def import_file(file: Path, project: Project = None, yes: Yes = False) -> None:
    """Read notes from JSON Lines into this project, or restore a whole export."""
    if not transfer.is_export(file):
        return say(import_notes(core(), file, project, folder()).text)
    if transfer.is_imported(core(), file):
        return say(f"{file} is already imported. Nothing was changed.")
    confirm(f"Replace what the store holds with {file}?", yes or not backups.holds_anything(core()))
    return say(backups.restored_text(file, transfer.import_store(core(), file)))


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
