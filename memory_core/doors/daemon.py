"""The service as it is started on demand. It takes its lock before any heavy import, so that the losers of a race are cheap."""

import gc
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

_LEASE = 60
"""Seconds for which Postgres waits for a service that never comes up."""


def _start_postgres_meanwhile(home: Path) -> None:
    """It starts while the service's modules load. The service meets any failure again, and reports it."""
    from memory_core.base.errors import MemcoreError
    from memory_core.store import embedded, keeper

    def start() -> None:
        with suppress(MemcoreError):
            embedded.start(home)
            keeper.ensure_running(home)

    keeper.renew(home, _LEASE)
    threading.Thread(target=start, daemon=True).start()


def _run_command(arguments: list[str]) -> None:
    from memory_core.doors.cli import app, console

    console.invoke(app.command(), arguments, standalone=False)


if __name__ == "__main__":
    from memory_core.base.paths import default_home
    from memory_core.doors import control

    if lock := control.claim(default_home(), sys.argv[1]):
        control.log_to_file(default_home())
        gc.set_threshold(50_000)
        if not os.environ.get("MEMCORE_DATABASE_URL"):
            _start_postgres_meanwhile(default_home())
        from memory_core.doors.service.server import serve

        gc.freeze()

        serve(sys.argv[1], _run_command, on_demand=True)
