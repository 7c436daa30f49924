"""The service's answers to the hook and to commands."""

import io
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from memory_core.base import deadlines, notices
from memory_core.base.errors import MemcoreError
from memory_core.core import Core
from memory_core.doors import caller
from memory_core.history import health
from memory_core.recall.handoff import pack

HOOK_BYTES = 9_500
"""Both clients cut at 10,000 units. Counting bytes keeps within that, however they count."""

_SESSIONS_REMEMBERED = 500
_INTRODUCTION = (
    "From Memory Core, the user's local memory. Its tools give more: context_search, context_resume, temporal_query."
)


def hook(core: Core, hello: dict[str, Any]) -> dict[str, str]:
    served = core.settings.home / "locks" / "hooked-sessions"
    sessions = served.read_text(encoding="utf-8").split() if served.exists() else []
    session = "".join(str(hello.get("session") or "").split())[:100]
    if hello.get("source") == "fork" or (hello.get("source") == "resume" and session in sessions):
        return {"text": ""}  # The chat already has its handoff.
    try:
        with notices.collecting(), deadlines.limited(seconds=hello["deadline"] - time.time()):
            text = _handoff(core, hello["folder"])
    except MemcoreError as error:
        return {"text": f"Memory Core has no handoff now: {error} Call its context_resume tool to try again."}
    with suppress(OSError), core.lock("hook"):  # On a full disk, a resumed chat gets its handoff again.
        sessions = served.read_text(encoding="utf-8").split() if served.exists() else []
        served.write_text("\n".join([*sessions[-_SESSIONS_REMEMBERED:], session]), encoding="utf-8", errors="replace")
    return {"text": text}


def _handoff(core: Core, folder: str | None) -> str:
    core.refresh()
    gathered = pack.gather(core, None, folder)
    preface = "\n".join([_INTRODUCTION, *health.alerts(core), *notices.current(), ""])
    text = pack.fit(gathered)[1]
    if len((preface + text).encode()) > HOOK_BYTES:
        text = pack.fit(gathered, HOOK_BYTES - len(preface.encode()), lambda text: len(text.encode()))[1]
    return preface + text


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
