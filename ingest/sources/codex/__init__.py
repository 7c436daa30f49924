"""Codex."""

from pathlib import Path

from ingest.sources.source import Environment, Source


def _homes(environment: Environment) -> list[Path]:
    return [Path(environment.get("CODEX_HOME") or Path.home() / ".codex")]


SOURCE = Source(
    "codex", "Codex", ("CODEX_HOME",), _homes, ("sessions", "archived_sessions"), f"{__name__}.reader:CodexReader"
)
