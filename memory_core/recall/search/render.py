"""Search results as text."""

from itertools import groupby

from ingest.sources.known import SOURCES
from memory_core.base.days import Calendar
from memory_core.base.text import HISTORY_NOTICE, aside, count, line
from memory_core.history.render import SPEAKERS
from memory_core.memories.render import NO_MODEL
from memory_core.recall.search.history import Results
from memory_core.recall.search.hits import Hit


def results_text(results: Results, calendar: Calendar) -> str:
    hits, rows = results.hits, []
    for heading, group in groupby(hits, lambda hit: (hit.session_id, _heading(hit, calendar))):
        rows += [heading[1], *map(_hit, group)]
    place = line(results.project or "this folder")
    if not hits:
        rows = ["No turn matches." if results.everywhere else f"No turn matches in {place}."]
    elif results.absent:
        rows.append(f"No turn has the words: {line(', '.join(results.absent), 200)}. So these may be beside the point.")
    if results.next_page:
        rows.append(f"Page {results.next_page} has more.")
    if results.elsewhere:
        elsewhere = count(results.elsewhere, "more hit")
        rows.append(f"This searched {place} only. {elsewhere} in other projects: search with project=all.")
    if results.by_words_only:
        rows.append(f"{NO_MODEL}, so this was matched by words alone.")
    return "\n".join([*rows, HISTORY_NOTICE] if hits else rows)


def _heading(hit: Hit, calendar: Calendar) -> str:
    source = SOURCES[hit.source].label if hit.source in SOURCES else hit.source
    return ", ".join(filter(None, [str(calendar.day(hit.at)), line(hit.project or "", 60), source])) + ":"


def label(hit: Hit) -> str:
    """Who said it or what it is, and what it answers."""
    parts = [
        SPEAKERS.get(hit.role or "", hit.role) or hit.kind,
        "undone" if hit.undone else None,
        f"{hit.detail} “{hit.context}”" if hit.context else hit.detail,
    ]
    return ", ".join(filter(None, parts))


def _hit(hit: Hit) -> str:
    citation = f"[{hit.citation}] " if hit.citation else ""
    same = ", ".join(f"turn {turn}" for turn in hit.similar[:3])
    if len(hit.similar) > 3:
        same += f" and {len(hit.similar) - 3} more"
    outcome = f" {hit.outcome}" if hit.outcome else ""
    return f"{hit.rank}. {citation}{label(hit)}: “{hit.text}”{outcome}{aside(same and f'the same in {same}')}"
