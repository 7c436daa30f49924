"""An invented client that keeps its chats in one SQLite file."""

from pathlib import Path

from ingest.sources.source import Source


def _homes(environment):
    return [Path(environment.get("TOY_HOME") or Path.home() / ".toy")]


SOURCE = Source("toy", "Toy Chat", ("TOY_HOME",), _homes, (), f"{__name__}.reader:ToyReader", (".",))
