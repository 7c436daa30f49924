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


def detached(module: str, home: Path, *arguments: str) -> "Popen[bytes] | None":
    """With nothing of the caller's project, whose own `ingest/` or `migrations/` would shadow ours.

    Returns the process if it is the caller's child, which it is only on Windows.
    """
    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PWD", "OLDPWD")}
    if _SITE in os.environ.get("PYTHONPATH", "").split(os.pathsep):
        env["PYTHONPATH"] = _SITE
    for name in FOLDERS:
        if env.get(name):
            env[name] = os.path.abspath(os.path.expanduser(env[name]))
    command = [sys.executable, "-P", "-c", _LAUNCHER, module, *arguments]
    env["MEMCORE_HOME"] = str(ensure_home(home))
    if sys.platform == "win32":
        from memory_core.base import wmi

        try:
            return _start(command, home, env, None, leave_job=True)
        except PermissionError:  # Codex's job for an MCP server forbids leaving, and ends with the chat.
            return None if wmi.start(command, home, env) else _start(command, home, env, None, leave_job=False)
    else:
        apart(command, home, env).wait()
        return None


def apart(
    command: Sequence[str | Path], cwd: Path, env: dict[str, str], log: IO[bytes] | None = None
) -> "Popen[bytes]":
    """Start a child outside the caller's session and console and, where Windows allows it, its job."""
    try:
        return _start(command, cwd, env, log, leave_job=True)
    except PermissionError:
        return _start(command, cwd, env, log, leave_job=False)


def _start(
    command: Sequence[str | Path], cwd: Path, env: dict[str, str], log: IO[bytes] | None, *, leave_job: bool
) -> "Popen[bytes]":
    import subprocess

    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        if leave_job:
            flags |= subprocess.CREATE_BREAKAWAY_FROM_JOB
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
