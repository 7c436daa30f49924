"""The service's port on loopback. The web stack is imported only when something first connects to it."""

import asyncio
import socket
import sys
from collections.abc import Generator
from contextlib import contextmanager, suppress

from memory_core.base.errors import MemcoreError
from memory_core.core import Core
from memory_core.doors.web import access


class Http:
    def __init__(self, core: Core, *, demo: bool = False) -> None:
        self._core, self._demo = core, demo
        self._socket = socket.socket()

    def listen(self, port: int | None) -> int:
        """On the given port, else the configured one, else the same as last time if that is still free."""
        remembered = self._core.settings.home / "port"
        fixed, host = port or self._core.config.port, access.bind_address()
        if sys.platform != "win32":
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            self._socket.bind((host, fixed or int(remembered.read_bytes())))
        except (OSError, ValueError, OverflowError) as error:
            if port:
                raise MemcoreError(f"Port {port} cannot be used: {error}. Choose another.") from error
            self._socket.bind((host, 0))
        self._socket.listen()
        self._socket.setblocking(False)

        if not remembered.exists():
            remembered.write_text(str(self.port), encoding="ascii")
        access.token(self._core)
        return self.port

    @property
    def port(self) -> int:
        return int(self._socket.getsockname()[1])

    def describe(self) -> str:
        token = access.token_path(self._core)
        return f"Serving. MCP over HTTP is at http://127.0.0.1:{self.port}/mcp, with the bearer token in {token}"

    async def serve(self) -> None:
        loop, knocked = asyncio.get_running_loop(), asyncio.Event()
        with suppress(NotImplementedError):  # Windows cannot wait on a socket like this, so there it starts at once.
            loop.add_reader(self._socket, knocked.set)
            await knocked.wait()
            loop.remove_reader(self._socket)
        import uvicorn

        from memory_core.doors.web.app import build

        config = uvicorn.Config(
            build(self._core, demo=self._demo),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
        )

        class Server(uvicorn.Server):
            @contextmanager
            def capture_signals(self) -> Generator[None, None, None]:
                yield  # The service handles signals itself.

        await Server(config).serve([self._socket])
