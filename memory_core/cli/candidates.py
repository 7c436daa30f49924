"""`memcore candidates`."""

from typing import Annotated

import typer

from memory_core.candidates import decisions, model, render
from memory_core.candidates.model import Decision, Status
from memory_core.candidates.proposals import MAX_EVIDENCE
from memory_core.cli.console import AsJson, Id, Limit, Offset, core, say, show
from memory_core.memories.model import COMMAND_LINE

app = typer.Typer(help="Decide what becomes a memory.")

Note = Annotated[str | None, typer.Option(help="Why, for the receipt.")]


@app.command("list")
def list_candidates(status: Status = "pending", limit: Limit = 50, offset: Offset = 0, as_json: AsJson = False) -> None:
    """Candidates with their evidence."""
    with core().db.begin() as tx:
        found, total = model.listed(tx, status, limit, offset)
    show(found, render.candidate_list(found, total, offset, core().calendar), as_json)


@app.command("show")
def show_candidate(candidate_id: Id, as_json: AsJson = False) -> None:
    """One candidate with all its evidence, and its receipt."""
    with core().db.begin() as tx:
        candidate = model.get(tx, candidate_id)
    show(candidate, render.candidate_text(candidate, core().calendar, MAX_EVIDENCE), as_json)


@app.command()
def confirm(candidate_id: Id, note: Note = None) -> None:
    """Accept a candidate as it is worded."""
    _decide(candidate_id, "confirm", None, note)


@app.command()
def edit(candidate_id: Id, content: str, note: Note = None) -> None:
    """Accept a candidate in your own words."""
    _decide(candidate_id, "edit", content, note)


@app.command()
def reject(candidate_id: Id, note: Note = None) -> None:
    """Turn a candidate down. It does not come back."""
    _decide(candidate_id, "reject", None, note)


def _decide(candidate_id: int, decision: Decision, content: str | None, note: str | None) -> None:
    say(
        render.resolved(decisions.resolve(core(), candidate_id, decision, COMMAND_LINE, content, note), core().calendar)
    )
