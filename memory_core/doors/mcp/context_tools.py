"""The context toolset: search and read history, and hand a project over."""

from typing import Annotated

from pydantic import Field

from ingest.sources.known import SOURCES
from memory_core.base.text import page_of
from memory_core.doors import control
from memory_core.doors.caller import core, folder
from memory_core.doors.mcp.toolkit import ADDS, ADDS_EACH_TIME, CHANGES, READS, Id, Page, ProjectScope, Toolset
from memory_core.projects import reach
from memory_core.projects.notes import checkpoints, writes
from memory_core.projects.notes import render as notes
from memory_core.projects.notes.store import TYPES, TestRun
from memory_core.recall import lookup, projects
from memory_core.recall.handoff import pack
from memory_core.recall.search import files as file_search
from memory_core.recall.search import history
from memory_core.recall.search.render import results_text
from memory_core.recall.search.scope import Filters
from memory_core.upkeep.forgetting import forget as forgetting

tools = Toolset()

Budget = Annotated[int, Field(ge=1, le=pack.MAX_BUDGET, description="Characters")]
OneProject = Annotated[str | None, Field(description="Name or folder. Default: the current one")]
Day = Annotated[str | None, Field(description="YYYY-MM-DD, inclusive")]


@tools.tool(READS)
def context_search(
    query: str = "",
    file: Annotated[str, Field(description="A path: lists its changes and why")] = "",
    limit: Annotated[int, Field(ge=1, le=100)] = 10,
    project: ProjectScope = None,
    source: Annotated[str, Field(json_schema_extra={"enum": [*SOURCES, "all"]})] = "all",
    since: Day = None,
    until: Day = None,
    include_undone: bool = False,
    page: Page = 1,
) -> str:
    """Search past coding agent chats, with their plans, commands, errors and commits, by words and
    meaning in any language. Call when the user refers to earlier work, or before redoing or asking something.
    "Quoted phrases" match exactly; dates in the query count."""
    filters = Filters(project, source, since, until, include_undone, folder())
    if changes := file_search.asked(core(), file, query, filters, page):
        return file_search.history_text(changes, core().calendar)
    return results_text(history.search(core(), query, filters, limit, page), core().calendar)


@tools.tool(READS)
def context_read(
    ref: Annotated[str, Field(description="Such as 'turn 1207', 'card 7', 'note 9' or 'session <id>'")],
    around: Annotated[int, Field(ge=0, le=50, description="Neighbouring turns on each side")] = 2,
    page: Page = 1,
) -> str:
    """Open a citation: a turn with its neighbours, or a whole session. Call when a snippet is not enough."""
    return page_of(lookup.read(core(), ref, around, folder()), page)


@tools.tool(READS)
def context_resume(budget: Budget = pack.BUDGET, include_messages: bool = False, project: OneProject = None) -> str:
    """Where this project stands: open and finished work, the user's decisions, tests, constraints, failed attempts,
    each checked against the repository. Call at the start of a chat if you have no handoff. Do not rely on stale items."""
    return projects.handoff(core(), project, folder(), budget, messages=include_messages).text


@tools.tool(ADDS)
def context_remember(
    type: Annotated[str, Field(description=", ".join(TYPES))] = "",
    content: Annotated[str, Field(description="One statement, with its reason")] = "",
    supersedes: Annotated[Id | None, Field(description="The note that this replaces")] = None,
    files: Annotated[list[str] | None, Field(description="Files that it depends on")] = None,
    closes: Annotated[Id | None, Field(description="A task or blocker that is done. Give it alone")] = None,
    project: OneProject = None,
) -> str:
    """Save a note for this project's next chat. Call when a decision is made, an approach is dropped, or a
    constraint, task or blocker appears or ends. History is kept."""
    if closes and not content:
        closed = writes.close(core(), closes, reach.for_writing(core(), project, folder()).id)
        return f"Closed {notes.note_line(closed, core().calendar, 300)}"
    written = writes.remember(
        core(), project, folder(), type, content, "agent", files=files or (), supersedes=supersedes, closes=closes
    )
    return notes.written(written, core().calendar)


@tools.tool(ADDS_EACH_TIME)
def context_record_test(command: str, passed: bool, summary: str = "", project: OneProject = None) -> str:
    """Record, as reported by you, a test result that the transcript does not show, such as CI's. It runs nothing."""
    note = writes.record_test(core(), project, folder(), TestRun(command, passed, observed=False), summary)
    return f"Recorded {notes.note_line(note, core().calendar)}"


@tools.tool(ADDS_EACH_TIME)
def context_checkpoint(name: str | None = None, project: OneProject = None) -> str:
    """Name this moment of the project: its open notes and git position. Call before a risky change or a handover."""
    made = checkpoints.create(core(), project, folder(), name)
    return f"Saved the checkpoint {notes.checkpoint_line(made, core().calendar)}"


@tools.tool(READS)
def context_checkpoints(project: OneProject = None, page: Page = 1) -> str:
    """List this project's checkpoints."""
    return page_of(notes.checkpoint_list(checkpoints.of_caller(core(), project, folder()), core().calendar), page)


@tools.tool(READS)
def context_checkpoint_resume(name: str, budget: Budget = pack.BUDGET, project: OneProject = None) -> str:
    """The handoff as of a checkpoint, checked against the repository as it is now."""
    return projects.handoff(core(), project, folder(), budget, checkpoint=name).text


@tools.tool(READS)
def context_checkpoint_diff(
    before: str, after: str = checkpoints.NOW, project: OneProject = None, page: Page = 1
) -> str:
    """The decisions, constraints, tasks and other notes added, removed or superseded between two checkpoints."""
    diff = checkpoints.compare(core(), project, folder(), before, after)
    return page_of(notes.diff_text(diff, core().calendar), page)


@tools.tool(CHANGES, meta={"anthropic/requiresUserInteraction": True})  # Claude Code then asks, whatever is allowed.
def context_forget(
    ref: Annotated[str, Field(description="'turn 12', 'session <id>', 'note 9', 'memory 4' or 'project <name>'")],
    with_related: Annotated[bool, Field(description="Also a turn's reply, or a memory's source exchange")] = False,
) -> str:
    """Erase something for good, with every derived copy: a turn takes its commands, commits, files and test results,
    a memory all its wordings. Call only when the user asks to forget or delete it."""
    return forgetting.outcome_text(forgetting.forget(core(), ref, folder(), with_related=with_related))


@tools.tool(READS)
def context_doctor() -> str:
    """Check Memory Core's database, model, capture and client setup. Call when its results look wrong or missing."""
    from memory_core.upkeep.doctor import examine, report

    return report(examine(core(), control.check(core().settings.home)))
