"""What the product stored, in the audit's terms."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from eval.audit.deeds import ACTIONS, commit_names
from eval.audit.matching import Fact, UserTurn, words
from eval.sandbox import Sandbox


def user_turns(box: Sandbox) -> list[UserTurn]:
    rows = box.rows(
        "SELECT s.name, t.at, t.text FROM turns t JOIN sessions s ON s.id = t.session_id WHERE role = 'user'"
    )
    return [UserTurn(row.name, row.at, row.text, words(row.text)) for row in rows]


def facts(box: Sandbox) -> dict[str, list[Fact]]:
    """Commits and pull requests come from the days' cards, where the user sees them. A card folds its test runs."""
    found: dict[str, list[Fact]] = {"commits": [], "pull_requests": [], "test_runs": []}
    for project in _projects_of_each_day(box):
        for commit in project["commits"]:
            at = datetime.fromisoformat(commit["at"])
            found["commits"].append(Fact(commit_names(commit["sha"], commit["subject"]) | {_moment(at)}, at))
        for ticket in project["tickets"]:
            if ticket["kind"] == "pull request" and ticket["action"] in ACTIONS.values():
                name = f"{ticket['action']} {ticket['number']}"
                found["pull_requests"].append(Fact(frozenset({name}), datetime.fromisoformat(ticket["at"])))
    for call in box.rows("SELECT at, command FROM calls WHERE suite IS NOT NULL"):
        found["test_runs"].append(Fact(frozenset({_moment(call.at)}), call.at, call.command or ""))
    return found


def _projects_of_each_day(box: Sandbox) -> Iterator[dict[str, Any]]:
    for row in box.rows("SELECT day FROM cards WHERE day IS NOT NULL ORDER BY day"):
        yield from box.json("card", row.day.isoformat())["card"]["facts"]["projects"]


def _moment(at: datetime) -> str:
    return at.astimezone(UTC).isoformat()
