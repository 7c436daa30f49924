"""Commands for daily use."""

import asyncio
import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer

from memory_core.base.errors import MemcoreError
from memory_core.core import Core
from memory_core.doors import link
from memory_core.doors.cli.console import AsJson, Project, Source, core, folder, progress, say, show, warn
from memory_core.history.capture import Report, catch_up
from memory_core.history.render import problems
from memory_core.recall import lookup
from memory_core.recall import review as reviews
from memory_core.recall.search import files, history
from memory_core.recall.search.render import results_text
from memory_core.recall.search.scope import Filters
from memory_core.upkeep import upgrading

app = typer.Typer()

Day = Annotated[
    str, typer.Argument(help="YYYY-MM-DD, `today`, `yesterday`, `latest`, `A..B`, `week`, `last-week` or `month`.")
]
NoOpen = Annotated[bool, typer.Option("--no-open", help="Only print the address.")]
Full = Annotated[bool, typer.Option("--full", help="List everything, not the short form.")]


def read_transcripts() -> Report:
    """Catch up where the user can see how far it is, and what could not be read."""
    with progress("Reading transcripts") as advance:
        report = catch_up(core(), progress=advance)
    with progress("Upgrading the store") as advance:
        upgrading.before_reading(core(), advance)
    for problem in problems(report):
        warn(problem)
    return report


@app.command()
def review(day: Day = "latest", full: Full = False, as_json: AsJson = False) -> None:
    """A day's card, with your memories and what awaits your decision."""
    read_transcripts()
    result = reviews.daily_review(core(), day, folder=folder(), whole_day=True)
    show(result, reviews.review_text(core(), result, full=full), as_json)


@app.command()
def card(day: Day = "latest", full: Full = False, as_json: AsJson = False) -> None:
    """What you did on a day, or in a range of days."""
    read_transcripts()
    entry = reviews.daily_card(core(), day)
    show(entry, reviews.card_text(core(), entry, full=full), as_json)


@app.command()
def search(
    query: Annotated[
        list[str] | None, typer.Argument(help='Words or a question. "Quoted phrases" match exactly.')
    ] = None,
    file: Annotated[str | None, typer.Option(help="List what was done to this file or folder, and why.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The maximum number of turns.")] = 10,
    project: Project = None,
    source: Source = None,
    since: Annotated[str | None, typer.Option(help="The first day to search.")] = None,
    until: Annotated[str | None, typer.Option(help="The last day to search.")] = None,
    undone: Annotated[bool, typer.Option("--include-undone", help="Include turns that were rolled back.")] = False,
    page: Annotated[int, typer.Option(min=1, help="The page of results.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Search everything said: in this project or, from your home folder, in all."""
    read_transcripts()
    text, filters = " ".join(query or ()), Filters(project, source, since, until, undone, folder())
    if changes := files.asked(core(), file, text, filters, page):
        show(changes, files.history_text(changes, core().calendar), as_json)
        return
    results = history.search(core(), text, filters, limit, page)
    show(results.hits, results_text(results, core().calendar), as_json)


@app.command()
def read(reference: Annotated[list[str], typer.Argument(metavar="REF", help="Such as `turn 1207`.")]) -> None:
    """Open a citation: a turn with its neighbours, a session, a card, a memory or a note."""
    say(lookup.read(core(), " ".join(reference)))


@app.command()
def diary(no_open: NoOpen = False) -> None:
    """Open the diary in your browser."""
    try:
        port = link.connect_or_start(core(tolerant=True).settings.home, {"kind": "port"}, patience=30).answer()["port"]
    except TimeoutError as error:
        raise MemcoreError(f"Cannot open the diary: {error}.") from error
    _open(core(), port, no_open)


def _open(served: Core, port: int, no_open: bool) -> None:
    import webbrowser

    from memory_core.doors.web import access

    say(access.link(served, port))
    sys.stdout.flush()
    if not no_open and not webbrowser.open(access.link(served, port, single_use=True)):
        warn("No browser was found, so open that address yourself.")


@app.command()
def demo(
    in_diary: Annotated[bool, typer.Option("--diary", help="Show it in the diary, until you press Ctrl-C.")] = False,
    no_open: NoOpen = False,
) -> None:
    """A review of invented history, in a separate store."""
    from memory_core.doors.service.http import Http
    from memory_core.upkeep.demo.store import BANNER, demo_store

    with demo_store(core().settings) as invented:
        if not (in_diary or no_open):
            text = reviews.review_text(invented, reviews.daily_review(invented, "latest"))
            return say(f"{BANNER}\n\n{text}\n\n{BANNER} `memcore demo --diary` shows it in your browser.")
        warn(f"{BANNER} Press Ctrl-C to end it.")

        signal.signal(signal.SIGTERM, signal.default_int_handler)
        _open(invented, (http := Http(invented, demo=True)).listen(None), no_open)
        with suppress(KeyboardInterrupt):
            asyncio.run(http.serve())
    return None
