"""Cursor: its agent's transcripts, and the editor's database."""

import sys
from pathlib import Path

from ingest.sources.source import Environment, Source


def app_data(environment: Environment, platform: str = sys.platform) -> Path:
    """Where desktop apps keep a user's data."""
    if platform == "win32":
        return Path(environment.get("APPDATA") or Path.home() / "AppData" / "Roaming")
    if platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    return Path(environment.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def editor_home(environment: Environment, platform: str = sys.platform) -> Path:
    return app_data(environment, platform) / "Cursor" / "User"


def _homes(environment: Environment) -> list[Path]:
    """The editor comes first, since it knows more of a chat. It writes to ~/.cursor whatever the CLI is told."""
    moved = [Path(folder) for name in ("CURSOR_DATA_DIR", "CURSOR_CONFIG_DIR") if (folder := environment.get(name))]
    return [editor_home(environment), Path.home() / ".cursor", *moved]


DATABASE = "globalStorage/state.vscdb"
SOURCE = Source(
    "cursor",
    "Cursor",
    ("CURSOR_DATA_DIR", "CURSOR_CONFIG_DIR", "XDG_CONFIG_HOME", "APPDATA"),
    _homes,
    ("projects",),
    f"{__name__}.reader:CursorReader",
    database_folders=("globalStorage",),
)
