"""Memories as text."""

from collections.abc import Mapping

from memory_core.base.days import Calendar
from memory_core.base.text import block, line, quote
from memory_core.memories.model import Memory
from memory_core.memories.queries import Record
from memory_core.memories.recall import Hit, Recall
from memory_core.memories.twins import Pair, Settled
from memory_core.memories.writes import Saved

NO_MODEL = "The embedding model is not on this machine yet (`memcore index` fetches it)"


def memory_line(memory: Memory, calendar: Calendar, limit: int = 600) -> str:
    learned, affirmed = calendar.day(memory.created_at), calendar.day(memory.affirmed_at)
    details = [
        f"{memory.namespace}, {memory.category}",
        f"project {line(memory.project, 60)}" if memory.project else "",
        f"learned {learned} {'from the user' if memory.source == 'user' else 'through an agent'}",
        f"affirmed {affirmed}" if affirmed != learned else "",
        _closing(memory, calendar),
    ]
    return f"[memory {memory.id}] {quote(memory.content, limit)} ({'; '.join(filter(None, details))})"


def _closing(memory: Memory, calendar: Calendar) -> str:
    if not memory.valid_at:
        return ""
    link = "into" if memory.closed_as == "merged" else "by"
    successor = f" {link} memory {memory.superseded_by}" if memory.superseded_by else ""
    return f"NO LONGER HOLDS: {memory.closed_as}{successor} on {calendar.day(memory.valid_at)}"


def overridden_by(newer: int | None) -> str:
    return f"its neighbour, memory {newer}, holds where they disagree"


def memory_list(
    memories: list[Memory],
    total: int,
    offset: int | None,
    calendar: Calendar,
    limit: int = 400,
    newer: Mapping[int, int] = {},
) -> str:
    if not memories:
        return f"There are only {total}." if total else "None yet."
    rows = []
    for memory in memories:
        caveat = f", but {overridden_by(newer[memory.id])}" if memory.id in newer else ""
        rows.append(f"- {memory_line(memory, calendar, limit)}{caveat}")
    if (rest := total - (offset or 0) - len(memories)) > 0:
        how = (
            "review_long_term_memory, or `memcore memory list`"
            if offset is None
            else f"offset={offset + len(memories)}"
        )
        rows.append(f"{rest:,} more: list them with {how}.")
    return "\n".join(rows)


def saved(result: Saved, calendar: Calendar, *, repeatable: bool = True) -> str:
    memory = result.memory
    rows = [f"{result.action.capitalize()} {memory_line(memory, calendar)}"]
    for closed in result.closed:
        rows.append(_closed(closed, calendar))
    if kept := result.kept_elsewhere:
        rows.append(_spared(kept))
    if result.excepted:
        rows.append(_excepted(result.excepted, memory))
    if not result.embedded:
        rows.append(f"{NO_MODEL}, so this is kept now and embedded later; until then it is found by its words.")
    if result.no_clear_match:
        rows.append(
            "Likeness does not show that two memories conflict, so none was closed. "
            "If this replaces one, name it with supersedes=<its id>."
        )
    if result.neighbours:
        rows.append("Similar memories, which still hold:")
        rows += ["- " + memory_line(neighbour, calendar, 300) for neighbour in result.neighbours]
        rows.append(
            "If one says the same, repeat this write with same_as=<its id>; if this replaces one, "
            "with supersedes=<its id>. If both hold, do nothing."
            if repeatable
            else f"If this replaces one: `memcore memory settle {memory.id} <its id> replaces --keep {memory.id}`."
        )
    return "\n".join(rows)


def _closed(memory: Memory, calendar: Calendar) -> str:
    return f"Closed {memory_line(memory, calendar, 300)}. To undo: `memcore memory reopen {memory.id}`."


def _spared(memory: Memory) -> str:
    if memory.project:
        return f"Memory {memory.id} is for another project, {line(memory.project, 60)}, so it stays. To end it, archive it."
    return f"Memory {memory.id} is for all projects, so it stays, and yields in this one. To end it everywhere, archive it."


def _excepted(general: Memory, own: Memory) -> str:
    return (
        f"Memory {general.id} is for all projects, so it stays, but {line(own.project or '', 60)} is now the exception: "
        f"it is not told there. To end it everywhere, archive it. To undo: `memcore memory settle {general.id} {own.id} both`."
    )


def settled(result: Settled, calendar: Calendar) -> str:
    rows = [f"Kept {memory_line(result.kept, calendar)}"]
    if result.other.valid_at:
        rows.append(_closed(result.other, calendar))
    else:
        rows.append(f"Kept {memory_line(result.other, calendar)}")
    if result.excepted:
        rows.append(_excepted(result.other, result.kept))
    if result.spared:
        rows.append(_spared(result.other))
    return "\n".join(rows)


def _newer_neighbour(hit: Hit, hits: list[Hit]) -> str:
    newer = next((other.memory for other in hits if other.memory.id == hit.newer), None)
    if newer is None:
        return ""
    if newer.project and not hit.memory.project:
        return f"\n   In {line(newer.project, 60)}, that project's own memory {newer.id} holds where they disagree."
    return f"\n   It has a newer neighbour, memory {newer.id}, which holds where they disagree."


def recalled(result: Recall, calendar: Calendar) -> str:
    rows = [
        f"{rank}. {memory_line(hit.memory, calendar)} score {hit.score:.3f}"
        f" = relevance {hit.relevance:.3f} x strength {hit.strength:.3f}" + _newer_neighbour(hit, result.hits)
        for rank, hit in enumerate(result.hits, 1)
    ]
    relevant = sum(hit.relevant for hit in result.hits)
    if not rows:
        rows.append("No relevant memory. Try other words, or list them all.")
    elif not relevant:
        rows.insert(0, "No relevant memory. These are only the nearest, and may not apply:")
    elif relevant < len(rows):
        rows.insert(relevant, "These are only the next nearest, and may not apply:")
    if result.by_words_only:
        rows.append(f"{NO_MODEL}, so this was matched by words alone.")
    return "\n".join(rows)


def record(full: Record, calendar: Calendar) -> str:
    memory = full.memory
    stopped = calendar.stamp(memory.valid_at) if memory.valid_at else "null (it still holds)"
    rows = [memory_line(memory, calendar, 600)]
    if len(memory.content) > 600 or "\n" in memory.content:
        rows.append(block(memory.content))
    rows.append(f"created_at: {calendar.stamp(memory.created_at)}; valid_at: {stopped}")
    rows.append(
        f"Consent: {memory.consent}." + (f" Source: [turn {memory.source_turn}]." if memory.source_turn else "")
    )
    if full.successor:
        rows.append(f"Followed by {memory_line(full.successor, calendar, 300)}")
    rows += [f"Except for {memory_line(own, calendar, 300)}" for own in full.exceptions]
    rows += [f"The exception to {memory_line(general, calendar, 300)}" for general in full.exception_to]
    rows += [f"Replaced {memory_line(earlier, calendar, 300)}" for earlier in full.replaced]
    rows += [
        f"{calendar.stamp(event.at)} {event.action}{f' as {quote(event.wording)}' if event.wording else ''}: {event.consent}"
        for event in full.events
    ]
    return "\n".join(rows)


def archived(memory: Memory, calendar: Calendar) -> str:
    return f"Archived {memory_line(memory, calendar)}. To undo: `memcore memory reopen {memory.id}`."


def twin_list(pairs: list[Pair], calendar: Calendar) -> str:
    if not pairs:
        return "No near twins."
    rows = [
        f"Older: {memory_line(p.older, calendar, 300)}\nNewer: {memory_line(p.newer, calendar, 300)}\n" for p in pairs
    ]
    rows.append(
        "Settle a pair with `memcore memory settle ID ID same|replaces|both`; `--keep ID` names the one that stays."
    )
    return "\n".join(rows)
