"""Reads turns and calls as rounds: a request, with all that was said and done until the next."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

from memory_core.history import outcomes, reading, work
from memory_core.history.rows import CallRow
from memory_core.store.transaction import Tx, ints

_HEAD, _TAIL = 2_400, 800
_IN_PASSING = ("answer", "teammate", "notice", "hook")
"""Turns of these kinds come in the middle of a round."""


class Spoken(NamedTuple):
    id: int
    session_id: int
    seq: int
    at: datetime
    role: str
    kind: str | None
    final: bool
    undone: bool
    branch: str | None
    approved: bool | None
    context: str | None
    text: str
    """Empty for the agent's remarks on the way. A long text lacks its middle."""


class Origin(NamedTuple):
    """A session that is no subagent."""

    id: int
    project_id: int | None
    checkout: str
    title: str | None
    first_at: datetime | None
    unattended: bool


@dataclass(eq=False)
class Round:
    session: Origin
    started: datetime
    ended: datetime
    turn: int | None = None
    request: Spoken | None = None
    """None if a program asked, or the request is forgotten or outside the scope."""
    choices: list[Spoken] = field(default_factory=list)
    """The user's answers to the agent's questions."""
    answers: list[Spoken] = field(default_factory=list)
    plans: list[Spoken] = field(default_factory=list)
    calls: list[CallRow] = field(default_factory=list)
    branch: str | None = None
    by_program: bool = False
    after_gap: bool = False
    """Its request is forgotten, so its answers are left out: they would pass for those of the request before."""


def read(tx: Tx, scope: str, **params: Any) -> list[Round]:
    """Oldest first. `scope` is a condition on turns or calls, as `r`."""
    rows = tx.tuples(
        f"""SELECT id, session_id, seq, at, role, kind, final, undone, branch, approved, left(context, 400),
                   CASE WHEN NOT (final OR role IN ('user', 'command') OR kind IS NOT DISTINCT FROM 'plan') THEN ''
                        WHEN octet_length(text) <= {_HEAD + _TAIL} OR length(text) <= {_HEAD + _TAIL} THEN text
                        ELSE left(text, {_HEAD}) || E'…\\n\\n…' || right(text, {_TAIL}) END
            FROM turns r WHERE {scope} AND (SELECT parent IS NULL FROM sessions WHERE id = r.session_id)
            ORDER BY session_id, seq""",
        **params,
    )
    turns = [Spoken(*row) for row in rows]
    calls = work.live_calls(tx, f"{scope} AND ({work.NOTABLE} OR {outcomes.RELEVANT})", **params)
    origins = origins_of(tx, {turn.session_id for turn in turns} | {call.session_id for call in calls})
    of_session = _of_turns(turns, origins)
    for rounds in of_session.values():
        _keep_in_order(rounds)
    for call in calls:
        if origin := origins.get(call.session_id):
            _place(call, of_session[origin.id], origin)
    for rounds in of_session.values():
        _follow_branches(rounds)
    return sorted((each for rounds in of_session.values() for each in rounds), key=lambda each: each.started)


def asked_before(tx: Tx, each: Round) -> list[tuple[bool, str]]:
    """The last prompts and plans before it in its session and on its branch, latest first, each with whether it is a plan.

    They may be of the day before.
    """
    rows = tx.tuples(
        f"""SELECT t.kind, left(t.text, {_HEAD}) FROM turns here JOIN turns t USING (session_id)
            WHERE here.id = %(id)s AND t.seq < here.seq AND NOT t.undone
              AND (t.role = 'user' OR t.kind = 'plan' AND t.approved IS NOT FALSE)
              AND t.branch IS NOT DISTINCT FROM here.branch ORDER BY t.seq DESC LIMIT 10""",
        id=each.turn,
    )
    return [(kind == "plan", text) for kind, text in rows]


def program_prompt(tx: Tx, turn: int | None) -> str | None:
    """The prompt that the turn is or follows, if a script or another agent wrote it."""
    row = tx.row(
        """SELECT t.role, left(t.text, 1000) AS text FROM turns here JOIN turns t USING (session_id)
           WHERE here.id = %(id)s AND t.seq <= here.seq AND t.role <> 'assistant' AND NOT t.undone
             AND coalesce(t.kind, '') <> ALL(%(in_passing)s::text[]) ORDER BY t.seq DESC LIMIT 1""",
        id=turn,
        in_passing=list(_IN_PASSING),
    )
    return row.text if row and row.role in ("machine", "brief") else None


def origins_of(tx: Tx, ids: set[int]) -> dict[int, Origin]:
    """For each session: its parent, or else itself."""
    rows = tx.tuples(
        f"""SELECT c.id, s.id, s.project_id, s.checkout, s.title, s.first_at, {reading.UNATTENDED}
            FROM {reading.WITH_ORIGINS} WHERE c.id = ANY(%(ids)s::int[])""",
        ids=ints(ids),
    )
    return {row[0]: Origin(*row[1:]) for row in rows}


def _of_turns(turns: list[Spoken], origins: dict[int, Origin]) -> dict[int, list[Round]]:
    of_session: dict[int, list[Round]] = defaultdict(list)
    previous = 0
    for turn in turns:
        after_gap, previous = turn.seq > previous + 1, turn.seq
        if turn.undone or turn.session_id not in origins:
            continue
        rounds = of_session[turn.session_id]
        opens = turn.role != "assistant" and turn.kind not in _IN_PASSING
        orphaned = after_gap and bool(rounds) and not opens
        if opens or orphaned or not rounds:
            rounds.append(Round(origins[turn.session_id], turn.at, turn.at, turn.id, by_program=turn.role == "machine"))
            rounds[-1].after_gap = orphaned
        current = rounds[-1]
        current.ended, current.branch = max(current.ended, turn.at), turn.branch or current.branch
        if turn.kind == "answer":
            current.choices.append(turn)
        elif turn.kind == "plan":
            current.plans.append(turn)
        elif turn.role in ("user", "command"):
            current.request = turn
        elif turn.final and turn.kind != "summary" and not current.after_gap:
            current.answers.append(turn)
    return of_session


def _keep_in_order(rounds: list[Round]) -> None:
    """A clock that ran ahead for a while must not make a round the last of its session."""
    for following, each in pairwise(reversed(rounds)):
        if each.started > following.started:
            each.started = each.ended = following.started


def _place(call: CallRow, rounds: list[Round], origin: Origin) -> None:
    if not rounds:
        rounds.append(Round(origin, call.at, call.at, call.turn_id, by_program=origin.unattended))
    owner = rounds[max(bisect_right(rounds, call.at, key=lambda each: each.started) - 1, 0)]
    owner.calls.append(call)
    owner.ended = max(owner.ended, call.at)


def _follow_branches(rounds: list[Round]) -> None:
    """Some clients note the branch only as a session starts. A commit or a new pull request shows where it went since."""
    noted = actual = None
    for each in rounds:
        if each.branch not in (noted, None, "HEAD"):
            noted = actual = each.branch
        for call in each.calls:
            shown = [commit.branch for commit in call.commits or () if not commit.repository]
            shown += [ticket.branch for ticket in call.tickets or () if ticket.action == "opened"]
            if call.session_id == each.session.id:
                actual = next((branch for branch in reversed(shown) if branch and branch != "HEAD"), actual)
        each.branch = actual
