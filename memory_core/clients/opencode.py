"""OpenCode. It has no hooks of its own, so a plugin calls `memcore hook`."""

from importlib import resources
from pathlib import Path

from memory_core.base.paths import folder_from
from memory_core.clients.client import Client
from memory_core.clients.document import Document
from memory_core.clients.edits import SIGNATURE, LocalServer, Script, Target


class OpenCode(Client):
    name, label, program = "opencode", "OpenCode", "opencode"

    @property
    def folder(self) -> Path:
        return folder_from("XDG_CONFIG_HOME", "~/.config") / "opencode"

    def targets(self) -> list[Target]:
        given, installation = self.installation.server(), self.installation
        entry = {"type": "local", "command": [given["command"], *given["args"]], "environment": given["env"]}
        settings = {"program": given["command"], "home": str(installation.home), "unprompted": installation.unprompted}
        code = resources.files(__package__).joinpath("opencode.js").read_text(encoding="utf-8")
        plugin = Script("the plugin for hooks", code.replace("__SIGNATURE__", SIGNATURE), settings)
        return [
            Target(str(self._config()), "jsonc", [LocalServer("mcp", entry)]),
            Target(str(self.folder / "plugins" / "memcore.js"), "text", [plugin]),
        ]

    def _config(self) -> Path:
        """OpenCode merges both files. The entry stays in the one that has it."""
        present = [path for name in ("opencode.jsonc", "opencode.json") if (path := self.folder / name).exists()]
        ours = [path for path in present if LocalServer("mcp", {}).find(Document(path, "jsonc"))]
        return (ours or present or [self.folder / "opencode.json"])[0]
