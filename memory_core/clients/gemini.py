"""Gemini CLI. Its hooks are all commands, and it counts their timeouts in milliseconds."""

import json
import shutil
from pathlib import Path

from memory_core.base.checks import Check
from memory_core.base.paths import folder_from
from memory_core.base.registration import NAME
from memory_core.clients.client import Client
from memory_core.clients.document import Document
from memory_core.clients.edits import SIGNATURE, CommandHook, Edit, Hook, Server, Target, Whole

_TOOLS = "^(run_shell_command|read_file|replace|write_file)$"


class Gemini(Client):
    name, label, program = "gemini", "Gemini CLI", "gemini"

    @property
    def folder(self) -> Path:
        return folder_from("GEMINI_CLI_HOME", "~") / ".gemini"

    def installed(self) -> bool:
        """Other programs of Google's keep their data in the folder too."""
        return (self.folder / "settings.json").is_file() or bool(shutil.which("gemini"))

    def targets(self) -> list[Target]:
        server = Server("mcpServers", self.installation.server())
        edits: list[Edit] = [server, Hook(self._command("session-start"), timeout=10_000), *self._reminders()]
        policy = Whole("permission for reads, project notes and proposals to run unprompted", self._policy())
        return [
            Target(str(self.folder / "settings.json"), "jsonc", edits),
            Target(str(self.folder / "policies" / f"{NAME}.toml"), "text", [policy]),
        ]

    def _command(self, name: str) -> str:
        return self.installation.hook(name, powershell=self.installation.platform == "win32")

    def _reminders(self) -> list[CommandHook]:
        return [
            CommandHook("BeforeAgent", self._command("prompt"), 5_000),
            CommandHook("AfterTool", self._command("tool"), 5_000, _TOOLS),
        ]

    def _policy(self) -> str:
        """At the lowest priority, so that any rule of the user's wins."""
        tools = json.dumps(list(self.installation.unprompted))
        return f'# {SIGNATURE}\n[[rule]]\nmcpName = "{NAME}"\ntoolName = {tools}\ndecision = "allow"\npriority = 0\n'

    def checks(self) -> list[Check]:
        settings, found = Document(self.folder / "settings.json", "jsonc"), []
        places = filter(None, [Hook.find(settings), *(hook.find(settings) for hook in self._reminders())])
        ours = [settings.get([*keys, "command"], str) for keys in places]
        if settings.get(["hooksConfig", "enabled"], object) is False:
            fix = f"Remove hooksConfig.enabled from {settings.path}."
            found.append(Check(f"{self.label} hooks", "warning", "All hooks are turned off.", fix))
        elif any(command in ours for command in settings.get(["hooksConfig", "disabled"], list) or ()):
            fix = f"Remove it from hooksConfig.disabled in {settings.path}."
            found.append(Check(f"{self.label} hooks", "warning", "A memcore hook is turned off.", fix))
        allowed, excluded = (settings.get(["mcp", key], list) for key in ("allowed", "excluded"))
        if (allowed and NAME not in allowed) or NAME in (excluded or ()):
            fix = f"Correct mcp.allowed or mcp.excluded in {settings.path}."
            found.append(Check(f"{self.label} tools", "warning", f"The server `{NAME}` is blocked.", fix))
        return found
