"""The plugin, as setup and doctor see it. Of the plugin and setup's entries, only one serves a chat.

Setup adds no entries beside the plugin, and the plugin stands by where it finds them.
"""

import shutil
from abc import abstractmethod

from memory_core.base import registration
from memory_core.base.checks import Check
from memory_core.base.registration import NAME
from memory_core.clients.client import Client

MARKETPLACE = "memory-core"
PLUGIN = f"{NAME}@{MARKETPLACE}"
SERVER = "memory-core"
"""Not setup's name for it, or in Codex the plugin's hooks would call setup's server a second time."""


class PluginHost(Client):
    """A client that can install the plugin."""

    plugin_removal: str
    """The command that takes it out."""

    @abstractmethod
    def has_plugin(self) -> bool:
        """Whether it is installed for this user, and turned on."""

    def plugin_serves(self) -> bool:
        return self.has_plugin() and not registration.exists(self.name)

    def checks(self) -> list[Check]:
        name = f"{self.label} plugin"
        if not self.has_plugin():
            return []
        if not shutil.which(NAME):
            fix = f"Run `memcore setup` and let it change the PATH, or `{self.plugin_removal}`."
            return [Check(name, "failed", "It runs `memcore`, which is not on the PATH.", fix)]
        if self.plugin_serves():
            return [Check(name, "ok", "It provides the server and the hooks.")]
        return [Check(name, "ok", "It stands by, as setup has registered the server and the hooks.")]
