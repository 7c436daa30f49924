"""A throwaway user with default settings, their own Postgres, a clock to set, and an MCP client."""

import io
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.types import CallToolResult, TextContent

from eval.inputs import ROOT
from ingest.records import key_of
from ingest.sources.known import variables
from memory_core.base.errors import MemcoreError
from memory_core.base.settings import DEFAULT_MODEL, load_settings
from memory_core.core import Core
from memory_core.doors import caller
from memory_core.doors.cli.app import run
from memory_core.doors.mcp.server import build
from memory_core.index.embedding.model import Model
from memory_core.store import embedded

MODELS = Path(os.environ.get("MEMCORE_MODEL_DIR") or ROOT / ".cache/models").expanduser().absolute()
START = datetime(2026, 3, 2, 9, tzinfo=UTC)


def cited(kind: str, text: str) -> list[int]:
    return [int(number) for number in re.findall(rf"\[{kind} (\d+)\]", text)]


def hits(kind: str, text: str) -> list[int]:
    """The numbered lines. What is listed apart, or named within a hit as a copy or neighbour, earns nothing."""
    return [int(number) for number in re.findall(rf"(?m)^\d+\. \[{kind} (\d+)\]", text)]


def answer(tool: str, result: CallToolResult) -> str:
    text = "".join(block.text for block in result.content if isinstance(block, TextContent))
    if result.is_error:
        raise MemcoreError(f"{tool} failed: {text}")
    return text


class Sandbox:
    def __init__(self, root: Path, cleanup: ExitStack) -> None:
        self.root, self.now = root, START
        self.claude_home, self.codex_home = Path(os.environ["CLAUDE_CONFIG_DIR"]), Path(os.environ["CODEX_HOME"])
        settings = load_settings()
        (settings.home / "config.toml").write_text('timezone = "UTC"\nauto_download = false\n', encoding="utf-8")
        self.core = Core(load_settings(), lambda: self.now)
        cleanup.callback(embedded.stop, settings.home)
        cleanup.callback(self.core.db.close)
        cleanup.callback(caller.current.reset, caller.current.set(caller.Caller(self.core, str(root))))
        connection = ExitStack()
        cleanup.callback(connection.close)  # Shown a failure, the client would wrap it in exception groups.
        self._portal = connection.enter_context(start_blocking_portal())
        self._client = connection.enter_context(self._portal.wrap_async_context_manager(Client(build())))

    def tool(self, name: str, /, **arguments: Any) -> str:
        return answer(name, self._portal.call(partial(self._client.call_tool, name, arguments)))

    def cli(self, *arguments: str) -> str:
        with redirect_stdout(io.StringIO()) as out:
            try:
                code: object = run(list(arguments))
            except SystemExit as exited:
                code = exited.code
        if code:
            raise MemcoreError(f"`memcore {' '.join(arguments)}` failed.")
        return out.getvalue()

    def json(self, *arguments: str) -> Any:
        return json.loads(self.cli(*arguments, "--json"))

    def remember(self, content: str, **options: Any) -> int:
        return cited("memory", self.tool("upsert_preference", content=content, **options))[0]

    def recall(self, question: str, **options: Any) -> list[int]:
        return hits("memory", self.tool("temporal_query", query_string=question, **options))

    def memories(self, **options: Any) -> set[int]:
        found: list[int] = []
        while page := cited("memory", self.tool("review_long_term_memory", offset=len(found), **options)):
            found += page
        return set(found)

    def search(self, question: str, **options: Any) -> list[int]:
        return hits("turn", self.tool("context_search", query=question, **options))

    def copy_transcripts(self, source: Path, client_home: Path) -> None:
        """Files only, since a read-only folder's copy could not be removed."""
        for path in source.rglob("*.jsonl*"):
            target = client_home / path.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)

    def rows(self, query: str) -> list[Any]:
        """For answer keys and baselines only. What is scored comes from the tools."""
        with self.core.db.begin() as tx:
            return list(tx.rows(query))

    def turns_of_records(self, uuids: list[str]) -> dict[str, int]:
        """The turn that holds each Claude Code record, for those that are stored."""
        turns = {part: turn.id for turn in self.rows("SELECT id, parts FROM turns") for part in turn.parts}
        return {uuid: turns[key_of(uuid)] for uuid in uuids if key_of(uuid) in turns}


@contextmanager
def sandbox(*, model: bool = True, home: Path | None = None) -> Iterator[Sandbox]:
    """One at a time, since the product finds its folders in this process's environment.

    With `home`, the user and the clients live there, and only the store is thrown away.
    """
    if model:
        Model(DEFAULT_MODEL, MODELS).fetch()
    with ExitStack() as cleanup:
        root = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="memcore-eval-")))
        folders = {
            **dict.fromkeys(("HOME", "USERPROFILE", "XDG_CONFIG_HOME", "APPDATA"), root),
            **dict.fromkeys(("CODEX_HOME", "CODEX_SQLITE_HOME"), root / "codex"),
            "CLAUDE_CONFIG_DIR": root / "claude",
            "MEMCORE_HOME": root / "memcore",
            "MEMCORE_MODEL_DIR": MODELS if model else root / "no-models",
        }
        if home:
            folders |= dict.fromkeys(("HOME", "USERPROFILE"), home)
            folders |= {"CLAUDE_CONFIG_DIR": home / ".claude", "CODEX_HOME": home / ".codex"}
        cleanup.enter_context(patch.dict(os.environ, {name: str(folder) for name, folder in folders.items()}))
        for name in {*variables(), "MEMCORE_DATABASE_URL", "CLAUDE_PROJECT_DIR"} - folders.keys():
            os.environ.pop(name, None)
        yield Sandbox(root, cleanup)
