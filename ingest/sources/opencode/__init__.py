"""OpenCode."""

from pathlib import Path

from ingest.sources.source import Environment, Source


def _homes(environment: Environment) -> list[Path]:
    """The same on every system."""
    return [Path(environment.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "opencode"]


SOURCE = Source(
    "opencode",
    "OpenCode",
    ("XDG_DATA_HOME",),
    _homes,
    ("storage/session", "storage/message"),  # Not `storage/part`, which has a folder for each message.
    f"{__name__}.reader:OpenCodeReader",
    database_folders=(".",),
)
