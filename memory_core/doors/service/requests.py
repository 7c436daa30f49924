"""The service's answers to the hook and to commands."""

import io
import time
from collections.abc import Callable
from typing import Any

from memory_core.base import deadlines
from memory_core.core import Core
from memory_core.doors import caller
from memory_core.recall import session_start
from memory_core.recall.reminders import remind


def hook(core: Core, hello: dict[str, Any]) -> dict[str, str]:
    session, seconds = str(hello.get("session") or ""), hello["deadline"] - time.time()
    return {"text": session_start.context(core, hello["folder"], session, hello.get("source"), seconds)}


def reminder(core: Core, hello: dict[str, Any]) -> dict[str, str]:
    return {"text": remind.text(core, hello["event"], hello["folder"], hello["deadline"] - time.time())}


def command(run: Callable[[list[str]], None], core: Core, hello: dict[str, Any]) -> dict[str, str]:
    """Empty if the command failed, in which case the caller runs it itself."""
    out, err = io.StringIO(), io.StringIO()
    caller.current.set(caller.Caller(core, hello["folder"], out, err, hello["colour"]))
    try:
        core.refresh()
        with deadlines.limited(seconds=deadlines.CALL):
            run(hello["arguments"])
    except Exception:
        return {}
    return {"out": out.getvalue(), "err": err.getvalue()}
