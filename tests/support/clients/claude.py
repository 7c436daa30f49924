"""Drives `claude -p`."""

import json

from tests.support.clients.api import Call, Delegation
from tests.support.harness import ROOT


class Claude:
    label = "Claude Code"

    def __init__(self, machine):
        self._machine = machine
        self._env = {
            "ANTHROPIC_BASE_URL": machine.api.url,
            "ANTHROPIC_API_KEY": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_TMPDIR": machine.env["TMPDIR"],
        }

    def ask(self, prompt, *steps, resume=None):
        """Run one turn. Its own file and shell tools are allowed; whatever else needs approval is denied."""
        options = ["--output-format=json", "--permission-mode=default", "--allowedTools=Read,Edit,Bash"]
        with self._machine.api.playing(steps) as exchange:
            out = self._machine.run(
                "claude", "-p", prompt, *options, *(["--resume", resume] if resume else []), env=self._env
            )
        exchange.session = json.loads(out)["session_id"]
        return exchange

    def install_plugin(self):
        self._machine.run("claude", "plugin", "marketplace", "add", str(ROOT), env=self._env)
        self._machine.run("claude", "plugin", "install", "memcore@memory-core", env=self._env)

    def shell(self, command):
        return Call("Bash", {"command": command})

    def delegate(self, brief):
        return Delegation("Agent", {"description": "An errand", "prompt": brief, "run_in_background": False})

    def edit(self, name, old, new):
        """The steps that replace one line of a file in the project."""
        file = {"file_path": str(self._machine.project / name)}
        return [Call("Read", file), Call("Edit", file | {"old_string": old, "new_string": new})]
