"""Drives `opencode serve` over HTTP, as its terminal and desktop interfaces do."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection

from tests.support.clients.api import Call
from tests.support.clients.machine import PATIENCE_SECONDS


class OpenCode:
    label = "OpenCode"

    def __init__(self, machine):
        self._machine, self._port = machine, None
        folder = machine.home / ".config" / "opencode"
        # As if it had installed its package for plugins already, which it would wait for.
        (folder / "node_modules").mkdir(parents=True)
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        (folder / "package-lock.json").write_text(json.dumps(lock), encoding="utf-8")
        config = {
            "model": "anthropic/claude-sonnet-4-5",
            "enabled_providers": ["anthropic"],
            "provider": {"anthropic": {"options": {"baseURL": f"{machine.api.url}/v1", "apiKey": "scripted"}}},
            "permission": {"bash": {"rm *": "ask"}},
            "command": {"tidy": {"template": "Follow the house rules for tidying: $ARGUMENTS"}},
        }
        (folder / "opencode.json").write_text(json.dumps(config), encoding="utf-8")
        switches = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        self._env = {f"OPENCODE_DISABLE_{name}": "1" for name in switches}

    @contextmanager
    def serving(self):
        with self._machine.start("opencode", "serve", "--hostname=127.0.0.1", "--port=0", env=self._env) as server:
            try:
                self._port = int(next(line for line in server.stdout if "listening" in line).rpartition(":")[2])
                yield self
            finally:
                server.terminate()

    def request(self, path, body=None):
        connection = HTTPConnection("127.0.0.1")
        connection.sock = self._machine.network.connect(self._port)
        connection.sock.settimeout(PATIENCE_SECONDS)
        try:
            method, content = ("GET", None) if body is None else ("POST", json.dumps(body))
            connection.request(method, path, content, {"Content-Type": "application/json"})
            response = connection.getresponse()
            text = response.read()
            assert response.status == 200, text
            return json.loads(text)
        finally:
            connection.close()

    def ask(self, prompt, *steps, resume=None, refuse=None, answer=None):
        """Run one turn. The user refuses whatever needs approval, for that reason, and gives that answer."""
        session = resume or self.request("/session", {})["id"]
        path, body = "message", {"parts": [{"type": "text", "text": prompt}]}
        if prompt.startswith("/"):
            path, body = "command", dict(zip(("command", "arguments"), prompt[1:].split(" ", 1), strict=True))
        replies = {"permission": {"reply": "reject", "message": refuse}, "question": {"answers": [[answer]]}}
        with self._machine.api.playing(steps) as exchange, ThreadPoolExecutor() as pool:
            turn = pool.submit(self.request, f"/session/{session}/{path}", body)
            while (refuse or answer) and not turn.done():
                for kind, reply in replies.items():
                    for waiting in self.request(f"/{kind}"):
                        self.request(f"/{kind}/{waiting['id']}/reply", reply)
                time.sleep(0.1)
            turn.result()
        exchange.session = session
        return exchange

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Run it"})

    def edit(self, name, old, new):
        return Call("edit", {"filePath": str(self._machine.project / name), "oldString": old, "newString": new})
