"""The editor's rows: a `composerData` for each chat, which lists its bubbles, and a `bubbleId` for each of those."""

import sqlite3
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec

from ingest.sources.cursor import folders, speech, tools
from ingest.sources.cursor.messages import Message
from ingest.sources.fields import token_count

USER, AGENT = 1, 2


class Bubble(msgspec.Struct, rename="camel"):
    """In a chat's list, only the id and the type are there."""

    bubble_id: str = ""
    type: int = 0
    text: str | None = None
    created_at: Any = None
    timestamp: Any = None
    timing_info: Any = None
    is_simulated_msg: Any = False
    is_thought: Any = False
    model_info: Any = None
    token_count: Any = None
    tool_former_data: Any = None
    workspace_uris: Any = None
    workspace_project_dir: Any = None

    @property
    def at(self) -> datetime | None:
        sent = tools.as_object(self.timing_info).get("clientRpcSendTime")
        return time_of(self.created_at) or time_of(self.timestamp) or time_of(sent)

    @property
    def folder(self) -> str:
        """The `workspaceProjectDir` of newer versions is Cursor's own folder for the project."""
        if isinstance(self.workspace_uris, list) and self.workspace_uris:
            return folders.of_uri(self.workspace_uris[0])
        given = self.workspace_project_dir
        return given if isinstance(given, str) and ".cursor" not in given else ""

    def message(self) -> Message:
        model = tools.as_object(self.model_info).get("modelName")
        message = Message(self.at, model=model if isinstance(model, str) and model != "default" else None)
        if self.type == USER:
            message.prompt = speech.of_prompt(self.text or "", simulated=self.is_simulated_msg is True)
        else:
            counts, data = tools.as_object(self.token_count), tools.as_object(self.tool_former_data)
            message.reply = "" if self.is_thought else self.text or ""
            message.uses = [tools.editor_use(data)] if data.get("name") else []
            message.tokens = token_count(counts.get("inputTokens")), token_count(counts.get("outputTokens"))
        return message


class Composer(msgspec.Struct, rename="camel"):
    name: str | None = None
    status: Any = None
    created_at: Any = None
    last_updated_at: Any = None
    created_on_branch: Any = None
    full_conversation_headers_only: list[Bubble] | None = None
    conversation: list[Bubble] | None = None
    """Early versions keep whole bubbles here."""
    workspace_identifier: Any = None
    git_worktree: Any = None
    tracked_git_repos: Any = None
    subagent_info: Any = None

    @property
    def bubbles(self) -> list[Bubble]:
        return self.full_conversation_headers_only or self.conversation or []

    @property
    def parent(self) -> str:
        return str(tools.as_object(self.subagent_info).get("parentComposerId") or "")

    @property
    def folder(self) -> str:
        worktree = tools.as_object(self.git_worktree).get("worktreePath")
        opened = folders.of_uri(tools.as_object(self.workspace_identifier).get("uri"))
        tracked = [repository.get("repoPath") for repository in speech.objects(self.tracked_git_repos)]
        return next((path for path in (worktree, opened, *tracked) if path and isinstance(path, str)), "")


Row = TypeVar("Row", Bubble, Composer)


class Rows:
    """Looks up rows by key, and counts what that took. The table with Cursor's credentials is never read."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database, self.size, self.unknown = database, 0, 0

    def composer(self, chat: str) -> Composer | None:
        return self._get(f"composerData:{chat}", Composer)

    def bubble(self, chat: str, listed: Bubble) -> Bubble | None:
        return listed if listed.text is not None else self._get(f"bubbleId:{chat}:{listed.bubble_id}", Bubble)

    def _get(self, key: str, kind: type[Row]) -> Row | None:
        query = "SELECT CAST(value AS TEXT) FROM cursorDiskKV WHERE key = ? AND value IS NOT NULL"
        for (value,) in self.database.execute(query, [key]):
            self.size += len(value)
            with suppress(ValueError, RecursionError):
                return msgspec.json.decode(value, type=kind)
            self.unknown += 1
        return None


def time_of(stamp: object) -> datetime | None:
    """Milliseconds or ISO text. Some versions give the milliseconds since the editor started, which are no date."""
    try:
        at = datetime.fromisoformat(stamp) if isinstance(stamp, str) else datetime.fromtimestamp(stamp / 1000, UTC)  # type: ignore[operator]
    except (TypeError, ValueError, OverflowError, OSError):
        return None
    return at.replace(tzinfo=at.tzinfo or UTC).astimezone(UTC) if 2000 <= at.year <= 2200 else None
