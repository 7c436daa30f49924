"""Commands for ingest, indexing, health checks and the service."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from memory_core.base.paths import default_home
from memory_core.base.text import count, listing
from memory_core.cards.store import add_days
from memory_core.doors import control, link
from memory_core.doors import hook as hooks
from memory_core.doors.cli.console import AsJson, core, invoke, progress, say, show
from memory_core.doors.forwarder import Forwarder
from memory_core.history.capture import ingest as read_new
from memory_core.history.render import report_text
from memory_core.index.upkeep import embed_everything
from memory_core.store import embedded
from memory_core.upkeep import nightly as nightly_job
from memory_core.upkeep import status as statuses
from memory_core.upkeep import upgrading

app = typer.Typer()


@app.command()
def ingest(
    full: Annotated[bool, typer.Option("--full", help="Read every file again. Nothing is stored twice.")] = False,
    file: Annotated[Path | None, typer.Option(help="Read only this transcript, wherever it is.")] = None,
    as_json: AsJson = False,
) -> None:
    """Read what is new in the transcripts."""
    with progress("Reading transcripts") as advance:
        report = read_new(core(), full=full, file=file, progress=advance)
    with progress("Upgrading the store") as advance:
        upgrading.run(core(), advance)
    add_days(core())
    show(report, report_text(report), as_json)


@app.command()
def index() -> None:
    """Fetch the embedding model and finish embedding now."""
    with progress("Fetching the model and embedding") as advance:
        done = embed_everything(core().embedder, advance)
    say(f"Embedded {count(done, 'item')} with {core().model.name}. Nothing is waiting.")


@app.command()
def nightly() -> None:
    """Ingest and write all cards. Safe to repeat."""
    with progress("Reading transcripts") as advance:
        text = nightly_job.run(core(), advance)
    say(text)


@app.command()
def status(as_json: AsJson = False) -> None:
    """What the store holds."""
    result = statuses.status(core())
    show(result, statuses.status_text(core(), result), as_json)


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Check the database, the model, capture and each client, with a fix for each fault."""
    from memory_core.upkeep.doctor import examine, report

    checks = examine(core(tolerant=True), control.check(core().settings.home))
    show(checks, report(checks), as_json)
    raise typer.Exit(any(check.state == "failed" for check in checks))


@app.command()
def serve(
    context: typer.Context,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="For HTTP, on loopback.")] = None,
) -> None:
    """Run the service in the foreground until it is stopped. It takes over from one that was started on demand."""
    from memory_core.doors.service.server import serve as run_service

    home = core(tolerant=True).settings.home
    while not (lock := control.claim(home, link.service_name())):
        control.stop(home, only=link.service_name())
    control.log_to_file(home)
    try:
        run_service(
            link.service_name(),
            partial(invoke, context.find_root().command, standalone=False),
            on_demand=False,
            port=port,
        )
    finally:
        lock.release()


@app.command()
def stop() -> None:
    """Stop the service and the embedded Postgres. The next command or tool call starts what it needs."""
    home = default_home()
    stopped = [
        name
        for name, was_up in [("the service", control.stop(home)), ("the embedded Postgres", embedded.stop(home))]
        if was_up
    ]
    say(f"Stopped {listing(stopped)}." if stopped else "Nothing was running.")


@app.command()
def mcp(
    toolset: Annotated[Literal["all", "memory"], typer.Option(help="`memory` leaves out the context_* tools.")] = "all",
) -> None:
    """Serve MCP on standard input and output, through the service."""
    Forwarder(core(tolerant=True).settings.home, toolset).run()


@app.command()
def hook(event: Literal["session-start", "prompt", "tool", "subagent"]) -> None:
    """For a client's hooks: read the event on standard input, and print the handoff, a reminder or nothing."""
    hooks.run(event, default_home)
