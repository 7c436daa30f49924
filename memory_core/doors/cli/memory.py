"""`memcore memory`."""

from typing import Annotated

import typer

from memory_core.base.text import MAX_ID
from memory_core.doors.cli.console import AsJson, Id, Limit, Offset, Project, core, folder, say, show
from memory_core.memories import queries, recall, render, twins, writes
from memory_core.memories.model import COMMAND_LINE, Namespace, Scope
from memory_core.projects import reach

app = typer.Typer(help="Read and tend your long-term memories.")

Closed = Annotated[bool, typer.Option("--all", "--include-superseded", help="Include those that no longer hold.")]
AsOf = Annotated[str | None, typer.Option(help="What held at the end of this day.")]


@app.command("list")
def list_memories(
    namespace: Scope = "all",
    project: Project = "all",
    closed: Closed = False,
    as_of: AsOf = None,
    limit: Limit = 50,
    offset: Offset = 0,
    as_json: AsJson = False,
) -> None:
    """Memories, the most lately affirmed first."""
    with core().db.begin() as tx:
        chosen = recall.select(
            tx, core(), namespace=namespace, project=project, folder=folder(), closed=closed, as_of=as_of
        )
        found, total = queries.newest(tx, chosen, limit, offset), queries.total(tx, chosen)
    show(found, render.memory_list(found, total, offset, core().calendar), as_json)


@app.command()
def search(
    query: str,
    namespace: Scope = "all",
    project: Project = None,
    closed: Closed = False,
    as_of: AsOf = None,
    limit: Limit = 5,
    as_json: AsJson = False,
) -> None:
    """The memories that answer a question: this project's and the user-wide ones."""
    with core().db.begin() as tx:
        chosen = recall.select(
            tx, core(), namespace=namespace, project=project, folder=folder(), closed=closed, as_of=as_of
        )
    result = recall.recall(core(), query, chosen, limit)
    show(result.hits, render.recalled(result, core().calendar), as_json)


@app.command("show")
def show_memory(memory_id: Id, as_json: AsJson = False) -> None:
    """One memory with its source, consent and versions."""
    with core().db.begin() as tx:
        record = queries.record(tx, memory_id)
    show(record, render.record(record, core().calendar), as_json)


@app.command()
def add(
    content: str,
    category: str = "other",
    namespace: Namespace = "operational",
    project: Project = "all",
    supersedes: Annotated[int | None, typer.Option(min=1, max=MAX_ID, help="The memory that this corrects.")] = None,
    same_as: Annotated[int | None, typer.Option(min=1, max=MAX_ID, help="The memory that already says this.")] = None,
    as_json: AsJson = False,
) -> None:
    """Store a preference or a fact."""
    project_id = reach.for_memory(core(), project, folder())
    new = writes.draft(core(), content, namespace=namespace, category=category, project_id=project_id)
    saved = writes.remember(core(), new, COMMAND_LINE, supersedes=supersedes, same_as=same_as, folder=folder())
    show(saved, render.saved(saved, core().calendar), as_json)


@app.command()
def edit(memory_id: Id, content: str, as_json: AsJson = False) -> None:
    """Reword a memory. The old version is kept as history."""
    saved = writes.edit(core(), memory_id, content, COMMAND_LINE)
    show(saved, render.saved(saved, core().calendar), as_json)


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
    """Undo an archive, an edit or a replacement."""
    saved = writes.reopen(core(), memory_id, COMMAND_LINE, keep_successor=keep_both)
    show(saved, render.saved(saved, core().calendar), as_json)


@app.command("twins")
def list_twins(limit: Limit = 20, as_json: AsJson = False) -> None:
    """Pairs of open memories that may say the same, or the opposite."""
    with core().db.begin() as tx:
        pairs = twins.unsettled(tx, limit)
    show(pairs, render.twin_list(pairs, core().calendar), as_json)


@app.command()
def settle(
    first: Id,
    second: Id,
    verdict: twins.Verdict,
    keep: Annotated[int | None, typer.Option(min=1, max=MAX_ID, help="The one that stays, whatever its age.")] = None,
) -> None:
    """Settle twins, given in either order: they say the `same`, the newer `replaces` the older, or `both` hold."""
    say(render.settled(twins.settle(core(), first, second, verdict, COMMAND_LINE, keep), core().calendar))
