"""Codex. It reads the tools' annotations and prompts for the destructive ones, so it needs no permissions."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

from memory_core.base.checks import Check
from memory_core.clients.client import Client
from memory_core.clients.document import Document
from memory_core.clients.edits import Hook, ReminderHook, Server, Target
from memory_core.clients.installation import folder_from

_TRUST = "Start Codex, type /hooks and trust the memcore hooks."
_OFF, _TURN_ON = "Turned off.", "Start Codex, type /hooks and turn the memcore hooks on."
# Codex fails a hook that names a field which the event lacks, and only a subagent's events have `agent_id`.
_REMINDERS = [
    ReminderHook.passing("UserPromptSubmit", "prompt"),
    ReminderHook.passing("PostToolUse", "tool_name", "tool_input", "tool_response", matcher="Bash|apply_patch"),
    ReminderHook.passing("SubagentStart", "agent_id"),
]


class Codex(Client):
    name, label, program = "codex", "Codex", "codex"

    @property
    def folder(self) -> Path:
        return folder_from("CODEX_HOME", "~/.codex")

    def targets(self) -> list[Target]:
        hook = Hook(self.installation.hook(powershell=self.installation.platform == "win32"))
        return [
            Target(str(self.folder / "config.toml"), "toml", [Server("mcp_servers", self.installation.server())]),
            Target(str(self.folder / "hooks.json"), "json", [hook, *_REMINDERS]),
        ]

    def checks(self) -> list[Check]:
        hooks, config = Document(self.folder / "hooks.json", "json"), Document(self.folder / "config.toml", "toml")
        places = [keys for keys in (Hook.find(hooks), *(hook.find(hooks) for hook in _REMINDERS)) if keys]
        if not places:
            return []
        if config.get(["features", "hooks"], object) is False:
            fix = f"Remove `hooks = false` from [features] in {config.path}."
            return [Check(f"{self.label} hooks", "warning", "All hooks are turned off.", fix)]
        name = f"{self.label} hook trust"
        troubles: dict[str, list[str]] = {}
        for keys in places:
            if trouble := _trouble(hooks, config, keys):
                troubles.setdefault(trouble, []).append(str(keys[1]))
        if not troubles:
            return [Check(name, "ok", "Trusted.")]
        detail = " ".join(f"{', '.join(events)}: {trouble}" for trouble, events in troubles.items())
        return [Check(name, "warning", detail, _TURN_ON if troubles.keys() == {_OFF} else _TRUST)]


def _trouble(hooks: Document, config: Document, keys: list[str | int]) -> str | None:
    """Why Codex skips the handler at `keys`, if it does."""
    _, event, group, _, index = keys
    event = re.sub(r"\B(?=[A-Z])", "_", str(event)).lower()
    state = _state(config, hooks.path, f":{event}:{group}:{index}")
    if "trusted_hash" not in state:
        return "Codex skips a hook until you trust it."
    if state["trusted_hash"] != _hash(event, hooks.get(keys, dict) or {}, hooks.get([*keys[:3], "matcher"], object)):
        return "Codex skips a hook that has changed since you trusted it."
    return _OFF if state.get("enabled") is False else None


def _state(config: Document, hooks: Path, position: str) -> dict[str, Any]:
    for key in config.get(["hooks", "state"], dict) or {}:
        if key.endswith(position) and os.path.realpath(key.removesuffix(position)) == os.path.realpath(hooks):
            return config.get(["hooks", "state", key], dict) or {}
    return {}


def _hash(event: str, handler: dict[str, Any], matcher: object) -> str:
    """What Codex stores when the user trusts a hook. It is only compared: trust is the user's to give."""
    defaults = {"async": False, "timeout": 600} if handler.get("type") == "command" else {"timeout": 600}
    hook: dict[str, object] = {"event_name": event, "hooks": [defaults | handler]}
    if matcher is not None:
        hook["matcher"] = matcher
    text = json.dumps(hook, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
