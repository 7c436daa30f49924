"""Puts the commands together. An expected failure is one sentence, not a traceback."""

import functools
import io
import sys
from importlib import import_module
from typing import Annotated, Any

import typer

from ingest.sources.known import labels
from memory_core import __version__
from memory_core.base import deadlines
from memory_core.base.errors import MemcoreError
from memory_core.doors.cli.console import invoke, say, warn

_COMMANDS = ("daily", "handoff", "lessons", "narrate", "transfer", "running", "setup")
_GROUPS = ("memory", "candidates", "sessions", "notes", "checkpoint", "projects", "codex", "db")
_JOBS = {"ingest", "nightly", "index", "db", "import", "setup", "serve"}
"""These wait their turn behind another writer. Any other command soon says that it cannot."""


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"memcore {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


@functools.cache
def command(only: str | None = None) -> Any:
    """With all commands, or `only` those of one module, which spares the imports of the rest."""
    app = typer.Typer(
        help=f"Local memory for {labels('and')}. Start with `memcore review`.",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [only] if only else _COMMANDS + _GROUPS:
        commands = import_module(f"{__package__}.{name}").app
        if name in _GROUPS:
            app.add_typer(commands, name=name, no_args_is_help=True)
        else:
            app.add_typer(commands)
    return typer.main.get_command(app)


def run(arguments: list[str], only: str | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace", line_buffering=True)  # So Typer sees a closed pipe.
    try:
        with deadlines.limited(wait=deadlines.JOB_WAIT if _JOBS.intersection(arguments[:1]) else deadlines.WRITE_WAIT):
            invoke(command(only), arguments)
    except MemcoreError as error:
        warn(f"memcore: {error}")
        return 1
    except OSError as error:
        warn(
            f"memcore: {error.filename or 'a file'}: {error.strerror}. Check the path, its permissions and the free space."
        )
        return 1
    except SystemExit as exited:
        return int(exited.code or 0)
    return 0
