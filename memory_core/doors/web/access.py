"""Who may use the port. Other local users and any web page can reach it, so every request needs the token."""

import hmac
import os
import secrets
import time
from pathlib import Path

from memory_core.core import Core
from memory_core.store.archive import replacing


def bind_address() -> str:
    """Loopback, except inside our container, whose port is published on the host's loopback only."""
    return "0.0.0.0" if os.environ.get("MEMCORE_IN_CONTAINER") == "1" else "127.0.0.1"


def token_path(core: Core) -> Path:
    return core.settings.home / "token"


def token(core: Core) -> str:
    path = token_path(core)
    with core.lock("token"):
        if not path.exists() or len(path.read_bytes().strip()) < 20:
            with replacing(path) as file:
                file.write(secrets.token_urlsafe(32).encode())
        return path.read_text(encoding="ascii").strip()


def ticket(secret: str, issued: int) -> str:
    """Stands in for the token in a link that is handed to a browser, since other users can read its command line."""
    return f"{issued}.{hmac.new(secret.encode(), str(issued).encode(), 'sha256').hexdigest()}"


def link(core: Core, port: int, *, single_use: bool = False) -> str:
    return f"http://127.0.0.1:{port}/?token={ticket(token(core), time.time_ns()) if single_use else token(core)}"
