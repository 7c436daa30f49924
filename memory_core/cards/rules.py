"""The rules that make a card's facts from all the turns and calls of a time span or a session."""

from bisect import bisect_right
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
from memory_core.history.threads import answers, build, rounds
from memory_core.history.threads.model import Said, Thread
from memory_core.history.threads.rounds import Round
from memory_core.store.transaction import Tx, ints

T = TypeVar("T")

IDLE = timedelta(minutes=15)
_EXCERPT = 300


class _Turn(NamedTuple):
    session_id: int
    at: datetime
    role: str
    branch: str | None


class _Moment(NamedTuple):
    at: datetime
    headless: bool


def of_span(tx: Tx, starts: datetime, ends: datetime) -> Facts:
    return _facts(tx, "r.at >= %(starts)s AND r.at < %(ends)s", starts=starts, ends=ends)


def of_project_span(tx: Tx, project: ProjectFacts, starts: datetime, ends: datetime) -> Facts:
    """`project` is its part of the whole span, which also has the commits that others' sessions made in it."""
    in_project = "r.session_id IN (SELECT id FROM sessions WHERE project_id = %(id)s)"
    scope = f"r.at >= %(starts)s AND r.at < %(ends)s AND {in_project}"
    facts = _facts(tx, scope, id=project.project_id, starts=starts, ends=ends)
    facts.projects, facts.stretches = [project], facts.stretches or project.sessions[0].stretches
    return facts


def of_session(tx: Tx, session_id: int) -> Facts:
    """With its subagents."""
    return _facts(tx, "r.session_id = ANY(%(ids)s::int[])", ids=ints(reading.owners(tx, [session_id])))


def _facts(tx: Tx, scope: str, **params: Any) -> Facts:
    turns = [
        _Turn(*row)
        for row in tx.tuples(
            f"SELECT session_id, at, role, branch FROM turns r WHERE {scope} AND NOT undone ORDER BY session_id, seq",
            **params,
        )
    ]
    used = tx.tuples(
        f"""SELECT r.session_id, r.at, CASE WHEN origin <> 'user' THEN tool END FROM calls r
            LEFT JOIN turns t ON t.id = r.turn_id WHERE {scope} AND t.undone IS NOT TRUE""",
        **params,
    )
    moments = _moments(tx, [(turn.session_id, turn.at) for turn in turns] + [row[:2] for row in used])
    sessions = tx.rows(
        """SELECT s.id, s.name, source, parent, checkout, project_id, p.name AS project
           FROM sessions s LEFT JOIN projects p ON p.id = project_id WHERE s.id = ANY(%(ids)s::int[]) ORDER BY first_at, s.name""",
        ids=ints(moments),
    )
    read = rounds.read(tx, scope, **params)
    project_of = {session.id: session.project_id for session in sessions}
    turns_of = _grouped(turns, lambda turn: project_of[turn.session_id])
    rounds_of = _grouped(read, lambda each: each.session.project_id)
    threads_of = _grouped(build.of_rounds(tx, read), lambda thread: thread.project_id)
    calls = sorted((call for each in read for call in each.calls), key=lambda call: (call.at, call.id))
    calls_of = _grouped((c for c in calls if c.session_id in project_of), lambda call: project_of[call.session_id])
    projects = [
        _project(its_sessions, turns_of[project], rounds_of[project], calls_of[project], threads_of[project], moments)
        for project, its_sessions in _grouped(sessions, lambda session: session.project_id).items()
    ]
    prompted = [project_of[turn.session_id] for turn in sorted(turns, key=lambda t: t.at) if turn.role == "user"]
    [(fresh, cache_read, cache_write, output)] = tx.tuples(
        f"SELECT {reading.INPUT_TOKENS}, {reading.OUTPUT_TOKENS} FROM usage r WHERE {scope}",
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


def _project(
    sessions: list[Any],
    turns: list[_Turn],
    read: list[Round],
    calls: list[CallRow],
    threads: list[Thread],
    moments: dict[int, list[_Moment]],
) -> ProjectFacts:
    checkouts = {session.id: session.checkout for session in sessions}
    main = [session for session in sessions if session.parent is None]
    requests = [request for each in read if (request := _request(each))]
    last_requests = {request.session: request for request in requests}.values()
    steps = {step.text: step for thread in threads for step in thread.open_steps}
    return ProjectFacts(
        project_id=sessions[0].project_id,
        name=sessions[0].project or "(no folder)",
        sessions=[SessionSpan(s.id, s.name, s.source, _stretches(moments[s.id])) for s in main or sessions],
        branches=list(dict.fromkeys(turn.branch for turn in turns if turn.branch and turn.branch != "HEAD")),
        seconds=sum(stretch.seconds for stretch in _stretches(at for s in sessions for at in moments[s.id])),
        requests=requests,
        files=work.changed_files(calls, checkouts),
        commits=outcomes.commits(calls),
        tests=work.test_results(calls),
        open_steps=list(steps.values()),
        unanswered=[request for request in last_requests if not request.answer and request.text[:1] not in "/!"],
        tested_commits=_tested_commits(calls),
        tickets=outcomes.tickets(calls),
        threads=threads,
    )


def _request(each: Round) -> Request | None:
    """A prompt with its last answer. A slash command counts if it set the agent to work."""
    asked, answer = each.request, each.answers[-1] if each.answers else None
    if not asked or not (exchanges.awaits_answer(asked.role, asked.text) or (answer and asked.text.startswith("/"))):
        return None
    return Request(
        text=line(asked.text, _EXCERPT),
        session=asked.session_id,
        answer=line(answers.gist(answer.text[:800]), _EXCERPT) if answer else None,
        answer_turn=answer.id if answer else None,
        at=asked.at,
        turn=asked.id,
    )


def answer_late(tx: Tx, project: ProjectFacts) -> None:
    """Fill in the answers that came after midnight. They are not stored, since the next day does not outdate a card."""
    requests = {request.turn: request for request in project.requests}
    waiting = {thread.unanswered.turn: thread for thread in project.threads if thread.unanswered}
    for request in project.unanswered:
        answer = tx.row(
            """SELECT t.id, t.at, left(t.text, 800) AS text FROM turns asked JOIN turns t USING (session_id)
               WHERE asked.id = %(id)s AND t.seq > asked.seq AND NOT t.undone AND (t.final OR t.role IN ('user', 'command'))
                 AND t.kind IS DISTINCT FROM 'answer'
               ORDER BY t.seq LIMIT 1""",
            id=request.turn,
        )
        if answer and exchanges.pair(tx, [answer.id]).request_of.get(answer.id) == request.turn:
            listed = requests[request.turn]
            listed.answer, listed.answer_turn = line(answers.gist(answer.text), _EXCERPT), answer.id
            if thread := waiting.get(request.turn):
                thread.unanswered = None
                if text := line(answers.substance(answer.text, _EXCERPT), _EXCERPT):
                    thread.conclusion = Said(text, request.session, at=answer.at, turn=answer.id)
    project.unanswered = [request for request in project.unanswered if not requests[request.turn].answer]


def _tested_commits(calls: list[CallRow]) -> int:
    tested, count = False, 0
    for call in calls:
        tested = call.passed is not None or (tested and not call.paths)
        count += len(call.commits or ()) if tested else 0
    return count


def _moments(tx: Tx, times: list[tuple[int, datetime]]) -> dict[int, list[_Moment]]:
    """By session. A subagent is headless if its parent is."""
    origins = rounds.origins_of(tx, {session_id for session_id, _ in times})
    moments = defaultdict(list)
    for session_id, at in times:
        moments[session_id].append(_Moment(at, origins[session_id].unattended))
    return moments


def _stretches(moments: Iterable[_Moment]) -> list[Stretch]:
    """The user's, and between them those of headless runs, which never lengthen one of the user's."""
    ordered = sorted(moments)
    own = _joined(moment for moment in ordered if not moment.headless)

    def is_within_own(at: datetime) -> bool:
        place = bisect_right(own, at, key=lambda stretch: stretch.start)
        return place > 0 and at <= own[place - 1].end

    return _joined(moment for moment in ordered if not (moment.headless and is_within_own(moment.at)))


def _joined(moments: Iterable[_Moment]) -> list[Stretch]:
    stretches: list[Stretch] = []
    for at, headless in moments:
        if stretches and stretches[-1].headless == headless and at - stretches[-1].end <= IDLE:
            stretches[-1].end = at
        else:
            stretches.append(Stretch(at, at, headless))
    return stretches
