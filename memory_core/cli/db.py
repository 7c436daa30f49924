"""`memcore db`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from memory_core import backups
from memory_core.cli.console import AsJson, Yes, confirm, core, say, show

app = typer.Typer(help="Back up and restore the store.")


@app.command()
def backup(
    path: Annotated[str | None, typer.Argument(help="Default: a new file in the home's `backups`.")] = None,
) -> None:
    """Write the whole store to one file."""
    if path and path.endswith(("/", os.sep)):
        os.makedirs(path, exist_ok=True)
    say(f"Backed up to {backups.back_up(core(), Path(path) if path else None)}")


@app.command()
def restore(path: Path, yes: Yes = False) -> None:
    """Replace the store with a backup. What it held is backed up first."""

    confirm(f"Replace what the store holds with {path}?", yes or not backups.holds_anything(core()))
    say(backups.restored_text(path, backups.restore(core(), path)))


@app.command("backups")
def list_backups(as_json: AsJson = False) -> None:
    """The backups in the home, the latest first."""
    files = sorted(backups.folder(core()).glob("*.zip"), key=lambda file: -file.stat().st_mtime)
    found = [{"path": str(file), "bytes": file.stat().st_size} for file in files]
    show(found, "\n".join(f"{file} ({file.stat().st_size / 1e6:,.1f} MB)" for file in files) or "No backups.", as_json)
