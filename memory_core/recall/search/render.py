"""Search results as text."""

from ingest.sources.known import SOURCES
from memory_core.base.days import Calendar
from memory_core.base.text import HISTORY_NOTICE, count, line
from memory_core.history.render import SPEAKERS
from memory_core.memories.render import NO_MODEL
from memory_core.recall.search.history import Results
from memory_core.recall.search.hits import Hit


def results_text(results: Results, calendar: Calendar) -> str:
    rows = [f"{rank}. {_hit(hit, calendar)}" for rank, hit in enumerate(results.turns, 1)]
    place = line(results.project or "this folder")
    if not rows:
        rows = ["No turn matches." if results.everywhere else f"No turn matches in {place}."]
    elif results.absent:
        rows.append(f"No turn has the words: {line(', '.join(results.absent), 200)}. So these may be beside the point.")
    if results.others:
        rows += ["Also found:", *("- " + _hit(hit, calendar) for hit in results.others)]
    if results.elsewhere:
        elsewhere = count(results.elsewhere, "more hit")
        rows.append(f"This searched {place} only. {elsewhere} in other projects: search with project=all.")
    if results.by_words_only:
        rows.append(f"{NO_MODEL}, so this was matched by words alone.")
    return "\n".join([*rows, HISTORY_NOTICE] if results.turns or results.others else rows)


def _hit(hit: Hit, calendar: Calendar) -> str:
    details = [
        str(calendar.day(hit.at)),
        line(hit.project or "", 60),
        SOURCES[hit.source].label if hit.source in SOURCES else hit.source,
        SPEAKERS.get(hit.role or "", hit.role) or hit.kind,
        "undone" if hit.undone else None,
    ]
    listed = ", ".join(f"turn {turn}" for turn in hit.similar[:3])
    similar = f" (and {len(hit.similar)} older, nearly the same: {listed})" if hit.similar else ""
    return f"{f'[{hit.citation}] ' if hit.citation else ''}{', '.join(filter(None, details))}: “{hit.text}”{similar}"
