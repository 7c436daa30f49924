"""Cards as prose."""

from datetime import date

from ingest.sources.known import SOURCES
from memory_core.base.days import Calendar
from memory_core.base.text import count, duration, line, listing, quote
from memory_core.cards import telling
from memory_core.cards.facts import Facts, ProjectFacts, Stretch
from memory_core.cards.narrative import Narrative, Point
from memory_core.cards.phrases import cite
from memory_core.cards.store import Card


def cite_card(card: Card) -> str:
    return f" [{card.citation}]" if card.citation else ""


def long_date(day: date) -> str:
    return f"{day:%A}, {day.day} {day:%B %Y}"


def session_entry(card: Card, calendar: Calendar, form: telling.Form = telling.DAY) -> str:
    full = form is telling.FULL
    heading = f"{cite_card(card).strip() or 'Its card'}, written by rule"
    told = narrative_rows(card.narrative, calendar, full=full)
    rows = body(card.facts, calendar, form)
    spent = f"{overview(card.facts, calendar)} {effort(card.facts, full=full)}".strip()
    return "\n".join([heading, *rows, "", spent, *told])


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
    """Headless runs are not the user's time, and are told of only where the user had none."""
    if not facts.stretches:
        return "Everything here was undone."
    own = facts.own_stretches
    if not own:
        return f"Only headless runs worked on {_where(facts.projects)}, {_when(facts.stretches, calendar)}."
    attended = [p for p in facts.projects if not all(session.headless for session in p.sessions)]
    spent = duration(sum(stretch.seconds for stretch in own))
    return f"You spent {spent} on {_where(attended or facts.projects)}, {_when(own, calendar)}."


def _when(stretches: list[Stretch], calendar: Calendar) -> str:
    first, last = (calendar.local(at) for at in (stretches[0].start, stretches[-1].end))
    form = "%H:%M" if first.date() == last.date() else "%Y-%m-%d %H:%M"
    return (
        f"at {first:{form}}" if f"{first:{form}}" == f"{last:{form}}" else f"between {first:{form}} and {last:{form}}"
    )


def _where(projects: list[ProjectFacts]) -> str:
    names = [line(project.name, 60) for project in projects]
    return listing(names) if len(names) <= 4 else f"{', '.join(names[:3])} and {len(names) - 3} other projects"


def body(facts: Facts, calendar: Calendar, form: telling.Form) -> list[str]:
    """The threads and, where nothing is left out, every request."""
    rows = telling.tell(facts.projects, form, calendar)
    if form.characters is None:
        rows += [row for project in facts.projects for row in _requests(project, calendar)]
    return rows


def effort(facts: Facts, *, full: bool) -> str:
    prompts = f"In all, you wrote {count(facts.prompts, 'prompt')}." if facts.prompts else ""
    if not full:
        return prompts
    calls, tokens = sum(facts.tools.values()), facts.tokens
    favourites = listing([f"{line(tool, 50)} ({uses})" for tool, uses in list(facts.tools.items())[:4]])
    tools = f" The agents made {count(calls, 'tool call')}{', mostly' if len(facts.tools) > 4 else ':'} {favourites}."
    read = tokens.input + tokens.cache_read + tokens.cache_write
    wrote = "" if tokens.output is None else f"wrote {tokens.output:,} tokens and "
    unit = "" if wrote else " tokens"
    cached = f" ({tokens.cache_read:,} from cache)" if tokens.cache_read else ""
    spent = f" {'They' if calls else 'The agents'} {wrote}read {read:,}{unit}{cached}."
    return f"{prompts}{tools if calls else ''}{spent if read else ''}".strip()


def _setting(project: ProjectFacts) -> str:
    clients = listing(list(dict.fromkeys(SOURCES[session.source].label for session in project.sessions)))
    branches = f", on {listing([line(branch, 50) for branch in project.branches[:3]])}" if project.branches else ""
    return f"{duration(project.seconds)} in {count(len(project.sessions), 'session')} with {clients}{branches}"


def _requests(project: ProjectFacts, calendar: Calendar) -> list[str]:
    rows = ["", f"### Requests in {line(project.name, 80)}: {_setting(project)}"]
    one_day = len({calendar.day(request.at) for request in project.requests}) == 1
    for request in project.requests:
        when = f"{calendar.local(request.at):%H:%M}" if one_day else calendar.stamp(request.at)
        rows.append(f"- {when} {quote(request.text, 170)}{cite(request)}")
        if request.answer:
            rows.append(f"  Answer: {quote(request.answer, 130)} [turn {request.answer_turn}]")
    return rows if project.requests else [*rows, "No new request from you."]
