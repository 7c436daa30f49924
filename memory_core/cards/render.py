"""Cards as prose."""

from collections.abc import Callable, Sequence
from datetime import date
from typing import TypeVar

from ingest.sources.known import SOURCES
from memory_core.base.days import Calendar
from memory_core.base.text import aside, count, duration, line, listing, quote
from memory_core.cards.facts import Facts, ProjectFacts, Request
from memory_core.cards.narrative import Narrative, Point
from memory_core.cards.store import Card
from memory_core.history.outcomes import MadeCommit, TicketEvent
from memory_core.history.render import ticket_line
from memory_core.history.work import ChangedFile, Fact, TestResult

T = TypeVar("T")

_BRIEF_PROJECTS = 5
_BRIEF_REQUESTS = 14
BRIEF_ITEMS = 5
_EVERYTHING = 10**9
TEST_STATES = {
    "fixed": "went from red to green",
    "green": "passed",
    "red": "stayed red",
    "broken": "went from green to red",
}


def cite(fact: Fact) -> str:
    return f" [turn {fact.turn}]" if fact.turn else ""


def cite_card(card: Card) -> str:
    return f" [{card.citation}]" if card.citation else ""


def long_date(day: date) -> str:
    return f"{day:%A}, {day.day} {day:%B %Y}"


def session_entry(card: Card, calendar: Calendar, *, full: bool = False) -> str:
    heading = f"{cite_card(card).strip() or 'Its card'}, written by rule. {overview(card.facts, calendar)}"
    told = narrative_rows(card.narrative, calendar, full=full)
    return "\n".join([heading, *body(card.facts, calendar, full=full), *told])


def narrative_rows(narrative: Narrative | None, calendar: Calendar, *, full: bool) -> list[str]:
    if narrative is None:
        return []

    def point(said: Point) -> str:
        return f"- {quote(said.text, 400 if full else 160)} " + " ".join(f"[turn {turn}]" for turn in said.turns)

    heading = (
        f"### Narrative, written by the model {line(narrative.model, 100)} on {calendar.day(narrative.written_at)}"
    )
    outdated = " (out of date: the turns have changed since)" if narrative.outdated else ""
    rows = ["", heading + outdated, quote(narrative.summary, 1_500 if full else 700)]
    for title, points in (("Highlights:", narrative.highlights), ("Open threads:", narrative.open_threads)):
        rows += [title, *map(point, points)] if points else []
    return rows


def overview(facts: Facts, calendar: Calendar) -> str:
    if not facts.stretches:
        return "Everything here was undone."
    first, last = (calendar.local(at) for at in (facts.stretches[0].start, facts.stretches[-1].end))
    form = "%H:%M" if first.date() == last.date() else "%Y-%m-%d %H:%M"
    when = (
        f"at {first:{form}}" if f"{first:{form}}" == f"{last:{form}}" else f"between {first:{form}} and {last:{form}}"
    )
    names = [line(project.name, 60) for project in facts.projects]
    where = listing(names) if len(names) <= 4 else f"{', '.join(names[:3])} and {len(names) - 3} other projects"
    return f"You spent {duration(facts.seconds)} on {where}, {when}."


def by_urgency(tests: list[TestResult]) -> list[TestResult]:
    """Failing ones first, then those that were fixed; the latest first among each."""
    return sorted(tests, key=lambda test: (not test.passed, test.state != "green", test.at), reverse=True)


def body(facts: Facts, calendar: Calendar, *, full: bool) -> list[str]:
    shown = facts.projects[: _EVERYTHING if full else _BRIEF_PROJECTS]
    requests = _EVERYTHING if full else max(_BRIEF_REQUESTS // max(len(shown), 1), 3)
    items = _EVERYTHING if full else BRIEF_ITEMS if len(shown) <= 2 else 3
    rows = [row for project in shown for row in _project(project, calendar, requests, items)]
    rows += ["", effort(facts)]
    if len(facts.projects) > len(shown) or any(_is_cut(project, requests, items) for project in shown):
        rows.append("This is the short form; `full` lists everything.")
    return rows


def _is_cut(project: ProjectFacts, requests: int, items: int) -> bool:
    lists = (project.files, project.commits, project.tickets, project.tests, project.open_steps, project.unanswered)
    return len(project.requests) > requests or max(len(listed) for listed in lists) > items


def effort(facts: Facts) -> str:
    calls, tokens = sum(facts.tools.values()), facts.tokens
    favourites = listing([f"{line(tool, 50)} ({uses})" for tool, uses in list(facts.tools.items())[:4]])
    tools = f" The agents made {count(calls, 'tool call')}{', mostly' if len(facts.tools) > 4 else ':'} {favourites}."
    read = tokens.input + tokens.cache_read + tokens.cache_write
    wrote = "" if tokens.output is None else f"wrote {tokens.output:,} tokens and "
    unit = "" if wrote else " tokens"
    spent = f" {'They' if calls else 'The agents'} {wrote}read {read:,}{unit} ({tokens.cache_read:,} from cache)."
    return f"In all, you wrote {count(facts.prompts, 'prompt')}.{tools if calls else ''}{spent if read else ''}"


def setting(project: ProjectFacts) -> str:
    clients = listing(list(dict.fromkeys(SOURCES[session.source].label for session in project.sessions)))
    branches = f", on {listing([line(branch, 50) for branch in project.branches[:3]])}" if project.branches else ""
    return f"{duration(project.seconds)} in {count(len(project.sessions), 'session')} with {clients}{branches}"


def _project(project: ProjectFacts, calendar: Calendar, requests: int, items: int) -> list[str]:
    rows = ["", f"### {line(project.name, 80)}: {setting(project)}"]
    chosen = _highlights(project.requests, requests)
    if chosen:
        rows.append(
            "You asked:" if len(chosen) == len(project.requests) else f"Of your {len(project.requests)} requests:"
        )
    for request in chosen:
        rows.append(f"- {calendar.local(request.at):%H:%M} {quote(request.text, 170)}{cite(request)}")
        if request.answer:
            rows.append(f"  Answer: {quote(request.answer, 130)} [turn {request.answer_turn}]")
    if not project.requests:
        rows.append("No new request from you.")
    if project.files:
        rows.append(f"Changed {count(len(project.files), 'file')}: {some(project.files, items, _file)}.")
    if project.commits:
        rows.append(f"Committed {some(project.commits, items, describe_commit)}.")
    if project.tickets:
        rows.append(f"Pull requests and issues: {some(project.tickets, items, describe_ticket, '; ')}.")
    if project.tests:
        rows.append(f"Tests: {some(by_urgency(project.tests), items, describe_test, '; ')}.")
    threads = [
        f"{quote(step.text, 100)}{' (under way)' if step.started else ''}{cite(step)}" for step in project.open_steps
    ]
    threads += [f"no final answer to {quote(request.text, 80)}{cite(request)}" for request in project.unanswered]
    if threads:
        rows.append(f"Left open: {some(threads, items, str, '; ')}.")
    return rows


def _highlights(requests: list[Request], limit: int) -> list[Request]:
    """What opened each session and what was asked last; then the requests that say the most."""
    if len(requests) <= limit:
        return requests
    openers = {request.turn for request in {r.session: r for r in reversed(requests)}.values()}
    ranked = sorted(
        requests, key=lambda r: (r is not requests[-1], r.turn not in openers, not r.answer, -min(len(r.text), 80))
    )
    return sorted(ranked[:limit], key=lambda request: request.at)


def some(items: Sequence[T], limit: int, describe: Callable[[T], str], separator: str = ", ") -> str:
    more = [f"and {len(items) - limit} more"] if len(items) > limit else []
    return separator.join([*map(describe, items[:limit]), *more])


def _file(file: ChangedFile) -> str:
    return f"{line(file.path, 120)}{f' ({file.edits} edits)' if file.edits > 1 else ''}{cite(file)}"


def describe_commit(commit: MadeCommit) -> str:
    subject = quote(commit.subject, 100) if commit.subject or not commit.merges else "a merge"
    place = commit.repository and f"(in {line(commit.repository, 100)})"
    parts = [commit.sha and commit.sha[:7], subject, place, "(reset away)" if commit.reset else None]
    return " ".join(filter(None, parts)) + cite(commit)


def describe_ticket(event: TicketEvent) -> str:
    return ticket_line(event) + cite(event)


def describe_test(test: TestResult) -> str:
    return test_outcome(test) + cite(test)


def test_outcome(test: TestResult) -> str:
    state = "failed" if test.state == "red" and test.runs == 1 else TEST_STATES[test.state]
    return f"`{line(test.suite, 90)}` {state}{aside(line(test.summary, 80))}"
