"""What setup does besides editing files. Each can be undone."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from msgspec import Struct

from memory_core.base.errors import MemcoreError


class Commands(Struct, tag=True):
    start: list[list[str]]
    stop: list[list[str]]

    def describe(self, *, undo: bool = False) -> list[str]:
        return [f"run {' '.join(command)}" for command in (self.stop if undo else self.start)]

    def do(self) -> None:
        for command in self.start:
            if failure := _run(command):
                raise MemcoreError(f"{failure} Without --autostart, the service starts when a client needs it.")

    def undo(self) -> list[str]:
        """Returns what failed. A job that the user has removed already must not block the rest."""
        return [failure for command in self.stop if (failure := _run(command))]


def _run(command: list[str]) -> str | None:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, encoding="locale", errors="replace", timeout=120
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"`{' '.join(command)}` failed: {error}."
    reason = " ".join(done.stderr.split()).rstrip(".") or f"exit status {done.returncode}"
    return f"`{' '.join(command)}` failed: {reason}." if done.returncode else None


class WindowsPath(Struct, tag=True):
    """A folder on the user's PATH with a copy of memcore.exe, which names its Python by an absolute path."""

    executable: str
    folder: str

    def describe(self, *, undo: bool = False) -> list[str]:
        return [f"take {self.folder} off your PATH" if undo else f"copy memcore.exe to {self.folder}, on your PATH"]

    def do(self) -> None:
        os.makedirs(self.folder, exist_ok=True)
        # An earlier copy that is running cannot be replaced, but it can be renamed.
        if (copy := Path(self.folder, "memcore.exe")).exists():
            copy.replace(copy.with_suffix(".old"))
        shutil.copyfile(self.executable, copy)
        self._set_on_path(wanted=True)

    def undo(self) -> list[str]:
        self._set_on_path(wanted=False)
        try:
            Path(self.folder, "memcore.exe").unlink(missing_ok=True)
        except PermissionError:
            return [f"memcore.exe is running. Delete {self.folder} afterwards."]
        return []

    def _set_on_path(self, *, wanted: bool) -> None:
        if sys.platform == "win32":
            import ctypes
            import winreg

            with winreg.CreateKey(winreg.HKEY_CURRENT_USER, "Environment") as key:
                try:
                    path, kind = winreg.QueryValueEx(key, "Path")
                except FileNotFoundError:
                    path, kind = "", winreg.REG_EXPAND_SZ
                folders = [folder for folder in path.split(";") if path and folder.lower() != self.folder.lower()]
                if wanted:
                    folders.append(self.folder)
                winreg.SetValueEx(key, "Path", 0, kind, ";".join(folders))
            # Explorer reads the variables again on this message, so new terminals get them without a new login.
            broadcast, setting_change, abort_if_hung = 0xFFFF, 0x1A, 2
            ctypes.windll.user32.SendMessageTimeoutW(
                broadcast, setting_change, 0, "Environment", abort_if_hung, 2000, None
            )


Action = Commands | WindowsPath
