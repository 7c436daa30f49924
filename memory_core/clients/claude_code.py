"""Claude Code."""

from pathlib import Path

from memory_core.base import registration
from memory_core.base.checks import Check
from memory_core.base.registration import NAME
from memory_core.clients.document import Document
from memory_core.clients.edits import Hook, Permission, ReminderHook, Server, Target
from memory_core.clients.plugin import PLUGIN, SERVER, PluginHost

_SAFE_DAYS = 7
_SHELLS = "Bash|PowerShell"
_CALL = ("agent_id", "tool_name", "tool_input")
REMINDERS = [
    ReminderHook.passing("UserPromptSubmit", "prompt"),
    ReminderHook.passing(
        "PostToolUse",
        *_CALL,
        matcher=f"{_SHELLS}|Read|Edit|MultiEdit|Write|NotebookEdit",
        # The whole response would carry every file that is read.
        tool_response={"stdout": "${tool_response.stdout}", "stderr": "${tool_response.stderr}"},
    ),
    ReminderHook.passing("PostToolUseFailure", *_CALL, "error", matcher=_SHELLS),
    ReminderHook.passing("SubagentStart", "agent_id"),
]


class ClaudeCode(PluginHost):
    name, label, program = "claude", "Claude Code", "claude"
    plugin_removal = f"claude plugin uninstall {PLUGIN}"

    @property
    def folder(self) -> Path:
        return registration.claude().hooks.parent

    def has_plugin(self) -> bool:
        return Document(self.folder / "settings.json", "json").get(["enabledPlugins", PLUGIN], object) is True

    def targets(self) -> list[Target]:
        state, table, settings = registration.claude()
        if self.plugin_serves():  # A plugin cannot grant permissions.
            return [Target(str(settings), "json", [*self._permissions(f"plugin_{NAME}_{SERVER}")])]
        return [
            Target(str(state), "json", [Server(table, {"type": "stdio"} | self.installation.server())]),
            Target(str(settings), "json", [self._hook(), *REMINDERS, *self._permissions(NAME)]),
        ]

    def _permissions(self, server: str) -> list[Permission]:
        return [Permission(tool, server) for tool in self.installation.unprompted]

    def _hook(self) -> Hook:
        """On Windows the shell is Git Bash or PowerShell, which quote differently. `args` needs Claude Code 2.1.139."""
        line, (program, *args) = self.installation.hook(), self.installation.hook_words()
        if self.installation.platform == "win32" and "'" in self.installation.hook(powershell=True):
            return Hook(program, args)
        return Hook(line)

    def checks(self) -> list[Check]:
        settings = Document(self.folder / "settings.json", "json")
        found = super().checks()
        if settings.get(["disableAllHooks"], object) is True:
            fix = f"Remove disableAllHooks from {settings.path}."
            found.append(Check(f"{self.label} hooks", "warning", "All hooks are turned off.", fix))
        days = settings.get(["cleanupPeriodDays"], object)
        if isinstance(days, int | float) and days < _SAFE_DAYS:
            detail = f"cleanupPeriodDays is {days}, so transcripts may be deleted before they are read."
            fix = f"Set it to {_SAFE_DAYS} or more in {settings.path}."
            found.append(Check(f"{self.label} transcripts", "warning", detail, fix))
        return found
