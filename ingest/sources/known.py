"""The sources. Standard library only."""

from ingest.sources import claude, codex

# They are read in this order: Codex can hold imported copies of Claude Code's sessions.
SOURCES = {source.name: source for source in (claude.SOURCE, codex.SOURCE)}


def variables() -> list[str]:
    return [variable for source in SOURCES.values() for variable in source.variables]


def labels(conjunction: str) -> str:
    """Such as "Claude Code or Codex"."""
    return f" {conjunction} ".join(source.label for source in SOURCES.values())


def names() -> str:
    """Such as "`claude` or `codex`"."""
    return " or ".join(f"`{name}`" for name in SOURCES)
