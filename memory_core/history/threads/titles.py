"""What a thread is called."""

from collections import Counter
from collections.abc import Iterable, Iterator

from memory_core.base.text import first_few, line
from memory_core.history import outcomes, work
from memory_core.history.threads import prompts, rounds
from memory_core.history.threads.model import Thread
from memory_core.history.threads.rounds import Round
from memory_core.store.transaction import Tx, ints

LENGTH = 90


def name(thread: Thread, piece: list[Round]) -> str:
    """What the work was called in so many words, if it was."""
    plans = (plan.text for each in piece for plan in each.plans if plan.approved is not False)
    return _declared(thread.tickets, plans) or _main_commit(thread, piece)


def description(tx: Tx, thread: Thread, piece: list[Round], openers: set[Round]) -> str:
    """For work that has no name."""
    return next(filter(None, _descriptions(tx, thread, piece, openers)), "Untitled work")


def _declared(tickets: Iterable[outcomes.TicketEvent], plans: Iterable[str]) -> str:
    opened = (event.title for event in tickets if (event.kind, event.action) == ("pull request", "opened"))
    return next(filter(None, [*opened, *map(_heading, plans)]), "")


def _heading(plan: str) -> str:
    return plan.partition("\n")[0].lstrip("# ").removeprefix("Plan: ") if plan.startswith("#") else ""


def _main_commit(thread: Thread, piece: list[Round]) -> str:
    """The subject of the one with the most edits behind it, and of several the first."""
    edits: Counter[object] = Counter()
    pending = 0
    for call in sorted((call for each in piece for call in each.calls), key=lambda call: call.at):
        pending += len(call.changed)
        if call.commits:
            edits[call.at], pending = pending, 0
    own = [each for each in thread.commits if each.subject and not (each.merges or each.reset or each.repository)]
    return max(own, key=lambda commit: edits[commit.at]).subject if own else ""


def _descriptions(tx: Tx, thread: Thread, piece: list[Round], openers: set[Round]) -> Iterator[str | None]:
    """The best first."""
    yield from (each.session.title for each in piece if each in openers)
    yield from (event.title for event in thread.pull_requests)
    if thread.asked:
        yield max(thread.asked[:3], key=lambda said: min(len(prompts.subject(said.text[:LENGTH])), 4)).text
    for is_plan, text in rounds.asked_before(tx, piece[0]):
        if is_plan:
            yield _heading(text)
        elif prompts.is_request(words := prompts.own_words(text)):
            yield words
    yield thread.branch if thread.own_branch else None
    requests = [each.request.text for each in piece if each.request]
    yield from (text for text in requests if prompts.subject(text) and not prompts.is_housekeeping(text))
    if prompt := rounds.program_prompt(tx, thread.turn):
        yield f"A program asked: {prompt}"
    yield thread.conclusion.text if thread.conclusion else None
    if files := work.in_project(thread.files):
        yield f"Changes to {first_few([file.path for file in files], 2, LENGTH)}"
    yield from requests


def keep_earlier(tx: Tx, threads: list[Thread]) -> None:
    """Give a branch's thread the title that it got in sessions that were not read."""
    of_branches = [thread for thread in threads if thread.own_branch]
    if not of_branches:
        return
    sessions = tx.tuples(
        """SELECT id, project_id, (SELECT branch FROM turns WHERE session_id = s.id ORDER BY seq DESC LIMIT 1)
           FROM sessions s WHERE project_id = ANY(%(projects)s::int[]) AND parent IS NULL""",
        projects=ints({thread.project_id for thread in of_branches if thread.project_id}),
    )
    for thread in of_branches:
        same = {session for session, *place in sessions if place == [thread.project_id, thread.branch]}
        if unread := same - set(thread.sessions):
            thread.title = _earlier(tx, thread, unread) or thread.title


def _earlier(tx: Tx, thread: Thread, sessions: set[int]) -> str | None:
    """None also if the branch has moved on to other work."""
    calls = work.live_calls(
        tx,
        "r.tickets IS NOT NULL AND r.session_id = ANY(%(ids)s::int[]) AND r.at < %(started)s",
        ids=ints(sessions),
        started=thread.started,
    )
    plans = tx.values(
        """SELECT left(text, 300) FROM turns WHERE session_id = ANY(%(ids)s::int[]) AND kind = 'plan' AND NOT undone
           AND approved IS NOT FALSE AND branch = %(branch)s AND at < %(started)s ORDER BY at""",
        ids=ints(sessions),
        branch=thread.branch,
        started=thread.started,
    )
    tickets = [*(event for event in outcomes.tickets(calls) if event.branch == thread.branch), *thread.tickets]
    found = _declared(tickets, plans)
    said = [thread.title, *(each.text for each in thread.asked), *(each.subject for each in thread.commits)]
    words = {word for text in said for word in prompts.subject(text)}
    return line(found, LENGTH) if prompts.is_about(prompts.subject(found), words) else None
