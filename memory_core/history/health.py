"""Notices what would otherwise go wrong without a word."""

from datetime import timedelta
from pathlib import PureWindowsPath

from ingest.sources.known import SOURCES
from memory_core.base.text import count, line
from memory_core.core import Core
from memory_core.store import lineage

_MAX_UNPARSED = 8
"""Records not understood since a transcript's last turn, which the column `puzzled` counts."""
_RECENT = timedelta(days=7)


def replaced_store(core: Core) -> str | None:
    """What to tell the user, if the store is not the one that this home had."""
    with core.db.begin() as tx:
        store_ids = lineage.ids(tx)
        return core.db.lineage.notice(tx.driver, store_ids) if core.db.lineage.is_new(store_ids) else None


def alerts(core: Core) -> list[str]:
    """For each client whose transcripts have lately grown by records that we do not understand, and no turn."""
    with core.db.begin() as tx:
        rows = tx.tuples(
            """SELECT source, count(*), max(path) FROM cursors
               WHERE machine = %(machine)s AND puzzled >= %(least)s AND read_at > %(since)s GROUP BY source""",
            machine=core.machine,
            least=_MAX_UNPARSED,
            since=core.now() - _RECENT,
        )
    return [
        f"Warning: {count(files, SOURCES[source].label + ' transcript')} grew but yielded no turns, so recent work may be missing. "
        f"The client's format may have changed. Upgrade Memory Core, which then reads them again; `memcore doctor` says more. "
        f"One is {line(PureWindowsPath(path).name, 100)}"
        for source, files, path in rows
    ]
