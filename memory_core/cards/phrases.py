"""Single facts as prose."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from memory_core.base.text import aside, line, quote
from memory_core.history.outcomes import MadeCommit
from memory_core.history.work import ChangedFile, Fact, TestResult

T = TypeVar("T")

TEST_STATES = {
    "fixed": "went from red to green",
    "green": "passed",
    "red": "stayed red",
    "broken": "went from green to red",
}


def cite(fact: Fact) -> str:
    return f" [turn {fact.turn}]" if fact.turn else ""


def some(items: Sequence[T], limit: int | None, describe: Callable[[T], str], separator: str = ", ") -> str:
    shown = items[:limit]
    more = [f"and {len(items) - len(shown)} more"] if len(items) > len(shown) else []
    return separator.join([*map(describe, shown), *more])


def by_urgency(tests: list[TestResult]) -> list[TestResult]:
    """Failing ones first, then those that were fixed; the latest first among each."""
    return sorted(tests, key=lambda test: (not test.passed, test.state != "green", test.at), reverse=True)


def describe_file(file: ChangedFile) -> str:
    return f"{line(file.path, 120)}{f' ({file.edits} edits)' if file.edits > 1 else ''}{cite(file)}"


def describe_commit(commit: MadeCommit) -> str:
    subject = quote(commit.subject, 100) if commit.subject or not commit.merges else "a merge"
    place = commit.repository and f"(in {line(commit.repository, 100)})"
    parts = [commit.sha and commit.sha[:7], subject, place, "(reset away)" if commit.reset else None]
    return " ".join(filter(None, parts)) + cite(commit)


def describe_test(test: TestResult) -> str:
    return test_outcome(test) + cite(test)


def test_outcome(test: TestResult) -> str:
    state = "failed" if test.state == "red" and test.runs == 1 else TEST_STATES[test.state]
    return f"`{line(test.suite, 90)}` {state}{aside(line(test.summary, 80))}"
