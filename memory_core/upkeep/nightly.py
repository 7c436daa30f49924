"""The nightly job. It is safe to repeat."""

from datetime import datetime, timedelta

from memory_core.base import notices
from memory_core.base.errors import Busy
from memory_core.base.text import count
from memory_core.cards import store as cards
from memory_core.clients.rescue.journal import Journal
from memory_core.core import Core
from memory_core.history.capture import Progress, ingest
from memory_core.history.render import report_text
from memory_core.index import postings
from memory_core.memories.candidates import discovery, suggestions
from memory_core.upkeep import backups, upgrading
from memory_core.upkeep.forgetting import forget

_HOUR = timedelta(hours=3)


def is_due(core: Core) -> bool:
    """Whether it has not run since three this morning. The record is an instant, so it suits every zone."""
    try:
        last = datetime.fromisoformat((core.settings.home / "last-nightly").read_text(encoding="ascii"))
    except (OSError, ValueError):
        return True
    return core.calendar.day(last - _HOUR) != core.calendar.day(core.now() - _HOUR)


def run(core: Core, progress: Progress | None = None) -> str:
    with core.lock("nightly"):
        report = ingest(core, progress=progress)
        upgrading.run(core, progress)
        days, sessions = cards.build_days(core), cards.build_sessions(core)
        suggestions.refresh(core)
        discovery.discover(core)
        try:
            forget.rewrite_tables(core)
            _tidy_word_index(core)
        except Busy:
            notices.add("Another process is using the tables, so the next nightly job rewrites them.")
        backups.rotate(core)
        with core.lock("rescue"):
            Journal(core.settings.home).expire(core.now() - timedelta(backups.SAFETY_COPY_DAYS))
        (core.settings.home / "last-nightly").write_text(core.now().isoformat(), encoding="ascii")
    return f"{report_text(report)}\nWrote {count(days, 'day card')} and {count(sessions, 'session card')}."


def _tidy_word_index(core: Core) -> None:
    """After a large ingest most rows are joined, and only a rewrite gives their space back."""
    with core.db.begin() as tx:
        tx.lock("history", "memories")
        before = postings.rows_in(tx)
        postings.compact(tx)
        halved = postings.rows_in(tx) < before / 2
    if halved:
        core.db.maintain("VACUUM FULL postings")
