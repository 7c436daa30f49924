"""Codex's threads as sessions, with the columns that only Codex has."""

import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache

from msgspec import Struct

from ingest.masking import redact
from memory_core.clients.rescue import threads
from memory_core.clients.rescue.homes import Home
from memory_core.clients.rescue.threads import Inventory, Thread
from memory_core.core import Core
from memory_core.history import reading
from memory_core.history.capture import catch_up
from memory_core.memories.native.findings import codex_memories
from memory_core.recall.search import history
from memory_core.recall.search.scope import Filters

_masked_folder = lru_cache(1024)(redact)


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


def include(core: Core, homes: Sequence[Home]) -> None:
    """Make the session commands read these homes too."""
    for home in homes:
        if home.path not in [path.resolve() for path in core.settings.client_homes["codex"]]:
            core.also_read({"CLAUDE_CONFIG_DIR": os.environ.get("CLAUDE_CONFIG_DIR"), "CODEX_HOME": str(home.path)})
    core.refresh()


def listed(
    core: Core,
    homes: Sequence[Home],
    *,
    text: str | None = None,
    provider: str | None = None,
    folder: str | None = None,
    inventories: Mapping[Home, Inventory] | None = None,
) -> list[Listed]:
    """The latest first. `text` is looked for in the id, title, provider, folder, native memory and conversation."""
    include(core, homes)
    catch_up(core)
    with core.db.begin() as tx:
        titles = {session.name: session.title for session in reading.where(tx, "source = 'codex'")}
    found = []
    for home in homes:
        native = codex_memories(home.path)
        for thread in (inventories[home] if inventories else threads.scan(home)).threads.values():
            row = _describe(thread, titles)
            if memory := native.get(thread.id):
                row.native_summary, row.native_memory = memory.summary, memory.memory
            if provider in (None, row.provider) and (folder or "").casefold() in row.cwd.casefold():
                found.append(row)
    found.sort(key=lambda row: row.updated_at, reverse=True)
    return _matching(core, found, text) if text else found


def _describe(thread: Thread, titles: dict[str, str]) -> Listed:
    row = thread.row or {}
    title = redact(row["name"]) if row.get("name") else titles.get(thread.id, "")
    cwd, updated = _masked_folder(str(thread.current.meta.get("cwd", ""))), datetime.fromtimestamp(thread.modified, UTC)
    return Listed(
        thread.id, title, str(thread.home.path), cwd, thread.provider, row.get("model"), updated, thread.hidden
    )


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
