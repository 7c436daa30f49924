"""The rules that make a card's facts from all the turns and calls of a day or a session."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from memory_core.base.text import line
from memory_core.cards.facts import Facts, ProjectFacts, Request, SessionSpan, Stretch, Tokens
from memory_core.cards.filing import refile_commits
from memory_core.history import exchanges, outcomes, reading, work
from memory_core.history.rows import CallRow
from memory_core.store.transaction import Tx, ints

T = TypeVar("T")

IDLE = timedelta(minutes=15)
_EXCERPT = 300


class _Turn(NamedTuple):
    id: int
    session_id: int
    at: datetime
    role: str
    kind: str | None
    final: bool
    branch: str | None
    text: str


def of_day(tx: Tx, starts: datetime, ends: datetime) -> Facts:
    return _facts(tx, "r.at >= %(starts)s AND r.at < %(ends)s", starts=starts, ends=ends)


def of_project_day(tx: Tx, project: ProjectFacts, starts: datetime, ends: datetime) -> Facts:
    """`project` is its part of the whole day, which also has the commits that others' sessions made in it."""
    in_project = "r.session_id IN (SELECT id FROM sessions WHERE project_id = %(id)s)"
    scope = f"r.at >= %(starts)s AND r.at < %(ends)s AND {in_project}"
    facts = _facts(tx, scope, id=project.project_id, starts=starts, ends=ends)
    facts.projects, facts.stretches = [project], facts.stretches or project.sessions[0].stretches
    return facts


def of_sessions(tx: Tx, ids: list[int]) -> Facts:
    return _facts(tx, "r.session_id = ANY(%(ids)s::int[])", ids=ints(ids))


def _facts(tx: Tx, scope: str, **params: Any) -> Facts:
    turns = [
        _Turn(*row)
        for row in tx.tuples(
            f"""SELECT id, session_id, at, role, kind, final, branch, CASE WHEN final OR role <> 'assistant' THEN left(text, 800) END
                FROM turns r WHERE {scope} AND NOT undone ORDER BY session_id, seq""",
            **params,
        )
    ]
    used = tx.tuples(
        f"""SELECT r.session_id, r.at, CASE WHEN origin <> 'user' THEN tool END FROM calls r
            LEFT JOIN turns t ON t.id = r.turn_id WHERE {scope} AND t.undone IS NOT TRUE""",
        **params,
    )
    moments: dict[int, list[datetime]] = defaultdict(list)
    for session_id, at in [(turn.session_id, turn.at) for turn in turns] + [row[:2] for row in used]:
        moments[session_id].append(at)
    sessions = tx.rows(
        """SELECT s.id, s.name, source, parent, checkout, project_id, p.name AS project
           FROM sessions s LEFT JOIN projects p ON p.id = project_id WHERE s.id = ANY(%(ids)s::int[]) ORDER BY first_at, s.name""",
        ids=ints(moments),
    )
    calls = work.live_calls(tx, f"{scope} AND ({work.NOTABLE} OR {outcomes.RELEVANT})", **params)
    plans = _plans(tx, calls)
    project_of = {session.id: session.project_id for session in sessions}
    turns_of = _grouped(turns, lambda turn: project_of[turn.session_id])
    requests_of = _grouped(_requests(tx, turns), lambda request: project_of[request.session])
    calls_of = _grouped((c for c in calls if c.session_id in project_of), lambda call: project_of[call.session_id])
    projects = [
        _project(its_sessions, turns_of[project], requests_of[project], calls_of[project], plans, moments)
        for project, its_sessions in _grouped(sessions, lambda session: session.project_id).items()
    ]
    prompted = [project_of[turn.session_id] for turn in sorted(turns, key=lambda t: t.at) if turn.role == "user"]
    [(fresh, cache_read, cache_write, output)] = tx.tuples(
        f"SELECT sum(input), sum(cache_read), sum(cache_write), {reading.OUTPUT_TOKENS} FROM usage r WHERE {scope}",
        **params,
    )
    return Facts(
        projects=sorted(refile_commits(tx, projects), key=lambda project: (-project.seconds, -len(project.requests))),
        stretches=_stretches(at for times in moments.values() for at in times),
        prompts=len(prompted),
        switches=sum(before != after for before, after in pairwise(prompted)),
        tools=dict(sorted(Counter(tool for _, _, tool in used if tool).items(), key=lambda t: (-t[1], t[0]))),
        tokens=Tokens(fresh or 0, cache_read or 0, cache_write or 0, output),
    )


def _grouped(items: Iterable[T], project_of: Callable[[T], int | None]) -> dict[int | None, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[project_of(item)].append(item)
    return groups


def _plans(tx: Tx, calls: list[CallRow]) -> dict[int, list[CallRow]]:
    """Each session's planning up to its last here. A task may have been created on an earlier day."""
    planned = [call for call in calls if call.plan is not None]
    amended = {call.session_id for call in planned if any(step.id for step in call.plan or ())}
    if amended:
        condition = "r.plan IS NOT NULL AND r.session_id = ANY(%(ids)s::int[]) AND r.at < %(first)s"
        planned = work.live_calls(tx, condition, ids=ints(amended), first=planned[0].at) + planned
    plans = defaultdict(list)
    for call in planned:
        plans[call.session_id].append(call)
    return plans


def _project(
    sessions: list[Any],
    turns: list[_Turn],
    requests: list[Request],
    calls: list[CallRow],
    plans: dict[int, list[CallRow]],
    moments: dict[int, list[datetime]],
) -> ProjectFacts:
    checkouts = {session.id: session.checkout for session in sessions}
    main = [session for session in sessions if session.parent is None]
    last_requests = {request.session: request for request in requests}.values()
    steps = {step.text: step for session in main for step in work.open_steps(plans.get(session.id, []))}
    return ProjectFacts(
        project_id=sessions[0].project_id,
        name=sessions[0].project or "(no folder)",
        sessions=[SessionSpan(s.id, s.name, s.source, _stretches(moments[s.id])) for s in main or sessions],
        branches=list(dict.fromkeys(turn.branch for turn in turns if turn.branch and turn.branch != "HEAD")),
        seconds=sum(stretch.seconds for stretch in _stretches(at for s in sessions for at in moments[s.id])),
        requests=sorted(requests, key=lambda request: request.at),
        files=work.changed_files(calls, checkouts),
        commits=outcomes.commits(calls),
        tests=work.test_results(calls),
        open_steps=list(steps.values()),
        unanswered=[request for request in last_requests if not request.answer and request.text[:1] not in "/!"],
        tested_commits=_tested_commits(calls),
        tickets=outcomes.tickets(calls),
    )


def _requests(tx: Tx, turns: list[_Turn]) -> list[Request]:
    """Each prompt with its last answer. A slash command counts if it set the agent to work."""
    finals = [turn for turn in turns if turn.final]
    request_of = exchanges.pair(tx, (turn.id for turn in finals)).request_of
    answers = {request_of.get(turn.id): turn for turn in finals}
    requests = [
        (turn, answers.get(turn.id)) for turn in turns if turn.role in ("user", "command") and turn.kind != "answer"
    ]
    return [
        Request(
            text=line(asked.text, _EXCERPT),
            session=asked.session_id,
            answer=line(work.gist(answer.text), _EXCERPT) if answer else None,
            answer_turn=answer.id if answer else None,
            at=asked.at,
            turn=asked.id,
        )
        for asked, answer in requests
        if exchanges.awaits_answer(asked.role, asked.text) or (answer and asked.text.startswith("/"))
    ]


def answer_late(tx: Tx, project: ProjectFacts) -> None:
    """Fill in the answers that came after midnight. They are not stored, since the next day does not outdate a card."""
    requests = {request.turn: request for request in project.requests}
    for request in project.unanswered:
        answer = tx.row(
            """SELECT t.id, left(t.text, 800) AS text FROM turns asked JOIN turns t USING (session_id)
               WHERE asked.id = %(id)s AND t.seq > asked.seq AND NOT t.undone AND (t.final OR t.role IN ('user', 'command'))
                 AND t.kind IS DISTINCT FROM 'answer'
               ORDER BY t.seq LIMIT 1""",
            id=request.turn,
        )
        if answer and exchanges.pair(tx, [answer.id]).request_of.get(answer.id) == request.turn:
            listed = requests[request.turn]
            listed.answer, listed.answer_turn = line(work.gist(answer.text), _EXCERPT), answer.id
    project.unanswered = [request for request in project.unanswered if not requests[request.turn].answer]


def _tested_commits(calls: list[CallRow]) -> int:
    tested, count = False, 0
    for call in calls:
        tested = call.passed is not None or (tested and not call.paths)
        count += len(call.commits or ()) if tested else 0
    return count


def _stretches(moments: Iterable[datetime]) -> list[Stretch]:
    stretches: list[Stretch] = []
    for at in sorted(moments):
        if stretches and at - stretches[-1].end <= IDLE:
            stretches[-1].end = at
        else:
            stretches.append(Stretch(at, at))
    return stretches
