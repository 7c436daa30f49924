"""What worked in the commands that followed a mistake."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from memory_core.history.lessons import steps
from memory_core.history.lessons.mistakes import Mistake
from memory_core.history.lessons.steps import Step

_ALIKE = 0.5


@dataclass(frozen=True)
class Attempt:
    """A stored command, with its outcome."""

    id: int
    session_id: int
    turn_id: int | None
    at: datetime
    command: str
    folder: str | None
    error: str | None
    ran: bool
    """It ended well, or got as far as a verdict on its tests."""


@dataclass(frozen=True)
class Remedy:
    command: str
    folder: str | None
    """Given when it matters, and the command does not say it."""
    likeness: float
    attempt: Attempt


def find(mistake: Mistake, failed: Attempt, following: Sequence[Attempt]) -> Remedy | None:
    """The first of the commands that ran afterwards to be another try at the same thing."""
    between: list[Step] = []
    for attempt in following:
        if found := list(_in_attempt(mistake, failed, attempt, between)):
            return max(found, key=lambda remedy: remedy.likeness)
        tried = steps.of(attempt.command)
        if mistake.step in tried:  # It worked unchanged, and nothing shows why.
            return None
        between += tried
    return None


def _in_attempt(mistake: Mistake, failed: Attempt, attempt: Attempt, between: list[Step]) -> Iterator[Remedy]:
    wrong, tried = mistake.step, steps.of(attempt.command)
    for place, step in enumerate(tried):
        if step != wrong and mistake.is_trouble and not _works_around(mistake, step):
            if (step.program, step.subcommand) == (wrong.program, wrong.subcommand):
                yield from _repaired(step, tried[:place], failed, attempt)
        elif step != wrong:
            moved = attempt.folder != failed.folder or step.moves != wrong.moves
            if moved and mistake.depends_on_folder and not _has_operands_of(wrong, step):
                continue
            if (likeness := _likeness(wrong, step)) >= _ALIKE and _can_replace(mistake, step):
                needs_folder = moved and mistake.depends_on_folder and not step.moves
                yield Remedy(step.text, (attempt.folder or ".") if needs_folder else None, likeness, attempt)
        elif attempt.folder != failed.folder:
            yield Remedy(step.text, attempt.folder or ".", 1, attempt)
        else:
            yield from _repaired(step, [*between, *tried[:place]], failed, attempt)


def _repaired(step: Step, before: list[Step], failed: Attempt, attempt: Attempt) -> Iterator[Remedy]:
    """The step with the last new thing that was done before it, other than more of the same."""
    known, task = steps.of(failed.command), (step.program, step.subcommand)
    repairs = [
        each for each in before if not (each in known or each.only_reads or (each.program, each.subcommand) == task)
    ]
    if repairs:
        yield Remedy(f"{repairs[-1].text} && {step.text}", None, _ALIKE, attempt)


def _works_around(mistake: Mistake, step: Step) -> bool:
    """Whether it does the same in another way. That other work went well only shows that the trouble had passed."""
    wrong, named = mistake.step, steps.terms(mistake.complaint)
    dropped = [word for word in wrong.words if word not in step.words and word[0] not in "-'\""]
    added = [word for word in step.words if word not in wrong.words and word[0] not in "'\""]
    return bool(added or step.setup != wrong.setup) and all(steps.terms(word) & named for word in dropped)


def _has_operands_of(wrong: Step, step: Step) -> bool:
    """In another folder, only the same command shows that the folder was at fault."""
    return {word for word in wrong.words if not word.startswith("-")} <= set(step.words)


def _likeness(one: Step, other: Step) -> float:
    """The share of their terms that two steps have in common."""
    ours, theirs = steps.terms(one.bare), steps.terms(other.bare)
    return 2 * len(ours & theirs) / max(len(ours) + len(theirs), 1)


def _can_replace(mistake: Mistake, step: Step) -> bool:
    """Whether a step does the same job, rather than asking for help or looking around."""
    wrong = mistake.step
    if {"--help", "which"} & set(step.words) or (step.only_reads and not wrong.only_reads):
        return False
    if wrong.script and step.script and wrong.script != step.script and wrong.script not in step.words:
        return False
    if wrong.subcommand not in (None, *step.words) and not re.search(rf"['\"`]{wrong.subcommand}\b", mistake.complaint):
        return False
    if step.program == wrong.program or wrong.program in step.words or step.program in wrong.words:
        return True
    return wrong.program in steps.terms(mistake.complaint) and step.only_reads == wrong.only_reads
