"""`memcore candidates`."""

import sys
from typing import Annotated

import typer

from memory_core.base.text import MAX_ID
from memory_core.doors.cli.console import AsJson, Id, Limit, Offset, core, folder, say, show
from memory_core.doors.cli.daily import read_transcripts
from memory_core.memories.candidates import decisions, discovery, inbox, render, suggestions
from memory_core.memories.candidates.model import Choice, Status
from memory_core.memories.candidates.offers import MAX_EVIDENCE
from memory_core.memories.model import COMMAND_LINE
from memory_core.memories.sharing import InstructionFile

app = typer.Typer(help="Decide what becomes a memory.")

Note = Annotated[str | None, typer.Option(help="Why, for the receipt.")]
Where = Annotated[
    str | None,
    typer.Option(help="Where it applies: `all`, a project's name, or by default `its`, the one it came from."),
]
Replaced = Annotated[int | None, typer.Option(min=1, max=MAX_ID, help="The memory that it replaces.")]
WriteTo = Annotated[InstructionFile | None, typer.Option(help="Also add it to this file of the project.")]


@app.command("list")
def list_candidates(status: Status = "pending", limit: Limit = 50, offset: Offset = 0, as_json: AsJson = False) -> None:
    """Candidates with their evidence."""
    read_transcripts()
    found, total = inbox.listed(core(), status, limit, offset)
    show(found, render.candidate_list(found, total, offset, core().calendar), as_json)


@app.command("show")
def show_candidate(candidate_id: Id, as_json: AsJson = False) -> None:
    """One candidate with all its evidence, and its receipt."""
    candidate = inbox.get(core(), candidate_id)
    show(candidate, render.candidate_text(candidate, core().calendar, MAX_EVIDENCE), as_json)


@app.command()
def confirm(
    candidate_id: Id, note: Note = None, project: Where = None, supersedes: Replaced = None, write_to: WriteTo = None
) -> None:
    """Accept a candidate as it is worded."""
    _decide(candidate_id, "confirm", None, note, project, supersedes, write_to)


@app.command()
def edit(
    candidate_id: Id,
    content: str,
    note: Note = None,
    project: Where = None,
    supersedes: Replaced = None,
    write_to: WriteTo = None,
) -> None:
    """Accept a candidate in your own words."""
    _decide(candidate_id, "edit", content, note, project, supersedes, write_to)


@app.command()
def reject(candidate_id: Id, note: Note = None) -> None:
    """Turn a candidate down. It does not come back in its project."""
    _decide(candidate_id, "reject", None, note)


@app.command()
def reopen(candidate_id: Id) -> None:
    """Undo a rejection."""
    _decide(candidate_id, "reopen", None, None)


@app.command()
def discover(as_json: AsJson = False) -> None:
    """Look for habits in the last 90 days of cards. The nightly job does this too."""
    read_transcripts()
    suggestions.refresh(core())
    found = discovery.discover(core())
    show(found, render.candidate_list(found, len(found), 0, core().calendar), as_json)


@app.command()
def review() -> None:
    """Go through the pending candidates, with one key for each."""
    read_transcripts()
    waiting, _ = inbox.listed(core(), "pending", 1_000)
    for number, candidate in enumerate(waiting, 1):
        say(f"\n{number} of {len(waiting)}: {render.candidate_text(candidate, core().calendar)}")
        keys = {"y": "accept", "e": "reword", "n": "reject", "s": "skip", "q": "quit"}
        if candidate.kind == "preference":
            keys["a"] = "for all projects"
            if candidate.project:
                keys["p"] = f"for {candidate.project} only"
            if candidate.memory_id:
                keys["r"] = f"replace memory {candidate.memory_id}"
            if candidate.memory_id and candidate.project:
                keys["r"] += f" in {candidate.project}"
                keys["w"] = "replace it for all projects"
        if (key := _key(keys)) == "q":
            return
        content = typer.prompt("Your wording", default=candidate.description) if key == "e" else None
        if key != "s":
            where, replaced = "all" if key in "aw" else "its", candidate.memory_id if key in "rw" else None
            _decide(candidate.id, "reject" if key == "n" else "confirm", content, None, where, replaced)
    say("Nothing more awaits a decision.")


def _key(keys: dict[str, str]) -> str:
    say("  ".join(f"[{key}] {meaning}" for key, meaning in keys.items()))
    while (key := typer.getchar() if sys.stdin.isatty() else sys.stdin.read(1) or "q").lower() not in keys:
        pass
    return key.lower()


def _decide(
    candidate_id: int,
    decision: Choice,
    content: str | None,
    note: str | None,
    project: str | None = None,
    supersedes: int | None = None,
    write_to: InstructionFile | None = None,
) -> None:
    resolved = decisions.resolve(
        core(),
        candidate_id,
        decision,
        COMMAND_LINE,
        content,
        note,
        project=project,
        folder=folder(),
        supersedes=supersedes,
        write_to=write_to,
    )
    say(render.resolved(resolved, core().calendar))
