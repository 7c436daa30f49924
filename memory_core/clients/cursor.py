"""Cursor. Its docs let a hook add context at a chat's start and after a tool, but not at a prompt."""

from pathlib import Path

from memory_core.base.paths import absolute
from memory_core.clients.client import Client
from memory_core.clients.edits import CursorHook, Server, Target


class Cursor(Client):
    name, label, program = "cursor", "Cursor", "cursor"

    @property
    def folder(self) -> Path:
        return absolute("~/.cursor")

    def targets(self) -> list[Target]:
        server = Server("mcpServers", {"type": "stdio"} | self.installation.server())
        powershell = self.installation.platform == "win32"
        start, tool = (self.installation.hook(name, powershell=powershell) for name in ("session-start", "tool"))
        hooks = [
            CursorHook("sessionStart", start, 10),
            CursorHook("postToolUse", tool, 5, "Shell|Read|Write"),
            CursorHook("postToolUseFailure", tool, 5, "Shell"),
        ]
        return [
            Target(str(self.folder / "mcp.json"), "jsonc", [server]),
            Target(str(self.folder / "hooks.json"), "jsonc", [*hooks]),
        ]
