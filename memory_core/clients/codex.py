"""Codex. It reads the tools' annotations and prompts for the destructive ones, so it needs no permissions."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from memory_core.base.checks import Check
from memory_core.clients.client import Client
from memory_core.clients.document import Document
from memory_core.clients.edits import Hook, Server, Target
from memory_core.clients.installation import folder_from

_TRUST = "Start Codex, type /hooks and trust the memcore hook."


class Codex(Client):
    name, label, program = "codex", "Codex", "codex"

    @property
    def folder(self) -> Path:
        return folder_from("CODEX_HOME", "~/.codex")

    def targets(self) -> list[Target]:
        hook = Hook(self.installation.hook(powershell=self.installation.platform == "win32"))
        return [
            Target(str(self.folder / "config.toml"), "toml", [Server("mcp_servers", self.installation.server())]),
            Target(str(self.folder / "hooks.json"), "json", [hook]),
        ]

    def checks(self) -> list[Check]:
        hooks = Document(self.folder / "hooks.json", "json")
        if not (keys := Hook.find(hooks)):
            return []
        name, state = f"{self.label} hook trust", self._state(hooks.path, f":session_start:{keys[2]}:{keys[4]}")
        if "trusted_hash" not in state:
            return [Check(name, "warning", "Codex skips the hook until you trust it.", _TRUST)]
        if state["trusted_hash"] != _hash(hooks.get(keys, dict) or {}, hooks.get([*keys[:3], "matcher"], object)):
            return [Check(name, "warning", "The hook has changed since you trusted it, so Codex skips it.", _TRUST)]
        if state.get("enabled") is False:
            return [Check(name, "warning", "The hook is turned off.", "Start Codex, type /hooks and turn it on.")]
        return [Check(name, "ok", "Trusted.")]

    def _state(self, hooks: Path, position: str) -> dict[str, Any]:
        config = Document(self.folder / "config.toml", "toml")
        for key in config.get(["hooks", "state"], dict) or {}:
            if key.endswith(position) and os.path.realpath(key.removesuffix(position)) == os.path.realpath(hooks):
                return config.get(["hooks", "state", key], dict) or {}
        return {}


def _hash(handler: dict[str, Any], matcher: object) -> str:
    """What Codex stores when the user trusts a hook. It is only compared: trust is the user's to give."""
    hook: dict[str, object] = {"event_name": "session_start", "hooks": [{"async": False, "timeout": 600} | handler]}
    if matcher is not None:
        hook["matcher"] = matcher
    text = json.dumps(hook, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
