"""The demo's own store, beside the real one and never mixed with it."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from filelock import FileLock

from memory_core.base.paths import ensure_home
from memory_core.base.settings import Config, Settings
from memory_core.core import Core
from memory_core.history.capture import catch_up
from memory_core.memories import writes
from memory_core.memories.candidates import discovery, suggestions
from memory_core.memories.model import COMMAND_LINE, Namespace
from memory_core.projects.notes import checkpoints
from memory_core.projects.notes import writes as notes
from memory_core.recall import session_start
from memory_core.store import embedded
from memory_core.upkeep.demo import story

BANNER = "DEMO: this history is invented, and is kept apart from your own."

# Days ago, namespace, category, statement, and which of these it replaces.
_MEMORIES: list[tuple[int, Namespace, str, str, int | None]] = [
    (80, "operational", "tool_preference", "Use pip and venv for Python projects.", None),
    (72, "operational", "coding_style", "Commit subjects are imperative and under 60 characters.", None),
    (51, "operational", "schedule", "No deploys on Friday afternoons.", None),
    (33, "operational", "tool_preference", "Use uv for Python projects, not pip.", 1),
    (20, "reflective", "helpful_strategy", "Writing the failing test first makes bug fixes go faster for me.", None),
    (9, "operational", "coding_style", "Keep commit subjects short and in the imperative.", None),
    (1, "operational", "coding_style", "Explain a trade-off in two sentences before changing an API.", None),
]


_NOTES = [
    (40, "objective", "Take pre-orders online, so that the morning queue is shorter.", None),
    (35, "decision", "Receipts are sent by Celery.", None),
    (30, "constraint", "Checkout must work without JavaScript.", None),
    (21, "failed_attempt", "Celery for receipts: it needed a broker for one job a minute.", None),
    (21, "decision", "Receipts go through a queue table in Postgres.", 2),
    (1, "assumption", "Gift cards never expire.", None),
]


@contextmanager
def demo_store(real: Settings) -> Iterator[Core]:
    """A fresh store of invented history, which is removed afterwards."""
    home = real.home / "demo"
    with FileLock(real.home / "locks" / "demo"):
        embedded.stop(home)
        shutil.rmtree(home, ignore_errors=True)
        homes = {"claude": [home / "claude"], "codex": [home / "codex"]}
        config = Config(timezone=real.config.timezone, auto_download=False)
        settings = Settings(
            home=ensure_home(home), config=config, database_url=None, model_dir=real.model_dir, client_homes=homes
        )
        core = Core(settings)
        try:
            _fill(core)
            yield core
        finally:
            core.db.close()
            embedded.stop(home)
            shutil.rmtree(home, ignore_errors=True)


def _fill(core: Core) -> None:
    homes, clock = core.settings.client_homes, core.now
    story.write_history(homes["claude"][0], homes["codex"][0], core.calendar, core.calendar.parse("yesterday"))
    catch_up(core)
    for days_ago, namespace, category, content, replaces in _MEMORIES:
        core.now = lambda ago=timedelta(days=days_ago): clock() - ago  # type: ignore[misc]
        writes.remember(core, content, COMMAND_LINE, namespace=namespace, category=category, supersedes=replaces)
    _take_notes(core, clock)
    core.now = clock
    _last_day(core)
    suggestions.refresh(core)
    discovery.discover(core)


def _last_day(core: Core) -> None:
    """Its first session starts with a handoff, as it would through the hook."""
    homes, clock = core.settings.client_homes, core.now
    morning = core.calendar.start(core.calendar.parse("yesterday")) + timedelta(hours=9.2)
    sessions = story.last_sessions(homes["claude"][0], homes["codex"][0], morning)
    core.now = lambda: morning
    session_start.context(core, sessions[0].cwd, sessions[0].id, "startup", seconds=30)
    core.now = clock
    for session in sessions:
        session.save()
    catch_up(core)


def _take_notes(core: Core, clock: Callable[[], datetime]) -> None:
    for days_ago, note_type, content, replaces in _NOTES:
        core.now = lambda ago=timedelta(days=days_ago): clock() - ago  # type: ignore[misc]
        notes.remember(core, "bakery-shop", None, note_type, content, "agent", supersedes=replaces)
        if note_type == "constraint":
            checkpoints.create(core, "bakery-shop", None, "before-gift-cards")
