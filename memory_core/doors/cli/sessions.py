"""`memcore sessions`."""

from typing import Annotated

import msgspec
import typer

from memory_core.cards.store import session_card
from memory_core.doors.cli.console import (
    AsJson,
    Limit,
    Offset,
    Output,
    Project,
    Source,
    core,
    deliver,
    folder,
    say,
    show,
    warn,
)
from memory_core.doors.cli.daily import read_transcripts
from memory_core.history import reading
from memory_core.history.render import session_line
from memory_core.projects import reach
from memory_core.recall import lookup, markdown

app = typer.Typer(help="List and read sessions.")

Clipboard = Annotated[bool, typer.Option("--clipboard", help="Copy it too.")]
SessionId = Annotated[str, typer.Argument(metavar="ID", help="The client's own id, or a unique start of it.")]


@app.command("list")
def list_sessions(
    project: Project = "all", source: Source = None, limit: Limit = 50, offset: Offset = 0, as_json: AsJson = False
) -> None:
    """Sessions, the latest first."""
    read_transcripts()
    with core().db.begin() as tx:
        project_id = reach.for_reading(tx, core(), project, folder()).project_id
        found = reading.recent(tx, limit, offset, project_id, reading.source_named(source))
    show(found, "\n".join(session_line(session, core().calendar) for session in found) or "No sessions.", as_json)


@app.command("show")
def show_session(name: SessionId, as_json: AsJson = False) -> None:
    """A session's card and all its turns."""
    read_transcripts()
    if as_json:
        return show(details(name), "", as_json)
    with core().db.begin() as tx:
        return say(lookup.session_text(tx, core(), reading.find(tx, name)))


def details(name: str) -> dict[str, object]:
    with core().db.begin() as tx:
        session = reading.find(tx, name)
        card, turns = session_card(tx, session.id), reading.turns(tx, session.id)
        subagents, totals = reading.subagents(tx, session), reading.totals(tx, session.id)
    data: dict[str, object] = (
        msgspec.to_builtins(session)
        | msgspec.to_builtins(totals)
        | {"card": card, "subagents": subagents, "turns": turns}
    )
    return data


@app.command()
def export(name: SessionId, output: Output = None) -> None:
    """A session as a Markdown memory pack."""
    read_transcripts()
    with core().db.begin() as tx:
        text = markdown.session_markdown(tx, core(), reading.find(tx, name))
    deliver([text], output)


@app.command()
def bridge(name: SessionId, clipboard: Clipboard = False) -> None:
    """A prompt that continues a session in another chat."""
    read_transcripts()
    with core().db.begin() as tx:
        say(text := markdown.bridge(tx, core(), reading.find(tx, name)))
    if clipboard:
        import pyperclip

        try:
            pyperclip.copy(text)
            warn("Copied to the clipboard.")
        except pyperclip.PyperclipException:
            warn("No clipboard was found, so copy the text above. On Linux, install wl-clipboard or xclip.")
