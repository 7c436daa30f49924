"""The service as it is started on demand. It takes its lock before any heavy import, so that the losers of a race are cheap."""

import gc
import sys

if __name__ == "__main__":
    from memory_core.paths import default_home
    from memory_core.service import control

    if lock := control.claim(default_home(), sys.argv[1]):
        control.log_to_file(default_home())
        gc.set_threshold(50_000)
        from memory_core.service.server import serve

        gc.freeze()

        serve(sys.argv[1], on_demand=True)
