"""The marketplace and the plugin in this repository, made of what setup installs. `docs/generate.py` writes them."""

import json
from typing import Any

from memory_core import __version__
from memory_core.base.environment import SAVED
from memory_core.base.registration import NAME
from memory_core.clients import claude_code, codex
from memory_core.clients.edits import Hook, ReminderHook
from memory_core.clients.plugin import MARKETPLACE, SERVER

_ABOUT = "Local memory, built from your transcripts: a handoff for each chat, reminders and search."
_AUTHOR = {"name": "Memory Core"}
# Both clients show this field to the user. The shells take the text in single quotes, so it must hold none.
_MISSING = json.dumps(
    {
        "systemMessage": "Memory Core is off: its plugin needs the memcore command on the PATH, and that is missing or "
        "too old. In a clone of the Memory Core repository, run: uv tool install --reinstall . Then start a new chat. "
        "See docs/install.md there."
    }
)


def files() -> dict[str, dict[str, Any]]:
    """By their paths in the repository. The clients' hooks differ, so each has a manifest that names its own."""
    listing = {"name": NAME, "source": "./plugin", "description": _ABOUT}
    marketplace = {"name": MARKETPLACE, "description": _ABOUT, "owner": _AUTHOR, "plugins": [listing]}
    return {".claude-plugin/marketplace.json": marketplace} | _for_claude() | _for_codex()


def _for_claude() -> dict[str, dict[str, Any]]:
    return _files("claude", _server("claude"), _handoff("claude"), claude_code.REMINDERS, f"plugin:{NAME}:{SERVER}")


def _for_codex() -> dict[str, dict[str, Any]]:
    # Codex gives a server only the variables that it names. Windows PowerShell has no `||`.
    server, handoff = _server("codex") | {"env_vars": ["MEMCORE_HOME", "XDG_DATA_HOME", *SAVED]}, _handoff("codex")
    windows = f"try {{ {_hook_line('codex')} }} catch {{ $LASTEXITCODE = 1 }}; if ($LASTEXITCODE) {{ '{_MISSING}' }}"
    handoff["hooks"][0]["commandWindows"] = windows
    return _files("codex", server, handoff, codex.REMINDERS, SERVER)


def _server(client: str) -> dict[str, Any]:
    return {"command": NAME, "args": ["--plugin", client, "mcp"]}


def _hook_line(client: str) -> str:
    return f"{NAME} --plugin {client} hook session-start"


def _handoff(client: str) -> dict[str, Any]:
    return Hook(f"{_hook_line(client)} || echo '{_MISSING}'").group()


def _files(
    client: str, server: dict[str, Any], handoff: dict[str, Any], reminders: list[ReminderHook], server_in_hooks: str
) -> dict[str, dict[str, Any]]:
    hooks = {"SessionStart": [handoff]} | {hook.event: [hook.group(server_in_hooks)] for hook in reminders}
    manifest = {"name": NAME, "version": __version__, "description": _ABOUT, "author": _AUTHOR, "license": "MIT"}
    parts = {"mcpServers": f"./{client}/mcp.json", "hooks": f"./{client}/hooks.json"}
    return {
        f"plugin/.{client}-plugin/plugin.json": manifest | parts,
        f"plugin/{client}/mcp.json": {"mcpServers": {SERVER: server}},
        f"plugin/{client}/hooks.json": {"hooks": hooks},
    }
