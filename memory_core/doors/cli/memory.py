"""`memcore memory`."""

from typing import Annotated

import typer

from memory_core.base.text import MAX_ID
from memory_core.doors.cli.console import AsJson, Id, Limit, Offset, Project, core, folder, say, show
from memory_core.memories import browsing, recall, render, sharing, twins, undoing, writes
from memory_core.memories.model import COMMAND_LINE, Namespace, NamespaceFilter
from memory_core.memories.recall import MemoryFilters

app = typer.Typer(help="Read and manage your long-term memories.")

Closed = Annotated[bool, typer.Option("--all", "--include-superseded", help="Include those that no longer hold.")]
_WHERE = "Where it holds: a project's name or folder, `current` or `all`."
AsOf = Annotated[str | None, typer.Option(help="What held at the end of this day.")]


@app.command("list")
def list_memories(
    namespace: NamespaceFilter = "all",
    project: Project = "all",
    closed: Closed = False,
    as_of: AsOf = None,
    limit: Limit = 50,
    offset: Offset = 0,
    as_json: AsJson = False,
) -> None:
    """Memories, the most recently affirmed first."""
    found, total = browsing.listed(core(), MemoryFilters(namespace, project, folder(), closed, as_of), limit, offset)
    show(found, render.memory_list(found, total, offset, core().calendar), as_json)


@app.command()
def search(
    query: str,
    namespace: NamespaceFilter = "all",
    project: Project = None,
    closed: Closed = False,
    as_of: AsOf = None,
    limit: Limit = 5,
    as_json: AsJson = False,
) -> None:
    """The memories that answer a question, then the nearest others: this project's and the user-wide ones."""
    result = recall.recall(core(), query, MemoryFilters(namespace, project, folder(), closed, as_of), limit)
    show(result.hits, render.recalled(result, core().calendar), as_json)


@app.command("show")
def show_memory(memory_id: Id, as_json: AsJson = False) -> None:
    """One memory with its source, consent and versions."""
    record = browsing.record(core(), memory_id)
    show(record, render.record(record, core().calendar), as_json)


@app.command()
def add(
    content: str,
    category: str = "other",
    namespace: Namespace = "operational",
    project: Annotated[
        str | None, typer.Option(help=f"{_WHERE} Default: all, or where the corrected memory held.")
    ] = None,
    supersedes: Annotated[int | None, typer.Option(min=1, max=MAX_ID, help="The memory that this corrects.")] = None,
    same_as: Annotated[int | None, typer.Option(min=1, max=MAX_ID, help="The memory that already says this.")] = None,
    as_json: AsJson = False,
) -> None:
    """Store a preference or a fact."""
    saved = writes.remember(
        core(),
        content,
        COMMAND_LINE,
        namespace=namespace,
        category=category,
        project=project,
        folder=folder(),
        supersedes=supersedes,
        same_as=same_as,
    )
    show(saved, render.saved(saved, core().calendar), as_json)


@app.command()
def edit(
    memory_id: Id,
    content: Annotated[str | None, typer.Argument()] = None,
    project: Annotated[str | None, typer.Option(help=_WHERE)] = None,
    as_json: AsJson = False,
) -> None:
    """Reword a memory, or change where it holds. The old version is kept as history."""
    saved = writes.edit(core(), memory_id, content, COMMAND_LINE, project=project, folder=folder())
    show(saved, render.saved(saved, core().calendar), as_json)


@app.command()
def write(
    memory_id: Id, to: sharing.InstructionFile = "AGENTS.md", project: Project = None, as_json: AsJson = False
) -> None:
    """Add a memory to the project's instruction file, as one line."""
    written = sharing.write_memory(core(), memory_id, to, project, folder())
    show(written, written.text, as_json)


@app.command()
def archive(memory_id: Id, as_json: AsJson = False) -> None:
    """Close a memory that no longer holds."""
    memory = writes.archive(core(), memory_id, COMMAND_LINE)
    show(memory, render.archived(memory, core().calendar), as_json)


@app.command()
def reopen(
    memory_id: Id,
    keep_both: Annotated[bool, typer.Option("--keep-both", help="Leave open what replaced it.")] = False,
    as_json: AsJson = False,
) -> None:
    """Undo an archive, an edit, a merge or a replacement."""
    saved = undoing.reopen(core(), memory_id, COMMAND_LINE, keep_successor=keep_both)
    show(saved, render.saved(saved, core().calendar), as_json)


@app.command("twins")
def list_twins(limit: Limit = 20, as_json: AsJson = False) -> None:
    """Pairs of open memories that may say the same, or the opposite."""
    pairs = browsing.twin_pairs(core(), limit)
    show(pairs, render.twin_list(pairs, core().calendar), as_json)


@app.command()
def settle(
    first: Id,
    second: Id,
    verdict: twins.Verdict,
    keep: Annotated[int | None, typer.Option(min=1, max=MAX_ID, help="The one that stays, whatever its age.")] = None,
) -> None:
    """Settle twins, in either order: the `same`, the newer `replaces` the older, `both` hold, or a project's `exception`."""
    say(render.settled(twins.settle(core(), first, second, verdict, COMMAND_LINE, keep), core().calendar))
