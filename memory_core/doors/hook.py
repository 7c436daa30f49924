"""`memcore hook session-start`. Standard library only. Whatever happens, it exits 0 within three seconds."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from memory_core.doors import link

QUIET = "MEMCORE_NO_HOOK"
"""Set for a client that we run ourselves."""

_DEADLINE = 2.6
_FALLBACK = (
    "Memory Core's handoff was not ready in time. Call its context_resume tool to see where this project stands."
)


def run(find_home: Callable[[], Path]) -> None:
    began, context = time.monotonic(), [_FALLBACK]

    def fetch() -> None:
        try:
            event = json.loads((not sys.stdin.isatty() and sys.stdin.buffer.read()) or b"{}")
            roots = event.get("workspace_roots") or [link.project_folder()]
            hello = {"kind": "hook", "folder": event.get("cwd") or roots[0]}
            hello |= {
                "session": event.get("session_id"),
                "source": event.get("source"),
                "deadline": time.time() + _DEADLINE - (time.monotonic() - began),
            }
            context.append(link.connect_or_start(find_home(), hello, _DEADLINE).answer().get("text", _FALLBACK))
        except Exception as error:
            print(f"memcore: no handoff: {error}", file=sys.stderr)

    if not os.environ.get(QUIET):
        worker = threading.Thread(target=fetch, daemon=True)
        worker.start()
        worker.join(_DEADLINE)
        try:
            if context[-1]:
                output = {"hookEventName": "SessionStart", "additionalContext": context[-1]}
                print(json.dumps({"hookSpecificOutput": output}), flush=True)
        finally:
            os._exit(0)  # The worker may still be waiting for input.
