"""`memcore codex`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from memory_core.base.errors import MemcoreError
from memory_core.clients.rescue import homes, listing, planning, render, threads, undoing, writing
from memory_core.clients.rescue.homes import Home
from memory_core.clients.rescue.journal import Journal
from memory_core.clients.rescue.planning import Options
from memory_core.clients.rescue.steps import Plan
from memory_core.doors.cli import sessions
from memory_core.doors.cli.console import AsJson, Limit, Output, core, deliver, progress, say, show, warn
from memory_core.recall import markdown
from memory_core.recall.sessions import details

app = typer.Typer(help="Find and bring back Codex threads that left its list.")

Homes = Annotated[list[Path] | None, typer.Option("--home", help="A Codex home. Repeatable. Default: those found.")]
Ids = Annotated[list[str] | None, typer.Argument(help="Thread ids, or unique starts of them.")]
Everything = Annotated[bool, typer.Option("--all", help="Every thread.")]
Provider = Annotated[str | None, typer.Option(help="Default: the provider that the home is now configured with.")]
Model = Annotated[str | None, typer.Option(help="Default: each thread keeps its model.")]
Strip = Annotated[
    bool, typer.Option("--strip-encrypted", help="Drop encrypted reasoning, which another provider may reject.")
]
Force = Annotated[bool, typer.Option("--force-active", help="Include threads written in the last 60 s.")]
Apply = Annotated[bool, typer.Option("--apply", help="Do it. Without this, only the plan is shown.")]
ByProvider = Annotated[str | None, typer.Option(help="Only threads of this provider.")]
ByFolder = Annotated[str | None, typer.Option(help="Only threads whose folder has this in its path.")]

_given_first: list[Path] = []


@app.callback()
def _before(home: Homes = None) -> None:
    _given_first[:] = home or []
    try:
        with core().lock("rescue"):
            for backup in undoing.recover(core()):
                warn(f"The {backup.command} of {backup.id} was interrupted, and has now been undone.")
    except MemcoreError as error:
        warn(f"An interrupted write is not undone yet. {error}")


def _homes(given: list[Path] | None) -> list[Home]:
    return homes.discover(core().settings, [*_given_first, *(given or ())])


@app.command()
def doctor(home: Homes = None, as_json: AsJson = False) -> None:
    """Each home's layout and databases, its threads by provider, and which are hidden and why."""
    found = [render.diagnosis(threads.scan(each)) for each in _homes(home)]
    show(found, "\n\n".join(map(render.diagnosis_text, found)), as_json)


@app.command("list")
def list_threads(
    home: Homes = None,
    provider: ByProvider = None,
    folder: ByFolder = None,
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """Threads of all homes, the latest first."""
    search("", home, provider, folder, limit, as_json)


@app.command()
def search(
    text: str,
    home: Homes = None,
    provider: ByProvider = None,
    folder: ByFolder = None,
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """Threads by id, title, provider, folder or what was said."""
    found = listing.listed(core(), _homes(home), text=text, provider=provider, folder=folder)[:limit]
    show(found, "\n".join(render.thread_line(thread, core().calendar) for thread in found) or "No threads.", as_json)


def _thread(name: str, home: list[Path] | None) -> listing.Listed:
    found = _homes(home)
    chosen = threads.choose([thread for each in found for thread in threads.scan(each).threads.values()], [name])[0]
    return next(
        row for row in listing.listed(core(), found) if (row.id, row.home) == (chosen.id, str(chosen.home.path))
    )


@app.command("show")
def show_thread(name: sessions.SessionId, home: Homes = None, as_json: AsJson = False) -> None:
    """`sessions show`, with Codex's own columns, summary and memory."""
    thread = _thread(name, home)
    if as_json:
        return show(details(core(), thread.id) | msgspec.to_builtins(thread), "", as_json)
    say(render.thread_line(thread, core().calendar) + render.native_text(thread) + "\n")
    return sessions.show_session(thread.id)


@app.command()
def export(name: sessions.SessionId, home: Homes = None, output: Output = None) -> None:
    """`sessions export`, with Codex's own summary and memory."""
    thread = _thread(name, home)
    _, text = markdown.session_markdown(core(), thread.id)
    deliver([text + render.native_text(thread)], output)


@app.command()
def bridge(name: sessions.SessionId, home: Homes = None, clipboard: sessions.Clipboard = False) -> None:
    """`sessions bridge`, for a thread of any home."""
    sessions.bridge(_thread(name, home).id, clipboard)


@app.command()
def retag(
    ids: Ids = None,
    everything: Everything = False,
    provider: Provider = None,
    model: Model = None,
    strip: Strip = False,
    force: Force = False,
    home: Homes = None,
    apply: Apply = False,
    as_json: AsJson = False,
) -> None:
    """Make threads visible and resumable under a provider. Without --home, --all means Codex's current home."""
    options = Options(_selection(ids, everything), provider, model, strip, force)
    _write(lambda: planning.in_place("retag", _where(home, ids), options), apply, as_json)


@app.command()
def restore(
    ids: Ids = None,
    everything: Everything = False,
    to: Annotated[Path | None, typer.Option(help="Default: Codex's current home.")] = None,
    provider: Provider = None,
    model: Model = None,
    strip: Strip = False,
    force: Force = False,
    home: Homes = None,
    apply: Apply = False,
    as_json: AsJson = False,
) -> None:
    """Copy threads, with their ancestors, into another home. One that is already there is retagged."""
    options = Options(_selection(ids, everything), provider, model, strip, force)
    target = homes.named(core().settings, to) if to else homes.primary(core().settings)
    _write(lambda: planning.restore(_homes(home), target, options), apply, as_json)


@app.command()
def reindex(force: Force = False, home: Homes = None, apply: Apply = False, as_json: AsJson = False) -> None:
    """Repair missing or stale index rows and paths."""
    _write(lambda: planning.in_place("reindex", _where(home, None), Options(force_active=force)), apply, as_json)


def _selection(ids: list[str] | None, everything: bool) -> list[str]:
    if bool(ids) == everything:
        raise MemcoreError("Give either thread ids or --all. `memcore codex list` gives the ids.")
    return ids or []


def _where(home: list[Path] | None, ids: list[str] | None) -> list[Home]:
    return _homes(home) if home or _given_first or ids else [homes.primary(core().settings)]


def _write(make_plan: Callable[[], Plan], apply: bool, as_json: bool) -> None:
    with progress("Writing threads" if apply else "Reading threads") as advance:
        plan, backup = writing.apply(core(), make_plan, advance) if apply else (make_plan(), None)
    show(render.plan_data(plan, backup), render.plan_text(plan, backup, applied=apply), as_json)
    if plan.refused and (apply or not plan.steps):
        raise typer.Exit(1)


@app.command()
def backups(as_json: AsJson = False) -> None:
    """The backup of each write, the latest first."""
    found = Journal(core().settings.home).all()
    data = [
        {"id": b.id, "command": b.command, "at": b.at, "state": b.state, "threads": [e.thread for e in b.entries]}
        for b in found
    ]
    show(data, "\n".join(render.backup_line(backup, core().calendar) for backup in found) or "No backups.", as_json)


@app.command()
def rollback(
    name: Annotated[str | None, typer.Argument(metavar="ID", help="Default: the latest.")] = None,
    force: Force = False,
    home: Annotated[list[Path] | None, typer.Option("--home", hidden=True)] = None,
    apply: Apply = False,
) -> None:
    """Undo a write. Turns and forks made since then survive."""
    backup, undos = undoing.roll_back(core(), name, apply=apply, force_active=force)
    say(render.rollback_text(backup, undos, applied=apply))
