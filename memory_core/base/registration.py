"""Where setup registers us in the clients that also have the plugin. Standard library only: each chat's start asks."""

import json
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from memory_core.base.paths import folder_from

NAME = "memcore"


class Files(NamedTuple):
    servers: Path
    table: str
    hooks: Path


def claude() -> Files:
    state = folder_from("CLAUDE_CONFIG_DIR", "~") / ".claude.json"
    return Files(state, "mcpServers", folder_from("CLAUDE_CONFIG_DIR", "~/.claude") / "settings.json")


def codex() -> Files:
    folder = folder_from("CODEX_HOME", "~/.codex")
    return Files(folder / "config.toml", "mcp_servers", folder / "hooks.json")


FILES = {"claude": claude, "codex": codex}


def gives_handoff(command: str | None, args: list[str] | None) -> bool:
    return runs_hook(" ".join(map(str, [command, *(args or [])])), "session-start")


def runs_hook(line: str, names: str) -> bool:
    return bool(re.search(rf"""(^|[\\/'"])memcore(\.exe)?['"]? hook ({names})\b""", line))


def exists(client: str) -> bool:
    """Whether the client's own files hold our server or our hook. A file that it cannot load holds neither."""
    files = FILES[client]()
    unusable = suppress(OSError, ValueError, LookupError, TypeError, AttributeError)
    with unusable:
        if NAME in _load(files.servers)[files.table]:
            return True
    with unusable:
        groups = _load(files.hooks)["hooks"]["SessionStart"]
        handlers = [handler for group in groups for handler in group.get("hooks", [])]
        return any(gives_handoff(handler.get("command"), handler.get("args")) for handler in handlers)
    return False


def _load(path: Path) -> Any:
    text = path.read_text(encoding="utf-8-sig")
    return tomllib.loads(text) if path.suffix == ".toml" else json.loads(text)
