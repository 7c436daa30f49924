"""Gemini CLI."""

from pathlib import Path

from ingest.sources.source import Environment, Source


def _homes(environment: Environment) -> list[Path]:
    """The second is where it writes from inside the macOS sandbox."""
    user = Path(environment.get("GEMINI_CLI_HOME") or Path.home())
    return [user / ".gemini", user / ".cache" / ".gemini"]


SOURCE = Source("gemini", "Gemini CLI", ("GEMINI_CLI_HOME",), _homes, ("tmp",), f"{__name__}.reader:GeminiReader")
