"""VS Code and Claude Desktop, which get the server and no hook."""

import os
from pathlib import Path

from ingest.sources.cursor import app_data
from memory_core.base.paths import absolute, folder_from
from memory_core.clients.client import Client
from memory_core.clients.edits import Server, Target


def _app_data(platform: str) -> Path:
    return absolute(str(app_data(os.environ, platform)))


class VSCode(Client):
    name, label, program = "vscode", "VS Code", "code"

    @property
    def folder(self) -> Path:
        return _app_data(self.installation.platform) / "Code" / "User"

    def targets(self) -> list[Target]:
        server = Server("servers", {"type": "stdio"} | self.installation.server())
        return [Target(str(self.folder / "mcp.json"), "jsonc", [server])]


class ClaudeDesktop(Client):
    name, label = "claude-desktop", "Claude Desktop"

    @property
    def folder(self) -> Path:
        usual = _app_data(self.installation.platform) / "Claude"
        if self.installation.platform != "win32":
            return usual
        # An MSIX package reads its private copy of the roaming folder first.
        packaged = folder_from("LOCALAPPDATA", "~/AppData/Local").glob("Packages/Claude_*/LocalCache/Roaming/Claude")
        return min(packaged, default=usual)

    def targets(self) -> list[Target]:
        server = Server("mcpServers", self.installation.server())
        return [Target(str(self.folder / "claude_desktop_config.json"), "json", [server])]
