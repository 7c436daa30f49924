"""Tells all that an erasure takes."""

from msgspec import Struct

from memory_core.base.text import count, line, listing, quote
from memory_core.history.render import ticket_line
from memory_core.store.transaction import Tx, ints
from memory_core.upkeep.forgetting import erasure
from memory_core.upkeep.forgetting.erasure import Targets

_NAMED = 10


class Extent(Struct):
    summary: str
    """Counts, with none of the text."""
    details: list[str]
    """The text by which the user knows those things. Only the question before the erasure shows it."""


def measure(tx: Tx, targets: Targets) -> Extent:
    calls = erasure.calls_of(tx, targets)
    commits = [f"{(made.sha or '')[:7]} {quote(made.subject, 80)}" for call in calls for made in call.commits or ()]
    tickets = [ticket_line(ticket) for call in calls for ticket in call.tickets or ()]
    files = list(dict.fromkeys(path for call in calls for path in call.changed))
    tests = [f"{call.suite}: {call.summary}" for call in calls if call.passed is not None]
    commands = [call.command for call in calls if call.command]
    steps = list(dict.fromkeys(step.text for call in calls for step in call.plan or () if step.text))
    [(narratives, checkpoints, titles)] = tx.tuples(
        """SELECT (SELECT count(DISTINCT id) FROM narratives, unnest(turn_ids) turn
                   WHERE turn IN (SELECT unnest(%(turns)s::int[]))),
                  (SELECT count(*) FROM checkpoints WHERE project_id = ANY(%(projects)s::int[])),
                  (SELECT count(*) FROM sessions WHERE title IS NOT NULL
                   AND id IN (SELECT session_id FROM turns WHERE id = ANY(%(turns)s::int[])))""",
        turns=ints(targets.turns),
        projects=ints(targets.projects),
    )
    amounts = [
        (len(targets.projects), "project", ""),
        (len(targets.sessions), "session", ""),
        (len(targets.turns), "turn", ""),
        (len(commits), "commit", ""),
        (len(tickets), "pull request or issue", "pull requests or issues"),
        (len(files), "changed file", ""),
        (len(tests), "test result", ""),
        (len(commands), "command", ""),
        (len(steps), "plan step", ""),
        (sum(not (call.command or call.plan or (call.ok and call.paths)) for call in calls), "other tool call", ""),
        (len(targets.notes), "note", ""),
        (len(targets.memories), "memory", "memories"),
        (len(targets.candidates), "candidate", ""),
        (checkpoints, "checkpoint", ""),
        (narratives, "narrative", ""),
        (titles, "session title", ""),
    ]
    wordings = tx.tuples(
        "SELECT id, content FROM memories WHERE id = ANY(%(ids)s::int[]) ORDER BY id", ids=ints(targets.memories)
    )
    named = {
        "Commits": commits,
        "Pull requests and issues": tickets,
        "Changed files": files,
        "Test results": tests,
        "Commands": commands,
        "Plan steps": steps,
        "Memories": [f"memory {number} {quote(content, 100)}" for number, content in wordings],
    }
    return Extent(
        listing([count(number, noun, plural) for number, noun, plural in amounts if number]),
        [f"{label}: {some(texts)}" for label, texts in named.items() if texts],
    )


def some(texts: list[str]) -> str:
    shown = [line(text, 120) for text in texts[:_NAMED]]
    if len(texts) > _NAMED:
        shown.append(f"{len(texts) - _NAMED:,} more")
    return ", ".join(shown)
