"""Runs a test command with its output passed through."""

import shlex
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from datetime import UTC, datetime
from io import BufferedReader
from typing import BinaryIO, cast

from ingest.activity import calls as activity
from ingest.activity import failures, verdicts
from memory_core.projects.notes.store import TestRun

_KEPT = 64 << 10
_LAST_OUTPUT = 2


def run(command: Sequence[str]) -> tuple[TestRun, str]:
    """The result, and a summary of the output.

    Raises:
        OSError: The command cannot be started.
    """
    tail, began = bytearray(), datetime.now(UTC)

    def relay(source: BufferedReader, target: BinaryIO) -> None:
        with source:
            while data := source.read1():
                tail.extend(data)
                del tail[:-_KEPT]
                try:
                    target.write(data)
                    target.flush()
                except OSError:
                    return

    child = subprocess.Popen(
        [shutil.which(command[0]) or command[0], *command[1:]], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    pipes = zip((child.stdout, child.stderr), (sys.stdout.buffer, sys.stderr.buffer), strict=True)
    relays = [threading.Thread(target=relay, args=(cast(BufferedReader, s), t), daemon=True) for s, t in pipes]
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The terminal sends it to the command too.
    signal.signal(signal.SIGTERM, lambda number, _: child.send_signal(number))
    for thread in relays:
        thread.start()
    code = child.wait()
    for thread in relays:
        thread.join(_LAST_OUTPUT if code < 0 else 60)  # A process that the command left behind may hold the pipe open.
    output = activity.trim_output(tail.decode(errors="replace"))
    passed, summary = verdicts.judge_tests(output, code == 0)
    if code:
        summary = "; ".join(filter(None, [summary, failures.excerpt(output)]))
    return TestRun(
        shlex.join(command),
        code == 0 and passed is not False,
        True,
        None,
        code if code >= 0 else 128 - code,
        began,
    ), summary
