"""Who may use the port. Other local users and any web page can reach it, so every request needs the token."""

import hmac
import os
import secrets
import time
from pathlib import Path

from memory_core.core import Core
from memory_core.store.archive import replacing

_TICKET_NANOSECONDS = 120 * 10**9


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


def same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def redeem(core: Core, secret: str, given: str) -> bool:
    """Whether this is a fresh ticket's first use. A used one is on file until it expires, so a restart revives none."""
    issued, oldest = given.partition(".")[0][:20], time.time_ns() - _TICKET_NANOSECONDS
    if not (issued.isdecimal() and same(given, ticket(secret, int(issued))) and int(issued) > oldest):
        return False
    path = core.settings.home / "used-links"
    used = path.read_text(encoding="ascii", errors="replace").split() if path.exists() else []
    if issued in used:
        return False
    with replacing(path) as file:
        file.write(" ".join([*(each for each in used if each.isdecimal() and int(each) > oldest), issued]).encode())
    return True


def link(core: Core, port: int, *, single_use: bool = False) -> str:
    return f"http://127.0.0.1:{port}/?token={ticket(token(core), time.time_ns()) if single_use else token(core)}"
