"""Commands that run the machinery."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from memory_core import nightly as nightly_job
from memory_core import status as statuses
from memory_core.cards.store import build_days
from memory_core.cli.console import AsJson, core, progress, say, show
from memory_core.index.upkeep import embed_everything
from memory_core.store import embedded
from memory_core.text import count
from memory_core.turns.capture import catch_up, watch
from memory_core.turns.render import report_text

app = typer.Typer()


@app.command()
def ingest(
    full: Annotated[bool, typer.Option("--full", help="Read every file again. Nothing is stored twice.")] = False,
    file: Annotated[Path | None, typer.Option(help="Read only this transcript, wherever it is.")] = None,
    as_json: AsJson = False,
) -> None:
    """Read what is new in the transcripts, and write the cards of its days."""
    with progress("Reading transcripts") as advance:
        report = catch_up(core(), full=full, file=file, progress=advance)
    build_days(core())
    show(report, report_text(report), as_json)


@app.command()
def index() -> None:
    """Fetch the embedding model and finish embedding now."""
    with progress("Fetching the model and embedding") as advance:
        done = embed_everything(core(), advance)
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
def stop() -> None:
    """Stop the embedded Postgres. The next command starts it again."""
    say("Stopped the embedded Postgres." if embedded.stop(core().settings.home) else "Nothing was running.")


@app.command()
def mcp(
    toolset: Annotated[Literal["all", "memory"], typer.Option(help="`memory` serves only the eleven.")] = "all",
) -> None:
    """Serve MCP on standard input and output."""
    from memory_core.mcp.server import build

    watch(core())
    build(toolset).run()
