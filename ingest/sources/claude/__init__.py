"""Claude Code."""

from pathlib import Path

from ingest.sources.source import Environment, Source


def _homes(environment: Environment) -> list[Path]:
    if chosen := environment.get("CLAUDE_CONFIG_DIR"):
        return [Path(chosen)]
    return [Path.home() / ".claude", Path.home() / ".config" / "claude"]


SOURCE = Source(
    "claude", "Claude Code", ("CLAUDE_CONFIG_DIR",), _homes, ("projects",), f"{__name__}.reader:ClaudeReader"
)
