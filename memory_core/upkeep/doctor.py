"""Checks each part that capture and recall depend on. Every finding comes with its fix."""

import os
import shutil
import time
from collections.abc import Iterator

from ingest.sources.discovery import discover
from ingest.sources.known import ELSEWHERE, SOURCES
from memory_core import clients
from memory_core.base.checks import Check
from memory_core.base.errors import MemcoreError
from memory_core.base.text import count, duration, line
from memory_core.core import Core
from memory_core.history import health
from memory_core.history.cursors import Cursors
from memory_core.history.failures import Failures
from memory_core.index import upkeep
from memory_core.projects import git, registry
from memory_core.store import schema, space
from memory_core.store.transaction import ints
from memory_core.upkeep import upgrading

_LAG = 60
_SHOWN_DAMAGE = 5


def examine(core: Core, service: Check, *, with_clients: bool = True) -> list[Check]:
    checks = [_config(core), _disk(core)]
    folders = []
    try:
        folders = _project_folders(core)
        checks += [*_database(core), _model(core), *_capture(core), *_upgrade(core), *_records(core)]
    except MemcoreError as error:
        checks.append(Check("database", "failed", str(error), "Do as that says, then run `memcore doctor` again."))
    return [*checks, service, *(clients.checks(core.settings) if with_clients else ()), *_git(folders)]


def _project_folders(core: Core) -> list[str]:
    with core.db.begin() as tx:
        return [folder for project in registry.listed(tx, core) for folder in project.folders]


def _git(folders: list[str]) -> list[Check]:
    if not shutil.which("git"):
        return [Check("git", "warning", "not found, so handoffs cannot check commits", "Install git.")]
    refusals = [
        Check(
            "git",
            "warning",
            f"it refuses {line(folder, 300)}, so handoffs check no commits there: {why.cause}",
            why.remedy,
        )
        for folder in folders
        if (why := git.refusal(folder))
    ]
    return refusals or [Check("git", "ok", "found")]


def _config(core: Core) -> Check:
    try:
        core.refresh()
    except MemcoreError as error:
        return Check("config", "failed", str(error), "Correct the file. Nothing is captured until then.")
    path = core.settings.home / "config.toml"
    return Check("config", "ok", str(path) if core.settings.config_stamp else f"{path} (absent: defaults)")


def _database(core: Core) -> Iterator[Check]:
    with core.db.begin() as tx:
        version, vector = (
            tx.value("SHOW server_version"),
            tx.value("SELECT extversion FROM pg_extension WHERE extname = 'vector'"),
        )
        yield Check(
            "database", "ok", f"{'external' if core.db.url else 'embedded'} Postgres {version}, pgvector {vector}"
        )
        schema.require_known(revision := schema.current(tx), "This database")
        yield Check("schema", "ok", f"revision {revision}")


def _model(core: Core) -> Check:
    with core.db.begin() as tx:
        waiting, stored = upkeep.waiting(tx, core.embedder), tx.fact("model")
    if not core.model.ready and core.model.fetch_failure:
        fix = "Mend the cause and run `memcore index`. Until then, search goes by words alone."
        return Check("model", "warning", core.model.fetch_failure, fix)
    if not core.model.ready:
        return Check(
            "model",
            "warning",
            f"{core.model.name} is not fetched, so search goes by words alone",
            "Run `memcore index`.",
        )
    if stored not in (None, core.model.name):
        return Check(
            "model", "warning", f"the store's vectors are from {stored}, not {core.model.name}", "Run `memcore index`."
        )
    return Check("model", "ok", f"{core.model.name}; {waiting:,} waiting to be embedded")


def _disk(core: Core) -> Check:
    free = f"{shutil.disk_usage(core.settings.home).free / 1e6:,.0f} MB free in {core.settings.home}"
    if space.has_room(core.settings.home):
        return Check("disk", "ok", free)
    return Check("disk", "failed", f"only {free}, so nothing more is stored", "Free at least 50 MB of space.")


def _capture(core: Core) -> Iterator[Check]:
    transcripts, problems = discover(core.settings.client_homes)
    changed = Cursors(core).changed(transcripts)
    failures = Failures(core)
    behind = [each for each in changed if time.time() - each.modified > _LAG and not failures.problems([each])]
    if not transcripts:
        homes = [str(home) for homes in core.settings.client_homes.values() for home in homes if os.path.isdir(home)]
        yield Check("capture", "warning", f"no transcripts in {', '.join(homes) or 'the usual folders'}", ELSEWHERE)
    elif behind:
        lag = duration(time.time() - min(transcript.modified for transcript in behind))
        yield Check(
            "capture",
            "warning",
            f"{count(len(behind), 'transcript')} not read yet; the lag is {lag}",
            "Run `memcore ingest`.",
        )
    else:
        yield Check("capture", "ok", f"{count(len(transcripts), 'transcript')}, no lag")
    for problem in (problems + failures.problems(changed))[:_SHOWN_DAMAGE]:
        fix = "Make it readable. If it is, keep it and upgrade Memory Core. `memcore ingest` tries again."
        yield Check("capture", "warning", problem, fix)


def _upgrade(core: Core) -> Iterator[Check]:
    if (work := upgrading.left(core)) != upgrading.Left():
        yield Check(
            "upgrade", "warning", upgrading.left_text(work), "It goes on by itself; `memcore ingest` finishes it."
        )


def _records(core: Core) -> Iterator[Check]:
    if warning := health.replaced_store(core):
        yield Check("store", "failed", warning, "Restore the earlier store, or accept this one.")
    for alert in health.alerts(core):
        yield Check("format", "failed", alert, "Upgrade Memory Core. Keep the transcripts until then.")
    deleted = ints(Cursors(core).deleted())
    with core.db.begin() as tx:
        damage = tx.tuples(
            """SELECT path, byte_offset, reason, count(*) OVER () FROM damage JOIN cursors ON key = cursor_key
               WHERE key <> ALL(%(deleted)s::bigint[]) ORDER BY read_at DESC LIMIT %(n)s""",
            n=_SHOWN_DAMAGE,
            deleted=deleted,
        )
        unknown = tx.tuples(
            """SELECT source, sum(unknown_records) FROM cursors
               WHERE unknown_records > 0 AND key <> ALL(%(deleted)s::bigint[]) GROUP BY source""",
            deleted=deleted,
        )
    places = "; ".join(f"{line(path, 300)} at byte {offset}: {reason}" for path, offset, reason, _ in damage)
    if damage:
        yield Check(
            "records",
            "warning",
            f"{count(damage[0][3], 'damaged line')} skipped: {places}",
            "None is needed: all other lines were read.",
        )
    for source, number in unknown:
        detail = f"{count(number, 'record')} of unknown types from {SOURCES[source].label}"
        yield Check(
            "records",
            "warning",
            detail,
            "Usually harmless. A release that knows them reads those files again by itself.",
        )
    if not damage and not unknown:
        yield Check("records", "ok", "none damaged or unknown")


def report(checks: list[Check]) -> str:
    rows = []
    for check in checks:
        rows.append(f"{check.state:<7} {check.name}: {check.detail}")
        if check.fix and check.state != "ok":
            rows.append(f"        Fix: {check.fix}")
    return "\n".join(rows)
