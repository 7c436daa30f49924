"""The service as it is started on demand. It takes its lock before any heavy import, so that the losers of a race are cheap."""

import gc
import sys


def _run_command(arguments: list[str]) -> None:
    from memory_core.doors.cli import app, console

    console.invoke(app.command(), arguments, standalone=False)


if __name__ == "__main__":
    from memory_core.base.paths import default_home
    from memory_core.doors import control

    if lock := control.claim(default_home(), sys.argv[1]):
        control.log_to_file(default_home())
        gc.set_threshold(50_000)
        from memory_core.doors.service.server import serve

        gc.freeze()

        serve(sys.argv[1], _run_command, on_demand=True)
