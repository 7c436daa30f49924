"""The clients that setup knows."""

from collections.abc import Sequence

from memory_core.base.errors import MemcoreError
from memory_core.clients.claude_code import ClaudeCode
from memory_core.clients.client import Client
from memory_core.clients.codex import Codex
from memory_core.clients.cursor import Cursor
from memory_core.clients.desktop_apps import ClaudeDesktop, VSCode
from memory_core.clients.gemini import Gemini
from memory_core.clients.installation import Installation
from memory_core.clients.opencode import OpenCode

_KINDS: list[type[Client]] = [ClaudeCode, Codex, Gemini, OpenCode, Cursor, VSCode, ClaudeDesktop]
CLIENTS = {kind.name: kind for kind in _KINDS}
_ALIASES = {"claude-code": "claude", "gemini-cli": "gemini", "code": "vscode", "vs-code": "vscode"}


def canonical(names: Sequence[str]) -> list[str]:
    chosen = [_ALIASES.get(name.lower(), name.lower()) for name in names]
    if unknown := set(chosen) - CLIENTS.keys():
        raise MemcoreError(f"{min(unknown)!r} is no known client. Use {', '.join(CLIENTS)}.")
    return list(dict.fromkeys(chosen))


def choose(installation: Installation, names: Sequence[str] = ()) -> list[Client]:
    """The named clients, installed or not; without names, the installed ones."""
    clients = [CLIENTS[name](installation) for name in canonical(names) or CLIENTS]
    return [client for client in clients if names or client.installed()]
