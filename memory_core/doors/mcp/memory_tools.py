"""The memory toolset: the tools for cards, memories and candidates."""

from typing import Annotated

from mcp.server.mcpserver.resolve import Resolve
from pydantic import Field

from memory_core.base.errors import MemcoreError
from memory_core.base.text import HISTORY_NOTICE, page_of
from memory_core.doors.caller import core, folder
from memory_core.doors.mcp import consent
from memory_core.doors.mcp.consent import Answer, consent_from
from memory_core.doors.mcp.toolkit import ADDS, CHANGES, READS, Id, Limit, Offset, Page, ProjectScope, Toolset
from memory_core.memories import browsing, recall, render, undoing, writes
from memory_core.memories.candidates import decisions, inbox, proposals
from memory_core.memories.candidates import render as candidate_text
from memory_core.memories.candidates.model import Choice, Status
from memory_core.memories.candidates.proposals import Observation
from memory_core.memories.model import CATEGORIES, CLIENT_APPROVAL, Namespace, NamespaceFilter
from memory_core.memories.recall import MemoryFilters
from memory_core.memories.sharing import InstructionFile
from memory_core.recall import review

tools = Toolset()

Period = Annotated[str, Field(description="YYYY-MM-DD, today, yesterday, latest, A..B, week, last-week or month")]
Confirmed = Annotated[bool, Field(description="True only if the user said yes to this wording. Reflective needs it")]
_CATEGORIES = ". ".join(f"{namespace}: {', '.join(names)}" for namespace, names in CATEGORIES.items())


@tools.tool(READS)
def get_daily_card(period: Period = "latest", full: bool = False, project: ProjectScope = None, page: Page = 1) -> str:
    """What was shipped, decided and left open. Call when asked what was done on a day or in a
    week. full=true lists everything."""
    text = review.card_text(core(), review.daily_card(core(), period, project, folder()), full=full)
    return page_of(f"{text}\n{HISTORY_NOTICE}", page)


@tools.tool(READS)
def get_daily_review(period: Period = "latest", project: ProjectScope = None, page: Page = 1) -> str:
    """Four separate sections: the day's card, operational memory, reflective memory and pending candidates. Call
    for a review of a day, or to learn how the user works. Candidates are not facts."""
    found = review.daily_review(core(), period, project, folder())
    return page_of(review.review_text(core(), found), page, size=24_000)


@tools.tool(READS)
def review_long_term_memory(
    namespace: NamespaceFilter = "all",
    limit: Limit = 20,
    include_superseded: bool = False,
    project: ProjectScope = None,
    offset: Offset = 0,
    page: Page = 1,
) -> str:
    """List memories, most recently affirmed first. Call when asked what is remembered about the user."""
    found, total = browsing.listed(
        core(), MemoryFilters(namespace, project, folder(), include_superseded), limit, offset
    )
    return page_of(render.memory_list(found, total, offset, core().calendar), page)


@tools.tool(READS)
def temporal_query(
    query_string: str,
    top_k: Limit = 5,
    time_window: recall.Window = "all",
    namespace: NamespaceFilter = "all",
    include_superseded: bool = False,
    as_of: Annotated[str | None, Field(description="YYYY-MM-DD: what held at the end of that day")] = None,
    project: ProjectScope = None,
    page: Page = 1,
) -> str:
    """Recall the user's confirmed preferences and facts, by meaning and words, in any language. Call before
    choosing a tool, style or convention, or asking what they may have said before."""
    filters = MemoryFilters(namespace, project, folder(), include_superseded, as_of, time_window)
    return page_of(render.recalled(recall.recall(core(), query_string, filters, top_k), core().calendar), page)


@tools.tool(CHANGES)
def upsert_preference(
    content: Annotated[str, Field(description="One self-contained statement, in the user's language")],
    answer: Annotated[Answer, Resolve(consent.about_statement)],
    category: Annotated[str, Field(description=_CATEGORIES)] = "other",
    namespace: Namespace = "operational",
    confirmed_by_user: Confirmed = False,
    supersedes: Annotated[
        Id | None, Field(description="The memory that this corrects; with project, only there")
    ] = None,
    same_as: Annotated[Id | None, Field(description="The memory that already says this")] = None,
    supersedes_conflicting: Annotated[bool, Field(description="Closes nothing: use supersedes")] = False,
    project: Annotated[
        str | None, Field(description="'current' if said of this one, a name, or 'all' (default)")
    ] = None,
    source_turn: Id | None = None,
) -> str:
    """Store a lasting preference or fact that the user stated. Call when they say how they want things done from
    now on, or correct it. Not for one-off tasks or your own inferences."""
    saved = writes.remember(
        core(),
        content,
        consent_from(answer, reported=confirmed_by_user),
        namespace=namespace,
        category=category,
        project=project,
        folder=folder(),
        source_turn=source_turn,
        supersedes=supersedes,
        same_as=same_as,
        supersedes_conflicting=supersedes_conflicting,
    )
    return render.saved(saved, core().calendar)


@tools.tool(ADDS)
def propose_pattern(
    description: str,
    supporting_evidence: list[Observation],
    counter_evidence: list[Observation] | None = None,
    contexts: list[str] | None = None,
    confidence: Annotated[float | None, Field(ge=0, le=1)] = None,
) -> str:
    """Propose a habit that you noticed, as a candidate for the user to decide on. Needs 3 pieces of evidence on 2
    or more dates; look for counter-evidence too. Describe behaviour, never mood or character."""
    candidate = proposals.propose(
        core(), description, supporting_evidence, counter_evidence or (), contexts or (), confidence
    )
    return candidate_text.proposed(candidate, core().calendar)


@tools.tool(READS)
def review_pattern_candidates(
    status: Status = "pending", limit: Limit = 20, offset: Offset = 0, project: ProjectScope = None, page: Page = 1
) -> str:
    """List candidates with their evidence, counter-evidence and receipts. Call to go through them with the user."""
    found, total = inbox.listed(core(), status, limit, offset, project, folder())
    return page_of(candidate_text.candidate_list(found, total, offset, core().calendar), page)


@tools.tool(CHANGES)
def resolve_pattern(
    candidate_id: Id,
    decision: Choice,
    answer: Annotated[Answer, Resolve(consent.about_candidate)],
    confirmed_content: Annotated[str | None, Field(description="The user's own wording; needed for edit")] = None,
    resolution_note: str | None = None,
    project: Annotated[str | None, Field(description="Default: where it was said. Or 'all', or a name")] = None,
    supersedes: Annotated[Id | None, Field(description="The memory that it replaces")] = None,
    write_to: Annotated[InstructionFile | None, Field(description="Only if the user asks")] = None,
) -> str:
    """Record the user's decision on a candidate. Call only after they gave it. Confirm and edit make a memory;
    reopen undoes reject."""
    given = consent_from(answer, reported=True)
    resolved = decisions.resolve(
        core(),
        candidate_id,
        decision,
        given,
        confirmed_content,
        resolution_note,
        project=project,
        folder=folder(),
        supersedes=supersedes,
        write_to=write_to,
    )
    return candidate_text.resolved(resolved, core().calendar)


@tools.tool(READS)
def get_memory_record(memory_id: Id, page: Page = 1) -> str:
    """One memory in full: its source, consent, dates and versions. Call when asked why something is remembered."""
    return page_of(render.record(browsing.record(core(), memory_id), core().calendar), page)


@tools.tool(CHANGES)
def edit_memory(
    memory_id: Id,
    answer: Annotated[Answer, Resolve(consent.about_edit)],
    content: str | None = None,
    project: str | None = None,
    reopen: bool = False,
    confirmed_by_user: Confirmed = False,
) -> str:
    """When the user asks: reword a memory, move it to a project or 'all', or reopen a closed one. Keeps history."""
    given = consent_from(answer, reported=confirmed_by_user)
    if reopen and (content or project):
        raise MemcoreError("Reopen the memory first, then change it in a second call.")
    if reopen:
        saved = undoing.reopen(core(), memory_id, given)
    else:
        saved = writes.edit(core(), memory_id, content, given, project=project, folder=folder())
    return render.saved(saved, core().calendar)


@tools.tool(CHANGES)
def archive_memory(memory_id: Id) -> str:
    """Close a memory that the user says no longer holds. It is kept as history, and they can undo this."""
    return render.archived(writes.archive(core(), memory_id, CLIENT_APPROVAL), core().calendar)
