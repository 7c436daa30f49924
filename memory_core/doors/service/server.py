"""The service: it holds the model, keeps up with the transcripts, and serves every session of one user."""

import asyncio
import json
import logging
import os
import secrets
import signal
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from memory_core import __version__
from memory_core.base.errors import MemcoreError
from memory_core.base.paths import socket_dir
from memory_core.core import Core
from memory_core.doors import caller, link
from memory_core.doors.forwarder import MAX_REQUEST
from memory_core.doors.mcp import server as mcp
from memory_core.doors.service import requests
from memory_core.doors.service.chores import Chores
from memory_core.doors.service.http import Http
from memory_core.doors.web import access
from memory_core.history.capture import watch
from memory_core.index import vectors
from memory_core.store import keeper, space
from memory_core.store.archive import replacing

log = logging.getLogger(__name__)

_LAST_CALLS = 10
_HELLO_WAIT = 10


class _Lines:
    """A socket as the text files that the SDK's stdio transport reads and writes."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def __aiter__(self) -> AsyncIterator[str]:
        with suppress(OSError, ValueError):
            async for line in self._reader:
                yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())

    async def flush(self) -> None:
        with suppress(OSError):
            await self._writer.drain()


class Service:
    def __init__(self, core: Core, name: str, run_command: Callable[[list[str]], None], *, on_demand: bool) -> None:
        self.answers: dict[str, Callable[..., object]] = {
            "hook": requests.hook,
            "reminder": requests.reminder,
            "command": partial(requests.command, run_command),
        }
        self.core, self.name, self.on_demand = core, name, on_demand
        self.installed, self.token = link.installed(), secrets.token_urlsafe(32)
        self.connections, self.left_at = 0, time.monotonic()
        self.sessions: set[asyncio.StreamWriter] = set()
        self.leaving = asyncio.Event()
        self.chores = Chores(core, mcp.activity.quiet_for)
        self.http = Http(core)

    async def run(self, port: int | None, *, for_commands: bool) -> bool:
        """Serve until asked to stop, upgraded or, if started on demand, left alone. True if it was left alone."""
        home, listening = self.core.settings.home, self.http.listen(port)
        address = await self._listen()
        record = {
            "pid": os.getpid(),
            "version": __version__,
            "address": address,
            "token": self.token,
            "port": listening,
        }
        with replacing(link.record_path(home, self.name)) as file:
            file.write(json.dumps(record).encode())
        log.info("Serving, version %s, HTTP on 127.0.0.1:%s.", __version__, listening)
        if not self.on_demand:
            print(self.http.describe(), flush=True)
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(self.leaving.set))
        self.chores.start()
        if for_commands:
            loop.run_in_executor(None, self._prepare_for_commands)
        else:
            self.chores.start_jobs()
        serving_http = asyncio.create_task(self.http.serve())
        idle = await self._until_done()
        link.record_path(home, self.name).unlink(missing_ok=True)
        self.server.close()
        self.chores.stop()
        mcp.activity.closed = True
        deadline = time.monotonic() + _LAST_CALLS
        while mcp.activity.calls and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.02)  # For the last answers to be written.
        for session in self.sessions if not mcp.activity.calls else ():
            session.write(link.GOODBYE)
        serving_http.cancel()
        return idle

    def _prepare_for_commands(self) -> None:
        """Load the commands and the model, so that the next one waits for neither."""
        self.answers["command"](self.core, {"arguments": ["--version"], "folder": None, "colour": False})
        vectors.embed(self.core.embedder, "ready", english=True)

    async def _listen(self) -> object:
        if sys.platform == "win32":
            self.server = await asyncio.start_server(self._connected, "127.0.0.1", 0, limit=2 * MAX_REQUEST)
            return self.server.sockets[0].getsockname()
        path = socket_dir(self.core.settings.home) / self.name
        self.server = await asyncio.start_unix_server(self._connected, path, limit=2 * MAX_REQUEST)
        return str(path)

    async def _restore_socket(self) -> None:
        """A cleaner of temporary files may delete it. Open sessions keep their connections."""
        if isinstance(address := self.server.sockets[0].getsockname(), str) and not os.path.exists(address):
            self.server.close()
            await self._listen()

    async def _until_done(self) -> bool:
        while not self.leaving.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self.leaving.wait(), 1)
            if self._is_outdated():
                return False
            await self._restore_socket()
            unused = min(
                time.monotonic() - max(self.left_at, self.chores.worked_at, mcp.activity.visited_at),
                mcp.activity.quiet_for(),
            )
            if self.on_demand and not (self.connections or self.chores.busy) and unused > self.core.config.exit_after:
                return True
        return False

    def _is_outdated(self) -> bool:
        """Whether the package was upgraded, or the home removed, under this process."""
        return link.installed() != self.installed or not link.record_path(self.core.settings.home, self.name).exists()

    async def _connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections += 1
        try:
            hello = json.loads(await asyncio.wait_for(reader.readline(), _HELLO_WAIT))
            if secrets.compare_digest(str(hello["token"]).encode(), self.token.encode()):
                if self._is_outdated() or hello["kind"] == "stop":
                    self.leaving.set()
                if hello["kind"] == "stop" or not self.leaving.is_set():
                    writer.write(b"ok\n")
                    await self._serve(hello, reader, writer)
        except (OSError, ValueError, LookupError, TypeError) as error:
            log.debug("A connection ended early: %r", error)
        except Exception:
            log.exception("A connection failed.")
        finally:
            self.connections, self.left_at = self.connections - 1, time.monotonic()
            self.sessions.discard(writer)
            writer.close()

    async def _serve(self, hello: dict[str, Any], reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if hello["kind"] != "stop":
            self.core.also_read(hello["homes"])
            if not hello.get("passing"):
                self.chores.start_jobs()
        if hello["kind"] == "port":
            writer.write(json.dumps({"port": self.http.port}).encode() + b"\n")
        elif hello["kind"] == "mcp":
            caller.current.set(caller.Caller(self.core, hello["folder"]))
            self.sessions.add(writer)
            await mcp.build(hello["toolset"], access.token(self.core)).serve_lines(_Lines(reader, writer))
        elif answer := self.answers.get(hello["kind"]):
            with mcp.activity.call():
                writer.write(json.dumps(await asyncio.to_thread(answer, self.core, hello)).encode() + b"\n")
                await writer.drain()


def serve(
    name: str,
    run_command: Callable[[list[str]], None],
    *,
    on_demand: bool,
    for_commands: bool = False,
    port: int | None = None,
) -> None:
    """The caller holds the service's lock. This ends the process, since a job may be in the middle of a long step."""
    core = Core.tolerant()
    os.chdir(core.settings.home)
    space.has_room(core.settings.home)  # On a full disk, that frees the room to start in.
    watch(core)
    threading.Thread(target=_open_database, args=(core,), daemon=True).start()

    async def main() -> None:
        service = Service(core, name, run_command, on_demand=on_demand)
        idle = await service.run(port, for_commands=for_commands)
        log.info("Leaving%s.", ", as nobody is here" if idle else "")
        if idle and not core.db.url:
            core.db.close()
            keeper.renew(core.settings.home, 0)
        if not on_demand and link.installed() not in (service.installed, None):
            os.execv(sys.executable, [sys.executable, "-P", "-m", "memory_core", *sys.argv[1:]])
        logging.shutdown()
        os._exit(0)

    asyncio.run(main())


def _open_database(core: Core) -> None:
    with suppress(MemcoreError):
        core.db.start()
