"""Drives Gemini CLI, as a person does at a terminal and as a script does."""

import json
import os
import pty
import select
import shutil
import subprocess
import termios
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.clients.api import Call
from tests.support.clients.machine import PATIENCE_SECONDS
from tests.support.serving import eventually

_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "model": {"name": "gemini-2.5-pro"},
    "tools": {"allowed": ["replace"]},
}


class Gemini:
    label = "Gemini CLI"

    def __init__(self, machine):
        self._machine, self.folder = machine, machine.home / ".gemini"
        self._program = (
            Path(os.environ["MEMCORE_TEST_CLIENTS"]).resolve() / "node_modules/@google/gemini-cli/bundle/gemini.js"
        )
        self._env = {
            "GOOGLE_GEMINI_BASE_URL": machine.api.url,
            "GEMINI_API_KEY": "scripted",
            "GEMINI_CLI_NO_RELAUNCH": "1",
            "TERM": "xterm-256color",
        }
        self.folder.mkdir()
        trusted = {str(machine.project): "TRUST_FOLDER"}
        for name, content in {"settings.json": _SETTINGS, "trustedFolders.json": trusted}.items():
            (self.folder / name).write_text(json.dumps(content), encoding="utf-8")

    def ask(self, prompt, *steps):
        """Run one turn with `gemini -p`, with every tool allowed."""
        with self._machine.api.playing(steps) as exchange:
            self._machine.run(shutil.which("node"), self._program, "--yolo", "-p", prompt, env=self._env)
        return exchange

    @contextmanager
    def chat(self):
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (50, 160))
        launch = self._machine.launch(shutil.which("node"), [self._program], self._env)
        with subprocess.Popen(**launch, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True) as process:
            os.close(theirs)
            try:
                terminal = Terminal(ours)
                terminal.wait_for("Type your message")
                yield terminal
            finally:
                process.kill()
                os.close(ours)

    def wait_until_saved(self, text):
        """A reply is shown before it is written."""
        eventually(lambda: any(text.encode() in chat.read_bytes() for chat in self.folder.glob("tmp/*/chats/*.jsonl")))

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def edit(self, name, old, new):
        return Call("replace", {"file_path": name, "instruction": "Mend it.", "old_string": old, "new_string": new})


class Terminal:
    def __init__(self, descriptor):
        self._descriptor = descriptor

    def wait_for(self, text):
        screen, deadline = b"", time.monotonic() + PATIENCE_SECONDS
        while text.encode() not in screen:
            ready = select.select([self._descriptor], [], [], max(deadline - time.monotonic(), 0))[0]
            assert ready and time.monotonic() < deadline, f"No {text!r} in:\n{screen[-4000:].decode(errors='replace')}"
            screen += os.read(self._descriptor, 1 << 16)

    def press(self, keys):
        os.write(self._descriptor, keys.encode())

    def say(self, text):
        self.press(text)
        self.wait_for(text.split()[-1])
        time.sleep(0.3)  # The client takes an Enter that follows at once for a part of a paste.
        self.press("\r")

    def refuse(self):
        self.wait_for("suggest changes")
        time.sleep(0.3)  # The dialog is drawn before it listens.
        self.press("\x1b")
        self.wait_for("Request cancelled")
