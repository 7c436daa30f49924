"""Codex. It reads the tools' annotations and prompts for the destructive ones, so it needs no permissions."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

from memory_core.base import registration
from memory_core.base.checks import Check
from memory_core.base.registration import NAME
from memory_core.clients.document import Document
from memory_core.clients.edits import Hook, ReminderHook, Server, Target
from memory_core.clients.plugin import MARKETPLACE, PLUGIN, PluginHost

_PLUGIN_HOOKS = "codex/hooks.json"
_TRUST = "Start Codex, type /hooks and trust the memcore hooks."
_OFF, _TURN_ON = "Turned off.", "Start Codex, type /hooks and turn the memcore hooks on."
# Codex fails a hook that names a field which the event lacks, and only a subagent's events have `agent_id`.
REMINDERS = [
    ReminderHook.passing("UserPromptSubmit", "prompt"),
    ReminderHook.passing("PostToolUse", "tool_name", "tool_input", "tool_response", matcher="Bash|apply_patch"),
    ReminderHook.passing("SubagentStart", "agent_id"),
]


class Codex(PluginHost):
    name, label, program = "codex", "Codex", "codex"
    plugin_removal = f"codex plugin remove {PLUGIN}"

    @property
    def folder(self) -> Path:
        return registration.codex().hooks.parent

    def has_plugin(self) -> bool:
        entry = Document(self.folder / "config.toml", "toml").get(["plugins", PLUGIN], dict)
        return entry is not None and entry.get("enabled") is not False

    def targets(self) -> list[Target]:
        if self.plugin_serves():
            return []
        config, table, hooks = registration.codex()
        hook = Hook(self.installation.hook(powershell=self.installation.platform == "win32"))
        return [
            Target(str(config), "toml", [Server(table, self.installation.server())]),
            Target(str(hooks), "json", [hook, *REMINDERS]),
        ]

    def checks(self) -> list[Check]:
        if not self.plugin_serves():
            hooks = Document(self.folder / "hooks.json", "json")
            places = [keys for keys in (Hook.find(hooks), *(hook.find(hooks) for hook in REMINDERS)) if keys]
            return super().checks() + self._trust(hooks, places, str(hooks.path))
        copies = self.folder.glob(f"plugins/cache/{MARKETPLACE}/{NAME}/*/{_PLUGIN_HOOKS}")
        if not (newest := max(copies, key=os.path.getmtime, default=None)):
            fix = f"Run `codex plugin add {PLUGIN}`."
            return [Check(f"{self.label} plugin", "failed", "It is turned on, but its files are missing.", fix)]
        hooks = Document(newest, "json")
        places = [["hooks", event, 0, "hooks", 0] for event in hooks.get(["hooks"], dict) or {}]
        return super().checks() + self._trust(hooks, places, f"{PLUGIN}:{_PLUGIN_HOOKS}")

    def _trust(self, hooks: Document, places: list[list[str | int]], source: str) -> list[Check]:
        """`source` is what Codex calls the file of hooks."""
        config = Document(self.folder / "config.toml", "toml")
        if not places:
            return []
        if config.get(["features", "hooks"], object) is False:
            fix = f"Remove `hooks = false` from [features] in {config.path}."
            return [Check(f"{self.label} hooks", "warning", "All hooks are turned off.", fix)]
        name = f"{self.label} hook trust"
        troubles: dict[str, list[str]] = {}
        for keys in places:
            if trouble := _trouble(hooks, config, keys, source):
                troubles.setdefault(trouble, []).append(str(keys[1]))
        if not troubles:
            return [Check(name, "ok", "Trusted.")]
        detail = " ".join(f"{', '.join(events)}: {trouble}" for trouble, events in troubles.items())
        return [Check(name, "warning", detail, _TURN_ON if troubles.keys() == {_OFF} else _TRUST)]


def _trouble(hooks: Document, config: Document, keys: list[str | int], source: str) -> str | None:
    """Why Codex skips the handler at `keys`, if it does."""
    _, event, group, _, index = keys
    event = re.sub(r"\B(?=[A-Z])", "_", str(event)).lower()
    state = _state(config, source, f":{event}:{group}:{index}")
    if "trusted_hash" not in state:
        return "Codex skips a hook until you trust it."
    if state["trusted_hash"] != _hash(event, hooks.get(keys, dict) or {}, hooks.get([*keys[:3], "matcher"], object)):
        return "Codex skips a hook that has changed since you trusted it."
    return _OFF if state.get("enabled") is False else None


def _state(config: Document, source: str, position: str) -> dict[str, Any]:
    for key in config.get(["hooks", "state"], dict) or {}:
        if key.endswith(position) and os.path.realpath(key.removesuffix(position)) == os.path.realpath(source):
            return config.get(["hooks", "state", key], dict) or {}
    return {}


def _hash(event: str, handler: dict[str, Any], matcher: object) -> str:
    """What Codex stores when the user trusts a hook. It is only compared: trust is the user's to give."""
    defaults = {"async": False, "timeout": 600} if handler.get("type") == "command" else {"timeout": 600}
    handler = dict(handler)
    if (windows := handler.pop("commandWindows", None)) and os.name == "nt":
        handler["command"] = windows
    hook: dict[str, object] = {"event_name": event, "hooks": [defaults | handler]}
    if matcher is not None:
        hook["matcher"] = matcher
    text = json.dumps(hook, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
