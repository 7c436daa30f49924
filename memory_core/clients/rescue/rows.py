"""The index rows that a thread should have."""

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from ingest.sources.codex.lines import decode_line, message_of
from memory_core.clients.rescue import databases, rollouts
from memory_core.clients.rescue.databases import HISTORY_TABLES, CodexRow, RowChange
from memory_core.clients.rescue.threads import Thread

_NOT_COPIED = ("thread_section_id", "section_position", "section_entered_at_ms", "project_id")


def _corrections(thread: Thread, wanted: CodexRow) -> Iterator[RowChange]:
    """The updates that give the thread's rows the wanted values, and the path of its current file."""
    for database, row in thread.rows.items():
        if row:
            place = {} if thread.is_at(row["rollout_path"]) else {"rollout_path": str(thread.current.plain_path)}
            yield from _update(database, row, wanted | place)


def repairs(thread: Thread, tags: CodexRow) -> list[RowChange]:
    """What gives the thread a row with these tags in every index, and one that Codex can list."""
    wanted = tags | {"archived": int(thread.archived)}
    if any(row and row.get("preview") == "" for row in thread.rows.values()):
        wanted["preview"] = first_prompt(thread)
    missing = [addition(thread, database, wanted) for database, row in thread.rows.items() if row is None]
    return [*_corrections(thread, wanted), *missing]


def _update(database: Path, row: CodexRow, wanted: CodexRow) -> Iterator[RowChange]:
    if after := {name: value for name, value in wanted.items() if name in row and row[name] != value}:
        yield RowChange(str(database), "threads", {"id": row["id"]}, {name: row[name] for name in after}, [after])


def _present(database: Path, table: str, key: CodexRow) -> list[CodexRow]:
    if not database.exists():
        return []
    with databases.reading(database) as connection:
        return databases.select(connection, table, key)


def arrival(thread: Thread, database: Path, overrides: CodexRow) -> list[RowChange]:
    """Add a copied thread's row to the target, or update the row that came with a copied index."""
    for row in _present(database, "threads", {"id": thread.id}):
        return list(_update(database, row, overrides | {"archived": int(thread.archived)}))
    return [addition(thread, database, overrides)]


def addition(thread: Thread, database: Path, overrides: CodexRow) -> RowChange:
    row = {name: value for name, value in (thread.row or _from_files(thread)).items() if name not in _NOT_COPIED}
    row |= {"rollout_path": str(thread.current.plain_path), "archived": int(thread.archived)} | overrides
    return RowChange(str(database), "threads", {"id": thread.id}, None, [row])


def first_prompt(thread: Thread) -> str:
    for segment in thread.segments:
        for line in rollouts.lines(segment.path):
            try:
                message = message_of(decode_line(line))
            except ValueError:
                continue
            if message and message[0] == "user":
                return message[1].strip()[:1000]
    return ""


def _from_files(thread: Thread) -> CodexRow:
    meta, prompt, updated = thread.segments[0].meta, first_prompt(thread), int(thread.modified)
    source, git = meta.get("source", "cli"), meta.get("git") or {}
    try:
        created = int(datetime.fromisoformat(meta["timestamp"]).timestamp())
    except (KeyError, TypeError, ValueError):
        created = updated
    return {
        "id": thread.id,
        "created_at": created,
        "updated_at": updated,
        "cwd": meta.get("cwd", ""),
        "source": source if isinstance(source, str) else json.dumps(source, separators=(",", ":")),
        "model_provider": thread.provider or thread.home.provider,
        **dict.fromkeys(("title", "preview", "first_user_message"), prompt),
        # The safest policy: Codex replaces it with the user's own on the next turn.
        "sandbox_policy": '{"type":"read-only"}',
        "approval_mode": "on-request",
        "history_mode": "paginated" if thread.current.paginated else "legacy",
        "cli_version": meta.get("cli_version", ""),
        "git_branch": git.get("branch"),
        "git_sha": git.get("commit_hash"),
        "archived_at": updated if thread.archived else None,
    }


def displayed_history(thread: Thread, source: Path, target: Path) -> Iterator[RowChange]:
    """What Codex shows of each segment. Without it, the turns before a revert no longer display."""
    with databases.reading(source) as connection:
        for segment in thread.segments:
            if _present(target, "thread_history_projection_state", {"thread_id": segment.id}):
                continue  # Undoing an addition would delete these rows too.
            for table in HISTORY_TABLES:
                if found := databases.select(connection, table, {"thread_id": segment.id}):
                    yield RowChange(str(target), table, {"thread_id": segment.id}, None, found)
