"""Calls as hits: a command with how often it worked, an error with what made it pass, commits and pull requests."""

from datetime import UTC, datetime

from ingest.activity import shell
from memory_core.base.days import Calendar
from memory_core.base.text import count, first_few, line
from memory_core.history import outcomes, work
from memory_core.history.indexing import essence, failed, success_mark
from memory_core.history.rows import CallRow
from memory_core.index import postings
from memory_core.index.analysis import query_terms
from memory_core.index.documents import Kind
from memory_core.recall.search.hits import Hit
from memory_core.recall.search.scope import SearchScope
from memory_core.store.transaction import Tx

_LOOK_AHEAD = 40
"""A remedy is looked for among this many calls after a failure."""


def likeness(call: CallRow) -> object:
    """Equal for calls that would make the same hit."""
    if call.commits or call.tickets:
        return call.id
    if essence(call):
        return (call.error or call.summary or essence(call), "failed") if failed(call) else (essence(call), "ran")
    return tuple(call.changed)


def describe(tx: Tx, hit: Hit, call: CallRow, checkout: str, scope: SearchScope, calendar: Calendar) -> None:
    """Fill in the hit's kind, text and details."""
    if call.commits:
        hit.kind, hit.detail = "commit", _fate(tx, call)
        hit.text = line("; ".join(f"{(made.sha or '')[:7]} {made.subject}".strip() for made in call.commits), 400)
    elif call.tickets:
        ticket = call.tickets[0]
        hit.kind, hit.detail = ticket.kind, ticket.action
        hit.text = line(
            " ".join(filter(None, [f"#{ticket.number}" if ticket.number else None, ticket.title, ticket.url])), 400
        )
    elif not essence(call):
        hit.kind, hit.text = "change", line(", ".join(work.relative(path, checkout) for path in call.changed), 300)
    elif failed(call):
        hit.kind, hit.outcome = "failure", _remedy(tx, call, checkout)
        hit.text = f"{_command(call, checkout, 120)} -> {line(call.error or call.summary or 'failed', 240)}"
    else:
        hit.kind, hit.text = "command", _command(call, checkout, 300)
        [runs] = postings.fetch(tx, Kind.ACTIVITY, query_terms(success_mark(call)))
        minutes = runs["minute"][scope.keep(runs)]
        if len(minutes) > 1:
            last = calendar.day(datetime.fromtimestamp(int(minutes.max()) * 60, UTC))
            hit.detail = f"worked {count(len(minutes), 'time')}, last on {last}"
        elif call.ok:
            hit.detail = "worked"
        else:
            hit.detail = "not seen to finish"


def _command(call: CallRow, checkout: str, limit: int) -> str:
    return line((call.command or "").removeprefix(f"cd {checkout} && "), limit)


def _fate(tx: Tx, call: CallRow) -> str | None:
    """Whether the session went on to replace the call's commits."""
    calls = work.live_calls(tx, f"{outcomes.RELEVANT} AND r.session_id = %(session)s", session=call.session_id)
    standing = {made.sha for made in outcomes.commits(calls) if not made.reset}
    replaced = all(made.sha and made.sha not in standing for made in call.commits or ())
    return "later amended or reset" if replaced else None


def _task(call: CallRow) -> set[tuple[str, ...]]:
    """The programs that a command runs, each with its first argument, such as `git push`."""
    return {tuple(words[:2]) for words in shell.tasks(essence(call))}


def _remedy(tx: Tx, failure: CallRow, checkout: str) -> str | None:
    """The next run of the same task that passed, with the files that were changed on the way."""
    later = work.live_calls(
        tx,
        f"""r.id IN (SELECT id FROM calls WHERE session_id = %(session)s AND (at, id) > (%(at)s, %(id)s)
                     AND (command IS NOT NULL OR paths IS NOT NULL) ORDER BY at, id LIMIT {_LOOK_AHEAD})""",
        session=failure.session_id,
        at=failure.at,
        id=failure.id,
    )
    task, changed, between = _task(failure), dict[str, None](), list[CallRow]()
    for call in later:
        changed |= dict.fromkeys(work.relative(path, checkout) for path in call.changed)
        if not call.ok or failed(call) or not essence(call):
            continue
        if call.suite == failure.suite if failure.suite else task & _task(call):
            passed = (
                "Then it passed"
                if essence(call) == essence(failure)
                else f"Then “{_command(call, checkout, 160)}” passed"
            )
            if changed:
                return f"{passed} after changes to {first_few(list(changed))}."
            return f"{passed} after “{_command(between[-1], checkout, 160)}”." if between else f"{passed}."
        between.append(call)
    return None
