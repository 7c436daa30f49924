"""What the commands share: the caller, common options, output and progress."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Annotated, Any

import msgspec
import typer

from ingest.sources.known import names
from memory_core.base import notices
from memory_core.base.errors import MemcoreError
from memory_core.base.settings import load_settings
from memory_core.base.text import MAX_ID, printable
from memory_core.core import Core
from memory_core.doors import caller
from memory_core.doors.link import project_folder
from memory_core.store.archive import replacing


def default_if_blank(option: typer.CallbackParam, value: str | None) -> object:
    return (value or "").strip() or option.default


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Id = Annotated[int, typer.Argument(min=1, max=MAX_ID)]
Limit = Annotated[int, typer.Option(min=1, max=MAX_ID, help="The maximum number to show.")]
Offset = Annotated[int, typer.Option(min=0, max=MAX_ID, help="How many to skip.")]
Project = Annotated[
    str | None, typer.Option(help="A project's name or folder, `current` or `all`.", callback=default_if_blank)
]
Source = Annotated[str | None, typer.Option(help=f"{names()}.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]

_STYLES = {r"(?m)^#{1,3} .*$": "1", r"\[(?:memory|turn|card|candidate|note) \d+\]": "2"}


def _caller(*, tolerant: bool = False) -> caller.Caller:
    if caller.current.get(None) is None:
        caller.current.set(caller.Caller(Core.tolerant() if tolerant else Core(load_settings()), project_folder()))
    return caller.current.get()


def _remote() -> caller.Caller | None:
    """The caller, if the service is running this command for another process."""
    active = caller.current.get(None)
    return active if active and active.out else None


def core(*, tolerant: bool = False) -> Core:
    return _caller(tolerant=tolerant).core


def folder() -> str | None:
    return _caller().folder


def say(text: str) -> None:
    remote, text = _remote(), printable(text)
    out = remote.out if remote else sys.stdout
    colour = remote.colour if remote else sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    if colour and sys.platform != "win32":
        for pattern, style in _STYLES.items():
            text = re.sub(pattern, f"\x1b[{style}m\\g<0>\x1b[0m", text)
    print(text, file=out)


def warn(text: str) -> None:
    print(printable(text), file=remote.err if (remote := _remote()) else sys.stderr)


def invoke(command: Any, arguments: list[str], *, standalone: bool = True) -> None:
    """Run a command line, and then print its notices."""
    with notices.collecting() as told:
        try:
            command.main(arguments, prog_name="memcore", standalone_mode=standalone)
        finally:
            for notice in told:
                warn(notice)


def show(value: object, text: str, as_json: bool) -> None:
    """Print a result: as data, or in the words that MCP clients get too."""
    if not as_json:
        return say(text)
    data = msgspec.json.format(msgspec.json.encode(value, enc_hook=str)).decode()
    escaped = re.sub("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda found: f"\\u{ord(found[0]):04x}", data)
    return print(escaped, file=_caller().out or sys.stdout)


def deliver(lines: Iterable[str], path: Path | None) -> None:
    """Write a document to a file, whole or not at all, or to standard output."""
    if path is None:
        out = _caller().out or sys.stdout
        # `lines` may hold a transaction open, which must end even if nobody reads the pipe.
        with SpooledTemporaryFile(1 << 20, "w+", encoding="utf-8", errors="replace", newline="") as spool:
            for text in lines:
                print(printable(text) if out.isatty() else text, file=spool)
            spool.seek(0)
            shutil.copyfileobj(spool, out)
        return
    with replacing(Path(folder() or "", path)) as file:
        file.writelines(f"{text}\n".encode() for text in lines)
    say(f"Wrote {path}")


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    try:
        agreed = typer.confirm(question)
    except typer.Abort:
        agreed = False
    if not agreed:
        raise MemcoreError("Nothing was changed. Answer y, or pass --yes.")


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal; elsewhere nothing."""
    if _remote() or not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
