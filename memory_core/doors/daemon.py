"""The service as it is started on demand. It takes its lock before any heavy import, so that the losers of a race are cheap."""

import gc
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

_LEASE = 60
"""Seconds for which Postgres waits for a caller that never connects."""


def start_postgres_meanwhile(home: Path) -> None:
    """It starts while the caller's modules load. The caller meets any failure again, and reports it."""
    if os.environ.get("MEMCORE_DATABASE_URL"):
        return
    from memory_core.base.errors import MemcoreError
    from memory_core.store import embedded, keeper

    def start() -> None:
        with suppress(MemcoreError, OSError):
            embedded.start(home)
            keeper.ensure_running(home)

    keeper.renew(home, _LEASE)
    threading.Thread(target=start).start()


def _run_command(arguments: list[str]) -> None:
    from memory_core.doors.cli import app, console

    console.invoke(app.command(), arguments, standalone=False)


if __name__ == "__main__":
    from memory_core.base.paths import default_home
    from memory_core.doors import control

    home, name, for_commands = default_home(), sys.argv[1], "for-commands" in sys.argv[2:]
    if (lock := control.claim(home, name)) and (control.take_order(home, name) or not for_commands):
        control.log_to_file(home)
        gc.set_threshold(50_000)
        start_postgres_meanwhile(home)
        from memory_core.doors.service.server import serve

        gc.freeze()

        serve(name, _run_command, on_demand=True, for_commands=for_commands)
