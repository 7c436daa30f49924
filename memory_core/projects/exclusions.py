"""What the `exclude` setting keeps out."""

import os
import unicodedata
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from memory_core.projects.repository import normalise_remote


@dataclass(frozen=True)
class Exclusions:
    """The user's globs. One that matches a folder, or just its name, keeps out all that is below it."""

    globs: list[str]

    def cover(self, *places: str | None) -> bool:
        if not self.globs:
            return False
        names = set()
        for place in filter(None, places):
            parts = comparable(place).split("/")
            names |= {"/".join(parts[:end]) + tail for end in range(1, len(parts) + 1) for tail in ("", "/")}
            names |= set(parts)
        return any(fnmatchcase(name, pattern) for pattern in self._patterns for name in names)

    @cached_property
    def _patterns(self) -> set[str]:
        expanded = [os.path.expanduser(glob) for glob in self.globs]
        real = [os.path.realpath(glob) for glob in expanded if os.path.isabs(glob)]
        remotes = [normalise_remote(glob) for glob in self.globs if "://" in glob or "@" in glob]
        patterns = {comparable(glob).rstrip("/") for glob in expanded + real + remotes}
        return patterns | {"*/" + pattern for pattern in patterns if "/" in pattern and not pattern.startswith("/")}


def comparable(path: str) -> str:
    """The same whatever the case, the slashes, and whether accents are composed."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", path.replace("\\", "/")).casefold())
