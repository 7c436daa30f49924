"""Homes, threads, plans and backups as text."""

from collections import Counter

from msgspec import Struct

from memory_core.base.days import Calendar
from memory_core.base.text import block, count, line, quote
from memory_core.clients.rescue.journal import Backup
from memory_core.clients.rescue.listing import Listed
from memory_core.clients.rescue.steps import Plan
from memory_core.clients.rescue.threads import Inventory
from memory_core.clients.rescue.undoing import Undo

_SHOWN = 50
DRY_RUN = "This was a dry run, and nothing was changed. Add --apply to do it."
UNDOS = {
    "restore": "goes back to exactly how it was or, if it is a copy, is removed",
    "retag": "cannot take its old bytes back, so it is retagged back and keeps any later turns",
    "keep": "stays as it is, because it has been used since or its source is gone",
}


class Diagnosis(Struct):
    home: str
    layout: str
    provider: str
    in_use: list[str]
    other_databases: list[str]
    providers: dict[str, int]
    hidden: dict[str, list[str]]
    """The threads that each reason hides."""
    problems: list[str]


def diagnosis(inventory: Inventory) -> Diagnosis:
    home, hidden = inventory.home, dict[str, list[str]]()
    for thread in inventory.threads.values():
        for reason in thread.hidden:
            hidden.setdefault(reason, []).append(thread.id)
    found = home.databases("state") + home.databases("thread_history")
    in_use = [str(path) for path in found if path.parent == home.database_folders[0]]
    providers = Counter(thread.provider or "(none)" for thread in inventory.threads.values())
    others = [str(path) for path in found if str(path) not in in_use]
    return Diagnosis(
        str(home.path), home.layout, home.provider, in_use, others, dict(providers), hidden, inventory.problems
    )


def _ids(ids: list[str], limit: int = 5) -> str:
    shown = ", ".join(ids[:limit])
    return f"{shown} and {len(ids) - limit:,} more" if len(ids) > limit else shown


def diagnosis_text(found: Diagnosis) -> str:
    providers = ", ".join(f"{line(name)} {number:,}" for name, number in found.providers.items()) or "none"
    rows = [
        f"Layout: {found.layout}; provider: {line(found.provider)}",
        f"Databases in use: {', '.join(found.in_use) or 'none yet'}",
    ]
    rows += [f"Ignored by the command-line Codex, but kept in step: {path}" for path in found.other_databases]
    rows += [f"Threads by provider: {providers}"]
    rows += [f"{len(ids):,} hidden because {line(reason)}: {_ids(ids, 10)}" for reason, ids in found.hidden.items()]
    return "\n  ".join([found.home, *rows, *found.problems[:_SHOWN]])


def thread_line(thread: Listed, calendar: Calendar) -> str:
    when = calendar.stamp(thread.updated_at)
    details = [when, thread.provider or "no provider", thread.model, thread.cwd, f"in {thread.home}"]
    rows = [f"{thread.id} {quote(thread.title, 80)} ({line('; '.join(filter(None, details)), 500)})"]
    rows += [f"  Hidden: {line(reason)}" for reason in thread.hidden]
    extras = {"Match": thread.match, "Codex's summary": thread.native_summary}
    return "\n".join(rows + [f"  {title}: {quote(text, 280)}" for title, text in extras.items() if text])


def native_text(thread: Listed) -> str:
    texts = {"summary": thread.native_summary, "memory": thread.native_memory}
    return "".join(
        f"\n\nCodex's own {kind}, written by its model:\n{block(text)}" for kind, text in texts.items() if text
    )


def outlook(plan: Plan) -> str:
    """What Codex will show once the plan is carried out."""
    unlisted = sum(step.thread.id in plan.unlisted for step in plan.steps)
    if unlisted == len(plan.steps):
        return "Codex's list will not show them; the warnings say why."
    if unlisted:
        return f"Restart Codex to see them, except {unlisted:,} that the warnings explain."
    return "Restart Codex to see them."


def plan_text(plan: Plan, backup: Backup | None, *, applied: bool) -> str:
    rows = [
        f"{step.action} {step.thread.id}: {line(step.summary, 300)} ({count(len(step.files), 'file')} in {step.home.path})"
        for step in plan.steps[:_SHOWN]
    ]
    if len(plan.steps) > _SHOWN:
        rows.append(f"and {len(plan.steps) - _SHOWN:,} more; --json lists them all")
    rows += [f"Refused {thread}: {reason}" for thread, reason in list(plan.refused.items())[:_SHOWN]]
    rows += [f"Warning for {_ids(list(ids))}: {warning}" for warning, ids in plan.warnings.items()]
    totals = f"{count(len(plan.steps), 'thread')} {'changed' if applied else 'to change'}, "
    totals += f"{plan.unchanged:,} already right, {len(plan.refused):,} refused."
    closing = f"{outlook(plan)} To undo: memcore codex rollback {backup.id} --apply" if backup else ""
    return "\n".join([*rows, totals, closing if applied else DRY_RUN]).rstrip()


def plan_data(plan: Plan, backup: Backup | None) -> dict[str, object]:
    steps = [
        {
            "id": s.thread.id,
            "home": str(s.home.path),
            "action": s.action,
            "summary": s.summary,
            "files": [str(c.target) for c in s.files],
        }
        for s in plan.steps
    ]
    return {
        "steps": steps,
        "refused": plan.refused,
        "warnings": {warning: list(ids) for warning, ids in plan.warnings.items()},
        "unchanged": plan.unchanged,
        "backup": backup.id if backup else None,
    }


def backup_line(backup: Backup, calendar: Calendar) -> str:
    extent = count(len(backup.entries), "thread")
    return f"{backup.id}: {backup.command} of {extent} in {backup.homes} on {calendar.stamp(backup.at)}, {backup.state}"


def rollback_text(backup: Backup, undos: list[Undo], *, applied: bool) -> str:
    shown = sorted(undos, key=lambda undo: undo.how == "restore")[:_SHOWN]
    rows = [f"{undo.entry.thread} {UNDOS[undo.how]}" for undo in shown]
    kept = sum(undo.how == "keep" for undo in undos)
    stayed = f"; {kept:,} stayed" if kept else ""
    closing = f"Rolled back {backup.id}: {count(len(undos) - kept, 'thread')}{stayed}."
    return "\n".join([f"The {backup.command} {backup.id}, in {backup.homes}:", *rows, closing if applied else DRY_RUN])
