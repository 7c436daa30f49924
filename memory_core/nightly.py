"""The nightly job. It is safe to repeat."""

from memory_core.cards import store as cards
from memory_core.core import Core
from memory_core.forgetting import forget
from memory_core.index import postings
from memory_core.text import count
from memory_core.turns.capture import Progress, catch_up
from memory_core.turns.render import report_text


def run(core: Core, progress: Progress | None = None) -> str:
    report = catch_up(core, progress=progress)
    days, sessions = cards.build_days(core), cards.build_sessions(core)
    with core.db.begin() as tx:
        tx.lock("history", "memories")
        postings.compact(tx)
    forget.rewrite_tables(core)
    return f"{report_text(report)}\nWrote {count(days, 'day card')} and {count(sessions, 'session card')}."
