"""What a client's folder declares. Standard library only, since every agent session imports it as it starts."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

Environment = Mapping[str, str | None]


class Source(NamedTuple):
    name: str
    """The value of `source` in the store, tools and commands, and the client's key under `homes` in the settings."""
    label: str
    variables: tuple[str, ...]
    """The environment variables that `homes` looks at. Each names a folder."""
    homes: Callable[[Environment], list[Path]]
    """Where the client keeps its data for the current user."""
    watched: tuple[str, ...]
    """The folders in a home where transcripts are written."""
    reader: str
    """Its `Reader`, as `module:Class`. It is imported when first needed."""
    database_folders: tuple[str, ...] = ()
    """The folders in a home that hold its databases. Unlike `watched`, they are watched without their subfolders."""
