"""`memcore sessions`."""

from typing import Annotated

import typer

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
from memory_core.history.render import session_line
from memory_core.recall import markdown, sessions

app = typer.Typer(help="List and read sessions.")

Clipboard = Annotated[bool, typer.Option("--clipboard", help="Copy it too.")]
SessionId = Annotated[str, typer.Argument(metavar="ID", help="The client's own id, or a unique start of it.")]


@app.command("list")
def list_sessions(
    project: Project = "all", source: Source = None, limit: Limit = 50, offset: Offset = 0, as_json: AsJson = False
) -> None:
    """Sessions, the latest first."""
    read_transcripts()
    found = sessions.listed(core(), project, folder(), source, limit, offset)
    show(found, "\n".join(session_line(session, core().calendar) for session in found) or "No sessions.", as_json)


@app.command("show")
def show_session(name: SessionId, as_json: AsJson = False) -> None:
    """A session's card and all its turns."""
    read_transcripts()
    return show(sessions.details(core(), name), "", as_json) if as_json else say(sessions.text(core(), name))


@app.command()
def export(name: SessionId, output: Output = None) -> None:
    """A session as a Markdown memory pack."""
    read_transcripts()
    _, text = markdown.session_markdown(core(), name)
    deliver([text], output)


@app.command()
def bridge(name: SessionId, clipboard: Clipboard = False) -> None:
    """A prompt that continues a session in another chat."""
    read_transcripts()
    text = markdown.bridge(core(), name)
    say(text)
    if clipboard:
        import pyperclip

        try:
            pyperclip.copy(text)
            warn("Copied to the clipboard.")
        except pyperclip.PyperclipException:
            warn("No clipboard was found, so copy the text above. On Linux, install wl-clipboard or xclip.")
