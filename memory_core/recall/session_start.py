"""What a chat is told when it starts."""

from contextlib import suppress
from pathlib import Path

from memory_core.base import deadlines, notices
from memory_core.base.errors import MemcoreError
from memory_core.core import Core
from memory_core.history import health
from memory_core.projects import reach
from memory_core.recall.handoff import pack
from memory_core.recall.handoff.text import fit
from memory_core.recall.reminders import events
from memory_core.recall.reminders import record as reminders

HOOK_BYTES = 9_500
"""Both clients cut at 10,000 units. Counting bytes keeps within that, however they count."""

_SESSIONS_REMEMBERED = 500
_INTRODUCTION = (
    "From Memory Core, the user's local memory. Its tools give more: context_search, context_resume, temporal_query."
)


def context(core: Core, folder: str | None, session: str, how: str | None, seconds: float) -> str:
    """The handoff, or nothing for a chat that has it already. `how` is the client's word for how the chat started.

    It is "once" where two hooks may ask at the same moment.
    """
    record, session = core.settings.home / "locks" / "hooked-sessions", "".join(session.split())[:100]
    if (
        how == "fork"
        or (how == "resume" and session in _served(record))
        or (how == "once" and _mark(core, record, session))
    ):
        return ""
    try:
        with notices.collecting(), deadlines.limited(seconds=seconds):
            core.refresh()
            compacted = session if how == "compact" else None
            text, refs = _handoff(core, folder, compacted) if core.config.reminders.start else ("", [])
            _record(core, folder, events.identifier(session), refs, opens=how != "resume")
    except MemcoreError as error:
        return f"Memory Core has no handoff now: {error} Call its context_resume tool to try again."
    _mark(core, record, session)
    return text


def _mark(core: Core, record: Path, session: str) -> bool:
    """Note that the chat is served, and return whether it was before."""
    with suppress(OSError), core.lock("hook"):  # On a full disk, a chat may get its handoff again.
        if session in (served := _served(record)):
            return True
        record.write_text("\n".join([*served[-_SESSIONS_REMEMBERED:], session]), encoding="utf-8", errors="replace")
    return False


def _record(core: Core, folder: str | None, session: str, refs: list[str], *, opens: bool) -> None:
    """The chat gets its handoff even if this cannot be stored."""
    with suppress(MemcoreError), core.db.begin() as tx:
        if session and (project := reach.one_project(tx, core, None, folder)):
            reminders.add(tx, project.id, session, "", "start", refs, core.now(), opens=opens)


def _served(record: Path) -> list[str]:
    return record.read_text(encoding="utf-8").split() if record.exists() else []


def _handoff(core: Core, folder: str | None, compacted: str | None) -> tuple[str, list[str]]:
    """The text, and what it tells of."""
    gathered = pack.gather(core, None, folder, compacted=compacted)
    preface = "\n".join([_INTRODUCTION, *health.alerts(core), *notices.current(), ""])
    fitted, text = fit(gathered, pack.BUDGET)
    if len((preface + text).encode()) > HOOK_BYTES:
        fitted, text = fit(gathered, HOOK_BYTES - len(preface.encode()), lambda text: len(text.encode()))
    refs = reminders.cited(text)
    for item in fitted.items:
        if item.call:
            if item.citation in refs:
                refs.remove(item.citation)
            refs.append(f"call {item.call}")
    return preface + text, refs
