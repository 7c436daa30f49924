"""Where Memory Core keeps its files. Standard library only, so that short-lived processes start fast."""

import os
import stat
import sys
from pathlib import Path

from memory_core.base.errors import MemcoreError

# macOS allows 103 bytes in a socket's path, which leaves 22 for the socket's own name.
_MAX_SOCKET_DIR_BYTES = 80


def default_home() -> Path:
    """Return MEMCORE_HOME if it is set, else `memcore` in the platform's user data folder."""
    chosen = os.environ.get("MEMCORE_HOME")
    return Path(os.path.abspath(os.path.expanduser(chosen))) if chosen else _user_data_dir() / "memcore"


def ensure_home(home: Path) -> Path:
    """Create `home` if needed, close it to other users, and return it."""
    try:
        if sys.platform == "win32":
            # Mode 0700 would give an elevated user's folder to Administrators, a group that Postgres gives up.
            home.mkdir(parents=True, exist_ok=True)
        else:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            found = home.stat()
            # The sticky bit marks a folder that is meant to be shared, such as /tmp.
            if found.st_mode & 0o077 and found.st_uid == os.geteuid() and not found.st_mode & stat.S_ISVTX:
                home.chmod(0o700)
    except OSError as error:
        raise MemcoreError(f"Cannot use {home}: {error.strerror}. Set MEMCORE_HOME to a writable folder.") from error
    return home


def socket_dir(home: Path) -> Path:
    """Create and return the private folder for the Unix sockets of `home`, the same one in every process."""
    folder = ensure_home(home).resolve() / "run"
    if sys.platform == "win32":
        return ensure_home(folder)
    if not _suits_sockets(folder):
        import hashlib

        # Not TMPDIR or XDG_RUNTIME_DIR: MCP clients do not pass them on to the servers that they start.
        folder = Path(f"/tmp/memcore-{os.geteuid()}-{hashlib.sha256(bytes(folder)).hexdigest()[:16]}")
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
    except OSError as error:
        raise MemcoreError(f"Cannot use {folder}: {error.strerror}. Set MEMCORE_HOME to another folder.") from error
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise MemcoreError(f"{folder} must be a folder that only you can open. Remove it, and it is made again.")
    return folder


def _suits_sockets(folder: Path) -> bool:
    # Postgres and libpq read a comma as a list separator, and Postgres writes the path as one line of a file.
    # psycopg spells the path in UTF-8, whatever the file system's encoding is.
    name = str(folder)
    return len(name) <= _MAX_SOCKET_DIR_BYTES and "," not in name and name.isprintable() and name.isascii()


def _user_data_dir() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local")
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    chosen = Path(os.environ.get("XDG_DATA_HOME", ""))
    return chosen if chosen.is_absolute() else Path.home() / ".local" / "share"


def absolute(path: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


def folder_from(variable: str, default: str) -> Path:
    return absolute(os.environ.get(variable) or default)
