"""What `memcore narrate` prints."""

from memory_core.base.days import Calendar
from memory_core.base.text import count, line
from memory_core.cards.render import narrative_rows
from memory_core.memories.candidates.render import candidate_line
from memory_core.recall.narratives.prompt import Prompt
from memory_core.recall.narratives.provider import Provider
from memory_core.recall.narratives.store import Validity, Written


def written_text(written: Written, calendar: Calendar) -> str:
    rows = [f"## {line(written.subject)}", *narrative_rows(written.narrative, calendar, full=True)]
    if written.candidates:
        rows += ["", "Proposed; nothing is remembered until you accept it in `memcore candidates review`:"]
    return "\n".join(rows + ["- " + candidate_line(candidate, calendar) for candidate in written.candidates])


def preview_heading(prompt: Prompt, provider: Provider) -> str:
    flag = "" if provider.is_local else ", given --send-to-provider"
    return (
        f"Nothing was sent. For {line(prompt.scope.name)}, this would go to {provider.destination}{flag}: "
        f"{count(len(prompt.turns), 'turn')} ({prompt.left_out:,} left out), about {prompt.tokens:,} tokens."
    )


def validity_text(rows: list[Validity]) -> str:
    lines = [
        f"{line(row.model)}, prompt version {row.prompt_version}: of {row.answered:,} answered, {row.valid_at_first:,} valid at "
        f"the first attempt and {row.valid_in_the_end:,} in the end; {row.unanswered:,} unanswered."
        for row in rows
    ]
    return "\n".join(lines) or "No model has been asked yet."
