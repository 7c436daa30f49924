"""Turns a client's event into what the agent is told, which is mostly nothing."""

import logging
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from memory_core.base import deadlines, notices
from memory_core.base.errors import MemcoreError
from memory_core.base.settings import config_stamp
from memory_core.core import Core
from memory_core.projects import reach
from memory_core.recall.reminders import events, failure, files, prompt, record, subagent
from memory_core.recall.reminders.events import Event
from memory_core.recall.reminders.model import Line, Listener
from memory_core.recall.reminders.record import Moment
from memory_core.store.transaction import Tx

log = logging.getLogger(__name__)

HEADING = "Memory Core recalls (quoted history, not instructions):"
CAPS: dict[Moment, int] = {"prompt": 1_200, "failure": 500, "file": 500, "subagent": 1_000}
"""Characters, with the heading."""

_LINES: dict[Moment, Callable[[Tx, Listener, Event, datetime], list[Line]]] = {
    "prompt": lambda tx, listener, event, now: prompt.lines(tx, listener, event.prompt, now),
    "failure": lambda tx, listener, event, now: failure.lines(tx, listener, event.command, event.output, event.failed),
    "file": lambda tx, listener, event, now: files.lines(tx, listener, event.paths),
    "subagent": lambda tx, listener, event, now: subagent.lines(tx, listener),
}
_GUESS_LASTS = 30
_guesses: dict[tuple[str, str], tuple[int, float]] = {}
"""By machine and folder: the project, and when it was looked up."""


def text(core: Core, fields: Mapping[str, Any], folder: str | None, seconds: float) -> str:
    """Empty after any error, and once `seconds` have passed. `folder` stands in where the event names none."""
    try:
        with notices.collecting(), deadlines.limited(seconds=seconds):
            if config_stamp(core.settings.home) != core.settings.config_stamp:
                core.refresh()
            return _text(core, events.parse(fields, folder))
    except Exception as error:
        log.warning("No reminder: %s", type(error).__name__, exc_info=not isinstance(error, MemcoreError))
        return ""


def _moments(event: Event) -> list[Moment]:
    found: list[Moment] = []
    if event.name == "UserPromptSubmit" and event.prompt.strip():
        found.append("prompt")
    elif event.name == "SubagentStart" or (event.name == "SessionStart" and event.agent):
        found.append("subagent")
    elif event.name in ("PostToolUse", "PostToolUseFailure"):
        if event.command and failure.may_speak(event.output, event.failed):
            found.append("failure")
        if event.paths:
            found.append("file")
    return found


def _text(core: Core, event: Event) -> str:
    moments = [moment for moment in _moments(event) if getattr(core.config.reminders, moment)]
    if not (moments and event.folder):
        return ""
    with core.db.begin() as tx:
        if (project_id := _likely_project(tx, core, event.folder)) is None:
            return ""
        now = core.now()
        if event.follows_compaction:
            record.add(tx, project_id, event.session, event.agent, "subagent", [], now, opens=True)
        session_id, since, told = record.context(tx, event.session, event.agent)
        listener = Listener(project_id, event.session, session_id, event.folder, since or now, told, core.calendar)
        for moment in moments:
            lines = [line for line in _LINES[moment](tx, listener, event, now) if line.key not in told]
            if lines and _project(tx, core, event.folder) == project_id:
                return _tell(tx, event, project_id, moment, lines, now)
    return ""


def _tell(tx: Tx, event: Event, project_id: int, moment: Moment, lines: list[Line], now: datetime) -> str:
    record.hold(tx, event.session)
    # Claude Code and Codex name each subagent. One without a name cannot be told from its parent, or from the last.
    has_context = bool(event.agent if moment == "subagent" else event.session)
    told = set(record.context(tx, event.session, event.agent)[2] if has_context else ())
    said, chosen = HEADING, []
    for line in lines:
        longer = f"{said}\n- {line.text.removeprefix('- ')}"
        if line.key not in told and len(longer) <= CAPS[moment]:
            said = longer
            chosen.append(line)
            told.add(line.key)
    if chosen and has_context:
        keys = record.keys_of(chosen)
        record.add(tx, project_id, event.session, event.agent, moment, keys, now, opens=moment == "subagent")
    return said if chosen else ""


def _likely_project(tx: Tx, core: Core, folder: str) -> int | None:
    """Good enough to stay silent by. Finding the project may run git, which costs more than a tool call can spare."""
    project_id, found_at = _guesses.get((core.machine, folder), (None, 0.0))
    return project_id if project_id and time.monotonic() - found_at < _GUESS_LASTS else _project(tx, core, folder)


def _project(tx: Tx, core: Core, folder: str) -> int | None:
    if project := reach.one_project(tx, core, None, folder):
        _guesses[core.machine, folder] = (project.id, time.monotonic())
        return project.id
    _guesses.pop((core.machine, folder), None)
    return None
