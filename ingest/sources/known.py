"""The sources. Standard library only."""

from ingest.sources import claude, codex, cursor, gemini, opencode

# They are read in this order: Codex can hold imported copies of Claude Code's sessions.
SOURCES = {
    source.name: source for source in (claude.SOURCE, codex.SOURCE, gemini.SOURCE, opencode.SOURCE, cursor.SOURCE)
}
ELSEWHERE = "If yours are elsewhere, set the client's own variable, such as CLAUDE_CONFIG_DIR or CODEX_HOME, or `homes` in config.toml."


def variables() -> list[str]:
    """Each once, since clients share some, such as XDG_CONFIG_HOME."""
    return list(dict.fromkeys(variable for source in SOURCES.values() for variable in source.variables))


def labels(conjunction: str) -> str:
    """Such as "Claude Code, Codex or Cursor"."""
    return _series([source.label for source in SOURCES.values()], conjunction)


def names() -> str:
    """Such as "`claude`, `codex` or `cursor`"."""
    return _series([f"`{name}`" for name in SOURCES], "or")


def _series(words: list[str], conjunction: str) -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"
