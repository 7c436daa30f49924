"""The nightly job. It is safe to repeat."""

from datetime import timedelta

from memory_core import backups
from memory_core.candidates import discovery, suggestions
from memory_core.cards import store as cards
from memory_core.core import Core
from memory_core.forgetting import forget
from memory_core.index import postings
from memory_core.rescue.journal import Journal
from memory_core.text import count
from memory_core.turns.capture import Progress, catch_up
from memory_core.turns.render import report_text

_HOUR = timedelta(hours=3)


def _night(core: Core) -> str:
    return str(core.calendar.day(core.now() - _HOUR))


def is_due(core: Core) -> bool:
    """Whether it has not run since three this morning."""
    last = core.settings.home / "last-nightly"
    return not last.exists() or last.read_text(encoding="ascii", errors="replace") != _night(core)


def run(core: Core, progress: Progress | None = None) -> str:
    with core.lock("nightly"):
        report = catch_up(core, progress=progress)
        days, sessions = cards.build_days(core), cards.build_sessions(core)
        suggestions.refresh(core)
        discovery.discover(core)
        _tidy_word_index(core)
        forget.rewrite_tables(core)
        backups.rotate(core)
        with core.lock("rescue"):
            Journal(core.settings.home).expire(core.now() - timedelta(backups.SAFETY_COPY_DAYS))
        (core.settings.home / "last-nightly").write_text(_night(core), encoding="ascii")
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
