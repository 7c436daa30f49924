"""The context toolset: search and read history, and hand a project over."""

from typing import Annotated, Literal

from pydantic import Field

from memory_core import lookup
from memory_core.mcp.toolkit import READS, Page, ProjectScope, Toolset, core, folder
from memory_core.search import history
from memory_core.search.render import results_text
from memory_core.search.scope import Filters
from memory_core.text import page_of

tools = Toolset()

Day = Annotated[str | None, Field(description="YYYY-MM-DD, inclusive")]


@tools.tool(READS)
def context_search(
    query: str,
    limit: Annotated[int, Field(ge=1, le=100)] = 10,
    project: ProjectScope = None,
    source: Literal["claude", "codex", "all"] = "all",
    since: Day = None,
    until: Day = None,
    include_undone: bool = False,
    page: Page = 1,
) -> str:
    """Search all past Claude Code and Codex chats, with their commits, changed files and failures, by words and
    meaning in any language. Call when the user refers to earlier work, or before redoing or asking something.
    "Quoted phrases" match exactly; dates in the query count."""
    results = history.search(core(), query, Filters(project, source, since, until, include_undone, folder()), limit)
    return page_of(results_text(results, core().calendar), page, size=24_000)


@tools.tool(READS)
def context_read(
    ref: Annotated[str, Field(description="Such as 'turn 1207', 'card 7', 'note 9' or 'session <id>'")],
    around: Annotated[int, Field(ge=0, le=50, description="Neighbouring turns on each side")] = 2,
    page: Page = 1,
) -> str:
    """Open a citation: a turn with its neighbours, or a whole session. Call when a snippet is not enough."""
    return page_of(lookup.read(core(), ref, around), page)
