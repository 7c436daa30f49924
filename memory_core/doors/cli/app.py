"""Puts the commands together. An expected failure is one sentence, not a traceback."""

import functools
import io
import sys
from typing import Annotated

import typer

from ingest.sources.known import labels
from memory_core import __version__
from memory_core.base import deadlines
from memory_core.base.errors import MemcoreError
from memory_core.doors.cli import (
    candidates,
    checkpoint,
    codex,
    daily,
    db,
    handoff,
    lessons,
    memory,
    narrate,
    notes,
    projects,
    running,
    sessions,
    setup,
    transfer,
)
from memory_core.doors.cli.console import invoke, say, warn

app = typer.Typer(
    help=f"Local memory for {labels('and')}. Start with `memcore review`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (daily, handoff, lessons, narrate, transfer, running, setup):
    app.add_typer(commands.app)
for group in (memory, candidates, sessions, notes, checkpoint, projects, codex, db):
    app.add_typer(group.app, name=group.__name__.rpartition(".")[2], no_args_is_help=True)


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"memcore {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


command = functools.cache(lambda: typer.main.get_command(app))
_JOBS = {"ingest", "nightly", "index", "db", "import", "setup", "serve"}
"""These wait their turn behind another writer. Any other command soon says that it cannot."""


def run(arguments: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        with deadlines.limited(wait=deadlines.JOB_WAIT if _JOBS.intersection(arguments[:1]) else deadlines.WRITE_WAIT):
            invoke(command(), arguments)
    except MemcoreError as error:
        warn(f"memcore: {error}")
        return 1
    except OSError as error:
        warn(
            f"memcore: {error.filename or 'a file'}: {error.strerror}. Check the path, its permissions and the free space."
        )
        return 1
    return 0
