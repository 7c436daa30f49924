"""Codex's threads as sessions, with the columns that only Codex has."""

import os
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from functools import cache, lru_cache, partial

from msgspec import Struct

from ingest.masking import redact
from ingest.sources.known import variables
from memory_core.clients.rescue import rows as index_rows
from memory_core.clients.rescue import threads
from memory_core.clients.rescue.homes import Home, Refusal
from memory_core.clients.rescue.threads import Inventory, Thread
from memory_core.core import Core
from memory_core.history import reading
from memory_core.history.capture import catch_up
from memory_core.history.sessions import session_key, title_key
from memory_core.memories.native.findings import codex_memories
from memory_core.projects import exclusions
from memory_core.recall.search import history
from memory_core.recall.search.scope import Filters
from memory_core.store import tombstones

_masked = lru_cache(4096)(redact)


class Listed(Struct):
    id: str
    title: str
    home: str
    cwd: str
    provider: str | None
    model: str | None
    updated_at: datetime
    hidden: list[str]
    native_summary: str = ""
    native_memory: str = ""
    match: str | None = None


class Compared(Struct):
    """A thread of one home, and how it stands in another."""

    thread: Listed
    missing: bool
    hidden: list[str]
    stored: bool


def _is_read(core: Core, home: Home) -> bool:
    return home.path in [path.resolve() for path in core.settings.client_homes["codex"]]


def include(core: Core, homes: Sequence[Home]) -> None:
    """Make the session commands read these homes too."""
    for home in homes:
        if not _is_read(core, home):
            core.also_read({name: os.environ.get(name) for name in variables()} | {"CODEX_HOME": str(home.path)})
    core.refresh()


def listed(
    core: Core,
    homes: Sequence[Home],
    *,
    text: str | None = None,
    provider: str | None = None,
    folder: str | None = None,
) -> list[Listed]:
    """The latest first. `text` is looked for in the id, title, provider, folder, native memory and conversation."""
    include(core, homes)
    catch_up(core)
    found = [row for home in homes for row in _described(core, threads.scan(home))]
    return _filtered(core, [row for row in found if (folder or "").casefold() in row.cwd.casefold()], text, provider)


def compared(
    core: Core, source: Inventory, target: Inventory, *, text: str | None, provider: str | None
) -> list[Compared]:
    """The source's threads, the latest first. Looking at a home does not make the store read it."""
    catch_up(core)
    stored, found = _stored_titles(core), []
    for row in _filtered(core, _described(core, source), text, provider):
        there = target.threads.get(row.id)
        found.append(Compared(row, there is None, there.hidden if there else [], row.id in stored))
    return found


def _stored_titles(core: Core) -> dict[str, str]:
    with core.db.begin() as tx:
        return {session.name: session.title for session in reading.where(tx, "source = 'codex'")}


def _withheld(core: Core, wanted: Collection[Thread]) -> set[str]:
    """Those whose words in Codex's files may repeat something forgotten or excluded, in whichever home they lie."""
    sessions = [(thread.id, session_key("codex", name)) for thread in wanted for name in (thread.id, *thread.origins)]
    keys = [(thread_id, key) for thread_id, session in sessions for key in (session, title_key(session))]
    with core.db.begin() as tx:
        gone = tombstones.among(tx, (key for _, key in keys))
    kept_out = exclusions.with_named_projects(core)
    excluded = {thread.id for thread in wanted if kept_out.cover(thread.cwd)}
    return excluded | {thread_id for thread_id, key in keys if key in gone}


def titles(core: Core, wanted: Collection[Thread]) -> dict[str, str]:
    """By id. Where the store reads the home, what it lacks was forgotten or excluded, and is not shown."""
    stored, withheld, found = _stored_titles(core), _withheld(core, wanted), {}
    is_read = cache(partial(_is_read, core))
    for thread in wanted:
        if thread.id in withheld:
            found[thread.id] = stored.get(thread.id, "")
        elif thread.row and thread.row.get("name"):
            found[thread.id] = _masked(thread.row["name"])
        elif thread.id in stored or is_read(thread.home):
            found[thread.id] = stored.get(thread.id, "")
        else:
            found[thread.id] = _masked(_own_title(thread))
    return found


def _own_title(thread: Thread) -> str:
    try:
        return (thread.row and thread.row.get("title")) or index_rows.first_prompt(thread)
    except Refusal:
        return ""


def _described(core: Core, inventory: Inventory) -> list[Listed]:
    named, native = titles(core, inventory.threads.values()), codex_memories(inventory.home.path)
    found = [_describe(thread, named[thread.id]) for thread in inventory.threads.values()]
    withheld = _withheld(core, inventory.threads.values())
    for row in found:
        if row.id not in withheld and (memory := native.get(row.id)):
            row.native_summary, row.native_memory = memory.summary, memory.memory
    return found


def _describe(thread: Thread, title: str) -> Listed:
    cwd, updated = _masked(thread.cwd), datetime.fromtimestamp(thread.modified, UTC)
    model = (thread.row or {}).get("model")
    return Listed(thread.id, title, str(thread.home.path), cwd, thread.provider, model, updated, thread.hidden)


def _filtered(core: Core, rows: list[Listed], text: str | None, provider: str | None) -> list[Listed]:
    found = [row for row in rows if provider in (None, row.provider)]
    found.sort(key=lambda row: row.updated_at, reverse=True)
    return _matching(core, found, text) if text else found


def _matching(core: Core, rows: list[Listed], text: str) -> list[Listed]:
    hits = history.search(core, text, Filters(project="all", source="codex"), limit=100, by_meaning=False).turns
    said = {hit.session_id: hit.text for hit in reversed(hits) if hit.shares_words}
    found = []
    for row in rows:
        row.match = said.get(row.id)
        fields = " ".join([row.id, row.title, row.provider or "", row.cwd, row.native_summary, row.native_memory])
        if row.match or text.casefold() in fields.casefold():
            found.append(row)
    return found
