"""Starts a process of ours that outlives its caller. Standard library only."""

import os
import sys
from pathlib import Path

from memory_core.base.environment import FOLDERS
from memory_core.base.paths import ensure_home

_SITE = str(Path(__file__).parents[2])
# It forks before any import, so that the caller need not wait, and the process is no child of an agent's session.
_LAUNCHER = """
import os, runpy, sys
if hasattr(os, "fork") and os.fork():
    os._exit(0)
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


def detached(module: str, home: Path, *arguments: str) -> None:
    """With nothing of the caller's project, whose own `ingest/` or `migrations/` would shadow ours."""
    import subprocess

    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PWD", "OLDPWD")}
    if _SITE in os.environ.get("PYTHONPATH", "").split(os.pathsep):
        env["PYTHONPATH"] = _SITE
    for name in FOLDERS:
        if env.get(name):
            env[name] = os.path.abspath(os.path.expanduser(env[name]))
    no_window = getattr(subprocess, "CREATE_NO_WINDOW", 0) | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
    child = subprocess.Popen(
        [sys.executable, "-P", "-c", _LAUNCHER, module, *arguments],
        cwd=ensure_home(home),
        env=env | {"MEMCORE_HOME": str(home)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=no_window,
    )
    if sys.platform != "win32":
        child.wait()
