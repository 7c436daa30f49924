"""The service's answers to the hook and to commands."""

import contextlib
import io
import threading
import time
from typing import Any

from memory_core import caller, health, notices
from memory_core.core import Core
from memory_core.errors import MemcoreError
from memory_core.handoff import pack
from memory_core.turns.capture import catch_up

HOOK_BYTES = 9_500
"""Both clients cut at 10,000 units. Counting bytes keeps within that, however they count."""

_TIME_TO_BUILD = 0.6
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
        with notices.collecting():
            text = _handoff(core, hello["folder"], hello["deadline"] - time.time() - _TIME_TO_BUILD)
    except MemcoreError as error:
        return {"text": f"Memory Core has no handoff now: {error} Call its context_resume tool to try again."}
    with core.lock("hook"):
        sessions = served.read_text(encoding="utf-8").split() if served.exists() else []
        served.write_text("\n".join([*sessions[-_SESSIONS_REMEMBERED:], session]), encoding="utf-8", errors="replace")
    return {"text": text}


def _handoff(core: Core, folder: str | None, time_to_read: float) -> str:
    def read() -> None:
        with contextlib.suppress(MemcoreError):  # Building the pack meets the same trouble, and reports it.
            catch_up(core)

    core.refresh()
    reading = threading.Thread(target=read, daemon=True)
    reading.start()
    reading.join(max(time_to_read, 0.1))
    unread = [
        "Transcripts are still being read, so this may be behind; context_resume gives the latest."
    ] * reading.is_alive()
    gathered = pack.gather(core, None, folder, read_first=False)
    preface = "\n".join([_INTRODUCTION, *unread, *health.alerts(core), *notices.current(), ""])
    text = pack.fit(gathered)[1]
    if len((preface + text).encode()) > HOOK_BYTES:
        text = pack.fit(gathered, HOOK_BYTES - len(preface.encode()), lambda text: len(text.encode()))[1]
    return preface + text


def command(core: Core, hello: dict[str, Any]) -> dict[str, str]:
    """Empty if the command failed, in which case the caller runs it itself."""
    from memory_core.cli.app import invoke

    out, err = io.StringIO(), io.StringIO()
    caller.current.set(caller.Caller(core, hello["folder"], out, err, hello["colour"]))
    try:
        core.refresh()
        invoke(hello["arguments"], standalone=False)
    except Exception:
        return {}
    return {"out": out.getvalue(), "err": err.getvalue()}
