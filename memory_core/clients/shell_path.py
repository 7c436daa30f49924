"""Puts `memcore` on the PATH, but not its virtual environment, whose `python` would hide the user's."""

import os
import shlex
import shutil
from pathlib import Path

from memory_core.base.paths import absolute, folder_from
from memory_core.clients import ledger
from memory_core.clients.actions import WindowsPath
from memory_core.clients.edits import SIGNATURE, Block, Target, Whole
from memory_core.clients.installation import Installation
from memory_core.clients.ledger import Part


def part(installation: Installation) -> Part | None:
    """None if `memcore` is on the PATH already. Setup's own launcher is still updated, in case the install moved."""
    if shutil.which("memcore") and "path" not in ledger.load(installation.home).labels:
        return None
    if installation.platform == "win32":
        return Part("path", "PATH", [], WindowsPath(str(installation.executable), str(installation.home / "bin")))
    launcher, targets = absolute("~/.local/bin/memcore"), []
    if launcher.resolve() != installation.executable.resolve():
        script = f'#!/bin/sh\n# {SIGNATURE}\nexec {shlex.quote(str(installation.executable))} "$@"\n'
        targets.append(Target(str(launcher), "text", [Whole("the `memcore` command", script)], 0o755))
    if launcher.parent not in map(Path, os.get_exec_path()):
        profile, line = _profile(installation.platform)
        targets.append(Target(str(profile), "text", [Block("~/.local/bin on the PATH", "# {}", line)], 0o644))
    return Part("path", "PATH", targets)


def _profile(platform: str) -> tuple[Path, str]:
    """The file that a new terminal reads, and the line for it."""
    export = 'export PATH="$PATH:$HOME/.local/bin"'
    match Path(os.environ.get("SHELL", "")).name:
        case "fish":
            config = folder_from("XDG_CONFIG_HOME", "~/.config")
            return config / "fish/conf.d/memcore.fish", "set -gx PATH $PATH $HOME/.local/bin"
        case "zsh":
            return folder_from("ZDOTDIR", "~") / ".zshrc", export
        case "bash" if platform == "darwin":
            # Terminals there start login shells, which read only the first of these that exists.
            files = [absolute(f"~/{name}") for name in (".bash_profile", ".bash_login", ".profile")]
            return next((file for file in files if file.exists()), files[0]), export
        case "bash":
            return absolute("~/.bashrc"), export
    return absolute("~/.profile"), export
