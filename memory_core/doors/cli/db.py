"""`memcore db`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from memory_core.doors.cli.console import AsJson, Yes, confirm, core, say, show
from memory_core.store import lineage
from memory_core.upkeep import backups, restoring

app = typer.Typer(help="Back up and restore the store.")

Replace = Annotated[bool, typer.Option("--replace", help="When restoring, drop what only the store has.")]


@app.command()
def backup(
    path: Annotated[str | None, typer.Argument(help="Default: a new file in the home's `backups`.")] = None,
) -> None:
    """Write the whole store to one file."""
    if path and path.endswith(("/", os.sep)):
        os.makedirs(path, exist_ok=True)
    say(f"Backed up to {backups.back_up(core(), Path(path) if path else None)}")


@app.command()
def restore(path: Path, replace: Replace = False, yes: Yes = False) -> None:
    """Bring a backup back, and keep what only the store has. What the store held is backed up first."""
    restore_from(restoring.open_backup(path), replace=replace, yes=yes)


def restore_from(source: restoring.Source, *, replace: bool, yes: bool) -> None:
    with lineage.quietly():
        if restoring.is_imported(core(), source, replace=replace):
            return say(f"{source.path} is already imported, and the store has not changed since. Nothing was changed.")
        if not yes and backups.holds_anything(core()):
            say(restoring.preview_text(core(), source, restoring.preview(core(), source), replace=replace))
            confirm("Restore it?", yes)
        restored = restoring.restore(core(), source, replace=replace)
    return say(restoring.restored_text(core(), source, restored, replace=replace))


@app.command()
def accept() -> None:
    """Go on with a new store, without restoring the earlier one. Its automatic backups then rotate out as usual."""
    if backups.accept_store(core()):
        say(
            "This store is now the one in use. The earlier store's automatic backups will be replaced and rotate out: "
            f"to keep one, copy it out of {backups.folder(core())}"
        )
    else:
        say("This store is already the one in use. Nothing was changed.")


@app.command("backups")
def list_backups(as_json: AsJson = False) -> None:
    """The backups in the home, the latest first."""
    files = sorted(backups.folder(core()).glob("*.zip"), key=lambda file: -file.stat().st_mtime)
    found = [{"path": str(file), "bytes": file.stat().st_size} for file in files]
    show(found, "\n".join(f"{file} ({file.stat().st_size / 1e6:,.1f} MB)" for file in files) or "No backups.", as_json)
