"""Starts a process of ours that outlives its caller. Standard library only."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING

from memory_core.base.environment import FOLDERS
from memory_core.base.paths import ensure_home

if TYPE_CHECKING:
    from subprocess import Popen

_SITE = str(Path(__file__).parents[2])
# It forks before any import, so that the caller need not wait, and the process is no child of an agent's session.
_LAUNCHER = """
import os, runpy, sys
if hasattr(os, "fork") and os.fork():
    os._exit(0)
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


def detached(module: str, home: Path, *arguments: str) -> "Popen[bytes]":
    """With nothing of the caller's project, whose own `ingest/` or `migrations/` would shadow ours.

    Returns the process itself on Windows, and elsewhere the one that forked it and has ended.
    """
    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PWD", "OLDPWD")}
    if _SITE in os.environ.get("PYTHONPATH", "").split(os.pathsep):
        env["PYTHONPATH"] = _SITE
    for name in FOLDERS:
        if env.get(name):
            env[name] = os.path.abspath(os.path.expanduser(env[name]))
    command = [sys.executable, "-P", "-c", _LAUNCHER, module, *arguments]
    child = apart(command, ensure_home(home), env | {"MEMCORE_HOME": str(home)})
    if sys.platform != "win32":
        child.wait()
    return child


def apart(
    command: Sequence[str | Path], cwd: Path, env: dict[str, str], log: IO[bytes] | None = None
) -> "Popen[bytes]":
    """Start a program outside the caller's session and console and, on Windows, its job."""
    import subprocess

    def start(flags: int) -> "Popen[bytes]":
        return subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log or subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            creationflags=flags,
        )

    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        try:
            return start(flags | subprocess.CREATE_BREAKAWAY_FROM_JOB)
        except PermissionError:
            # Codex's job for an MCP server forbids leaving. The program ends with it, and the next caller starts another.
            return start(flags)
    else:
        return start(0)
