"""Commands that keep a project's state for the next chat."""

import sys
from typing import Annotated

import typer

from memory_core.base.errors import MemcoreError
from memory_core.base.text import MAX_ID, quote
from memory_core.doors.cli.console import AsJson, Output, Project, Yes, confirm, core, deliver, folder, say, show, warn
from memory_core.doors.cli.daily import read_transcripts
from memory_core.projects.notes import render, runner, writes
from memory_core.projects.notes.store import TYPES
from memory_core.recall import projects
from memory_core.recall.handoff import pack
from memory_core.upkeep.forgetting import forget as forgetting
from memory_core.upkeep.forgetting.extent import Extent

app = typer.Typer()

Budget = Annotated[int, typer.Option(min=1, max=pack.MAX_BUDGET, help="The handoff's maximum length, in characters.")]
Messages = Annotated[bool, typer.Option("--include-messages", help="Add the last messages of the chat.")]
_CANNOT_RUN = 127


@app.command()
def resume(
    budget: Budget = pack.BUDGET,
    include_messages: Messages = False,
    output: Output = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Where this project stands, for a new chat, with each claim checked against the repository."""
    read_transcripts()
    handoff = projects.handoff(core(), project, folder(), budget, messages=include_messages)
    return deliver([handoff.text], output) if output else show(handoff.pack, handoff.text, as_json)


@app.command()
def remember(
    text: Annotated[list[str], typer.Argument(help="One statement. For a failed attempt, say why it was dropped.")],
    note_type: Annotated[str, typer.Option("--type", "-t", help=", ".join(TYPES))],
    supersedes: Annotated[int | None, typer.Option(min=1, max=MAX_ID, help="The note that this replaces.")] = None,
    files: Annotated[list[str] | None, typer.Option("--file", help="A file that it is about. Repeatable.")] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Write a note on this project."""
    written = writes.remember(
        core(), project, folder(), note_type, " ".join(text), "user", files=files or (), supersedes=supersedes
    )
    show(written.note, render.written(written, core().calendar), as_json)


@app.command(context_settings={"allow_interspersed_args": False})
def test(command: Annotated[list[str], typer.Argument(help="The command, after `--`.")]) -> None:
    """Run a test command, pass its output and exit code through, and record the result."""
    try:
        run, summary = runner.run(command)
    except OSError as error:
        warn(f"memcore: cannot run {command[0]}: {error.strerror}. Check the command; for a pipeline use sh -c.")
        raise typer.Exit(_CANNOT_RUN) from error
    try:
        note = writes.record_test(core(), None, folder(), run, summary)
        warn(f"memcore: recorded as [note {note.id}].")
    except MemcoreError as error:
        warn(f"memcore: the result was not recorded. {error}")
    raise typer.Exit(run.exit_code or 0)


@app.command()
def forget(
    reference: Annotated[
        list[str], typer.Argument(metavar="REF", help=f"{', '.join(forgetting.KINDS)}; then its id or name.")
    ],
    with_related: Annotated[
        bool, typer.Option("--with-related", help="Also the reply to a turn, or the exchange that a memory came from.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Erase something for good, with every derived copy."""
    named = " ".join(reference)
    if not yes:
        plan = forgetting.preview(core(), named, folder(), with_related=with_related)
        say(f"This erases {plan.reference}, {quote(plan.glimpse)}:\n{_extent_text(plan.extent)}")
        confirm("It cannot be undone, not even from a backup. Go on?", yes)
        if plan.offer:
            with_related = _accepts(plan.offer)
    say(forgetting.outcome_text(forgetting.forget(core(), named, folder(), with_related=with_related)))


def _extent_text(extent: Extent) -> str:
    return "\n- ".join([f"{extent.summary}, with their cards, index terms and vectors.", *extent.details])


def _accepts(offer: forgetting.Offer) -> bool:
    say(f"{offer.name} may repeat it, {quote(offer.glimpse)}:\n{_extent_text(offer.extent)}")
    try:
        return typer.confirm("Erase that too?")
    except typer.Abort:
        if sys.stdin.isatty():
            raise MemcoreError("Nothing was changed.") from None
        return False  # A script that pipes in one "y" has agreed to the first question only.
