"""This install of Memory Core, as other programs must call it."""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from memory_core.base import environment
from memory_core.base.environment import FOLDERS
from memory_core.base.errors import MemcoreError
from memory_core.base.paths import absolute


@dataclass(frozen=True)
class Installation:
    executable: Path
    home: Path
    unprompted: Sequence[str] = ()
    """The tools that need no consent."""
    platform: str = sys.platform

    def server(self) -> dict[str, Any]:
        # Only the settings that are paths go into a client's file, as the others may be secret.
        folders = {name: value for name, value in saved_environment().items() if name in FOLDERS}
        return {"command": str(self.executable), "args": ["mcp"], "env": {"MEMCORE_HOME": str(self.home)} | folders}

    def hook_words(self, name: str = "session-start") -> list[str]:
        return [self.executable.as_posix(), "hook", name, "--home", self.home.as_posix()]

    def hook(self, name: str = "session-start", *, powershell: bool = False) -> str:
        """The hook's command line. With forward slashes and no quotes, it suits every shell on Windows."""
        words = self.hook_words(name)
        if not powershell:
            return shlex.join(words)
        line = " ".join(map(_powershell_word, words))
        # PowerShell takes a quoted first word for a value, unless it follows &.
        return f"& {line}" if line.startswith("'") else line


def _powershell_word(word: str) -> str:
    if shlex.quote(word) == word and "," not in word:
        return word
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"  # A curly quote ends a string too.


def executable() -> Path:
    """The `memcore` that the installer made for this package, whichever one the PATH holds."""
    for package in metadata.distributions(name="memory-core"):
        for file in package.files or []:
            if file.name in ("memcore", "memcore.exe"):
                return Path(os.path.abspath(str(file.locate())))
    raise MemcoreError("This copy of Memory Core has no `memcore` command. Install it with uv, pipx or pip.")


def saved_environment() -> dict[str, str]:
    return {name: str(absolute(value)) if name in FOLDERS else value for name, value in environment.current().items()}
