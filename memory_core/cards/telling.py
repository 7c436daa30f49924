"""Threads as prose, outcome first. Where not all fits, the most telling rows of every thread are kept."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from memory_core.base.days import Calendar
from memory_core.base.text import count, line, listing, quote
from memory_core.cards.facts import ProjectFacts
from memory_core.cards.phrases import by_urgency, cite, describe_commit, describe_file, describe_test, some
from memory_core.history.outcomes import TicketEvent
from memory_core.history.render import ticket_line
from memory_core.history.threads.model import Decision, Said, Thread
from memory_core.history.work import TestResult, left_behind

S = TypeVar("S", bound=Said)

_VERBS = {"refusal": "objected", "correction": "corrected", "rule": "ruled", "comment": "commented"}


@dataclass(frozen=True)
class Form:
    """How much is told. None is no limit."""

    characters: int | None
    quoted: int
    """The characters of one quotation."""
    commits: int | None
    items: int | None
    """Of each other list in a thread."""
    dated: bool = False


DAY = Form(characters=6_000, quoted=560, commits=14, items=6)
DAYS = Form(characters=6_400, quoted=220, commits=3, items=1, dated=True)
BRIDGE = Form(characters=4_000, quoted=520, commits=8, items=4)
FULL = Form(characters=None, quoted=1_000, commits=None, items=None)


class _Row(NamedTuple):
    rank: int
    """Rows of a lower rank get room first."""
    text: str
    mark: str = ""
    """What the heading says instead, when the row is left out."""


def tell(projects: list[ProjectFacts], form: Form, calendar: Calendar) -> list[str]:
    threads = sorted((thread for project in projects for thread in project.threads), key=_weight, reverse=True)
    if form.characters:
        threads = [thread for thread in threads if thread.attended or thread.worked]
    told = {id(thread): list(_rows(thread, form, calendar)) for thread in threads}
    kept = _fit(threads, told, form.characters)
    rows, untold = [], []
    for project in projects:
        blocks = []
        for thread in sorted(project.threads, key=_weight, reverse=True):
            if chosen := kept.get(id(thread)):
                blocks.append(_block(told[id(thread)], chosen))
            else:
                untold.append(thread)
        blocks += _visiting_commits(project, form)
        if blocks:
            rows += ["", f"### {line(project.name, 80)}", "\n\n".join(blocks)]
    if untold:
        numbers = _numbers(untold)
        pulls = f", with pull requests {numbers}" if numbers else ""
        rows += ["", f"Not shown: {count(len(untold), 'thread')}{pulls}. `full` lists everything."]
    return rows


def _block(rows: list[_Row], chosen: set[int]) -> str:
    heading = rows[0].text + "".join(row.mark for place, row in enumerate(rows) if place not in chosen)
    return "\n".join([heading, *(rows[place].text for place in sorted(chosen - {0}))])


def _weight(thread: Thread) -> tuple[bool, bool, bool, int]:
    size = len(thread.commits) + len(thread.asked) + len(thread.decisions)
    return thread.attended, bool(thread.pull_requests), thread.worked, size


def _numbers(threads: list[Thread]) -> str:
    pulls = (pull for thread in threads for pull in thread.pull_requests)
    return ", ".join(dict.fromkeys(f"#{pull.number}" for pull in pulls if pull.number))


def _fit(threads: list[Thread], told: dict[int, list[_Row]], characters: int | None) -> dict[int, set[int]]:
    """For each thread that is told, the places of its rows that are. Room is kept to name the others' pull requests."""
    room = float("inf") if characters is None else characters - len(_numbers(threads))
    offers = sorted(
        (row.rank, order, place) for order, thread in enumerate(threads) for place, row in enumerate(told[id(thread)])
    )
    kept: dict[int, set[int]] = {}
    for _, order, place in offers:
        key = id(threads[order])
        row = told[key][place]
        size = len(row.text) + 2 - len(row.mark)
        if place == 0:
            size += sum(len(other.mark) for other in told[key])
        if size <= room and (place == 0 or key in kept):
            kept.setdefault(key, set()).add(place)
            room -= size
    return kept


def _visiting_commits(project: ProjectFacts, form: Form) -> list[str]:
    """Those that another project's session made here."""
    own = {commit.at for thread in project.threads for commit in thread.commits}
    others = [commit for commit in project.commits if commit.at not in own]
    return [f"Committed {some(others, form.commits, describe_commit)}."] if others else []


def _rows(thread: Thread, form: Form, calendar: Calendar) -> Iterator[_Row]:
    """The heading, and then what came of it. A thread that changed nothing yields to those that did."""
    behind = 0 if thread.worked or thread.decisions else 1
    yield _Row(behind, _heading(thread, form, calendar))
    if thread.conclusion:
        said = thread.conclusion
        yield _Row(1 + behind, f"- {thread.conclusion_label}: {quote(said.text, form.quoted)}{cite(said)}")
    if thread.commits:
        committed = f"- Committed {some(thread.commits, form.commits, describe_commit)}."
        yield _Row(2 + behind, committed, mark=f" ({count(len(thread.commits), 'commit')})")
    for rank, text in _details(thread, form):
        yield _Row(rank + behind, f"- {text}")


def _heading(thread: Thread, form: Form, calendar: Calendar) -> str:
    where = f", on {line(thread.branch or '', 60)}" if thread.own_branch and thread.branch != thread.title else ""
    days = dict.fromkeys(f"{calendar.local(at):%m-%d}" for at in (thread.started, thread.ended))
    when = f" ({' to '.join(days)})" if form.dated else ""
    opening = f"{quote(_title(thread), min(form.quoted, 240))}{where}{when}" + (
        f" [turn {thread.turn}]" if thread.turn else ""
    )
    deeds = (
        list(_tickets(thread)) if form.characters else [ticket_line(event) + cite(event) for event in thread.tickets]
    )
    return f"{opening}: {'; '.join(deeds)}" if deeds else opening


def _title(thread: Thread) -> str:
    """One that is cut from a request is given at length, so that the request need not follow."""
    start = thread.title.removesuffix("…")
    return next((asked.text for asked in thread.asked[:3] if asked.text.startswith(start)), thread.title)


def _tickets(thread: Thread) -> Iterator[str]:
    """Each pull request and issue once, with all that was done to it."""
    events: dict[object, list[TicketEvent]] = {}
    for event in thread.tickets:
        events.setdefault((event.kind, event.url or event.number or event.at), []).append(event)
    for same in events.values():
        last = same[-1]
        actions = listing(["worked on" if event.action == "linked" else event.action for event in same])
        name = f"{last.kind} #{last.number}" if last.number else f"an unnamed {last.kind}"
        titled = last.title and not last.title.startswith(thread.title.removesuffix("…"))
        yield f"{actions} {name}{' ' + quote(last.title, 70) if titled else ''}{cite(last)}"


def _details(thread: Thread, form: Form) -> Iterator[tuple[int, str]]:
    """Each with its rank."""
    decisions = [each for each in thread.decisions if each.text != _title(thread)]
    decisions = sorted(decisions, key=_firmness, reverse=True)[: form.items]
    for rank, decision in _in_order(decisions, 2):
        about = f", to {quote(decision.about, 110)}" if decision.about else ""
        verb = _VERBS.get(decision.kind, "decided")
        yield rank, f"You {verb}: {quote(decision.text, min(form.quoted, 300))}{about}{cite(decision)}"
    if left := _left_open(thread):
        yield 2, f"Left open: {some(left, form.items, str, '; ')}."
    for rank, finding in _in_order(thread.findings[: form.items], 3):
        yield rank, f"{thread.timing(finding)}: {quote(finding.text, form.quoted)}{cite(finding)}"
    for asked in thread.asked[:1]:
        if asked.text != _title(thread) and all(asked.turn != decision.turn for decision in decisions):
            yield 3, f"You asked: {quote(asked.text, min(form.quoted, 240))}{cite(asked)}"
    if touched := _files_and_tests(thread, form):
        yield 4 if all(test.passed for test in _last_tests(thread)) else 3, touched


def _in_order(best_first: list[S], rank: int) -> list[tuple[int, S]]:
    """Oldest first, each with a rank that falls with its merit."""
    return sorted(enumerate(best_first, rank), key=lambda ranked: ranked[1].at)


def _firmness(decision: Decision) -> tuple[bool, bool, bool, float]:
    return decision.standing, not decision.text.endswith("?"), decision.kind != "choice", decision.at.timestamp()


def _left_open(thread: Thread) -> list[str]:
    left = [
        f"{quote(step.text, 100)}{' (under way)' if step.started else ''}{cite(step)}" for step in thread.open_steps
    ]
    left += [quote(said.text, 200) + cite(said) for said in thread.loose_ends]
    if thread.unanswered:
        left.append(f"no final answer to {quote(thread.unanswered.text, 120)}{cite(thread.unanswered)}")
    return left


def _files_and_tests(thread: Thread, form: Form) -> str:
    files, tests, sentences = thread.files, thread.tests, []
    if form.characters:
        tests = _last_tests(thread)
        names = some(files, 3, lambda file: line(file.path, 120)) + "".join(map(cite, files[:1]))
    else:
        names = some(files, None, describe_file)
    if files:
        sentences.append(f"Changed {count(len(files), 'file')}: {names}.")
    if tests:
        sentences.append(f"Tests: {some(by_urgency(tests), form.items, describe_test, '; ')}.")
    return " ".join(sentences)


def _last_tests(thread: Thread) -> list[TestResult]:
    """The last that passed, and the failures that the work has not left behind."""
    passed = [test for test in thread.tests if test.passed][-1:]
    failed = [test for test in thread.tests if not test.passed]
    return [test for test in failed if not left_behind(test.at, (each.at for each in passed), thread.files)] + passed
