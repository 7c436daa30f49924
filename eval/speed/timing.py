"""Clocks, and the doors that they are held against."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from statistics import median, quantiles
from typing import Any

import psutil
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from eval.results import Figure
from eval.sandbox import Sandbox, answer
from memory_core.base.errors import MemcoreError
from memory_core.doors import control

MEMCORE = [sys.executable, "-P", "-m", "memory_core"]
Tool = Callable[..., str]


def seconds(work: Callable[..., object], *arguments: Any, **options: Any) -> float:
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


def latency(
    name: str,
    times: Iterable[float],
    about: str,
    at_most: float | None = None,
    beside: Mapping[str, float] | None = None,
) -> Figure:
    """The median or, if the name says so, the 95th percentile."""
    times = list(times)
    value = quantiles(times, n=20)[-1] if name.endswith("p95") else median(times)
    return Figure(name, round(1000 * value, 1), "ms", len(times), beside or {}, about, at_most=at_most)


def command(*arguments: str) -> str:
    done = subprocess.run([*MEMCORE, *arguments], capture_output=True, encoding="utf-8", input="{}")
    if done.returncode:
        raise MemcoreError(f"`memcore {' '.join(arguments)}` failed: {done.stderr or done.stdout}")
    return done.stdout


def peak_megabytes(*arguments: str) -> float:
    """Run a command, and sample the resident memory of it and its Python children."""
    peak, child = 0, psutil.Popen([*MEMCORE, *arguments], stdout=subprocess.DEVNULL)
    while child.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [child, *child.children()] if p.exe() == child.exe()))
        time.sleep(0.05)
    if child.returncode:
        raise MemcoreError(f"`memcore {' '.join(arguments)}` failed.")
    return round(peak / 1e6)


@contextmanager
def tools(box: Sandbox) -> Iterator[Tool]:
    """A session with the service, after the nightly job, which would otherwise start in the middle of a timing."""
    command("nightly")
    server = StdioServerParameters(command=MEMCORE[0], args=[*MEMCORE[1:], "mcp"], env=dict(os.environ), cwd=box.root)
    try:
        # A validating client would list the tools again after each call of the unlisted `hook`.
        session = Client(server, validate_tool_results=False)
        with start_blocking_portal() as portal, portal.wrap_async_context_manager(session) as client:
            yield lambda name, /, **arguments: answer(name, portal.call(partial(client.call_tool, name, arguments)))
    finally:
        control.stop(box.core.settings.home)
