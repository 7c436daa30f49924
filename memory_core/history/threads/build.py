"""Makes threads from the turns and calls of a time span or of some sessions."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from datetime import datetime

from memory_core.base.text import line
from memory_core.history import exchanges, outcomes, reading, work
from memory_core.history.rows import CallRow
from memory_core.history.threads import answers, grouping, prompts, rounds, titles
from memory_core.history.threads.model import Decision, Said, Thread
from memory_core.history.threads.rounds import Round, Spoken
from memory_core.store.transaction import Tx, ints

_QUOTED, _CONCLUSION, _FINDING = 300, 440, 360
_FINDINGS = 8
_RETRACTIONS = 20
"""How many of the next retractions an answer is held against, which keeps the work linear."""


def of_sessions(tx: Tx, ids: Collection[int], until: datetime | None = None) -> list[Thread]:
    """The threads of these sessions and their subagents, as they stood at `until`."""
    scope = "r.session_id = ANY(%(ids)s::int[]) AND r.at <= coalesce(%(until)s::timestamptz, 'infinity')"
    threads = of_rounds(tx, rounds.read(tx, scope, ids=ints(reading.owners(tx, ids)), until=until))
    titles.keep_earlier(tx, threads)
    return threads


def of_rounds(tx: Tx, read: list[Round]) -> list[Thread]:
    """The one that ended last comes last."""
    overturned, steps = _overturned(read), _open_steps(tx, read)
    pieces = [piece for piece in grouping.pieces(read) if any(map(_counts, piece))]
    whole = {each.session.id for each in read if each.started == each.session.first_at}
    openers = set(
        {each.session.id: each for each in reversed(read) if each.session.id in whole and _counts(each)}.values()
    )
    threads = [_thread(tx, piece, overturned, steps, openers) for piece in pieces]
    return sorted(threads, key=lambda thread: thread.ended)


def _counts(each: Round) -> bool:
    """Unlike a bare `/clear`."""
    return bool(each.calls or each.answers or each.choices or each.plans or _awaits_answer(each))


def _awaits_answer(each: Round) -> bool:
    return bool(each.request and exchanges.awaits_answer(each.request.role, each.request.text))


def _is_answered(each: Round) -> bool:
    """A plan that waits for the user's approval is an answer too."""
    return bool(each.answers) or any(plan.approved is None for plan in each.plans[-1:])


def _thread(
    tx: Tx, piece: list[Round], overturned: set[Round], steps: dict[Round, list[work.OpenStep]], openers: set[Round]
) -> Thread:
    piece = [each for each in piece if _counts(each)]
    last = max(reversed(piece), key=lambda each: each.ended)
    calls = sorted((call for each in piece for call in each.calls), key=lambda call: call.at)
    checkouts = {call.session_id: each.session.checkout for each in piece for call in each.calls}
    waiting = last.request if _awaits_answer(last) and not _is_answered(last) else None
    thread = Thread(
        project_id=last.session.project_id,
        title="",
        branch=last.branch,
        own_branch=grouping.is_own(last.branch),
        sessions=list(dict.fromkeys(each.session.id for each in [last, *reversed(piece)]))[::-1],
        checkout=last.session.checkout,
        started=piece[0].started,
        ended=last.ended,
        turn=piece[0].turn,
        attended=not all(each.by_program for each in piece),
        asked=[
            _said(each.request, prompts.own_words(each.request.text))
            for each in piece
            if each.request and prompts.is_request(each.request.text)
        ],
        decisions=list({decision.text.lower(): decision for decision in _decisions(piece)}.values()),
        conclusion=None,
        findings=[],
        commits=outcomes.commits(calls),
        tickets=outcomes.tickets(calls),
        files=work.changed_files(calls, checkouts),
        tests=work.test_results(calls),
        open_steps=list({step.text: step for each in piece for step in steps.get(each, ())}.values()),
        unanswered=_said(waiting, waiting.text) if waiting else None,
        loose_ends=[_said(turn, text) for turn in last.answers[-1:] for text in answers.loose_ends(turn.text)],
    )
    name = titles.name(thread, piece)
    thread.conclusion, thread.findings = _results([each for each in piece if each not in overturned], name)
    thread.title = line(name or titles.description(tx, thread, piece, openers), titles.LENGTH)
    return thread


def _said(turn: Spoken, text: str, limit: int = _QUOTED) -> Said:
    return Said(line(text, limit), turn.session_id, at=turn.at, turn=turn.id)


def _quoted(answer: Spoken, limit: int) -> Said | None:
    text = answers.substance(answer.text, limit)
    return _said(answer, text, limit * 3 // 2) if text else None


def _is_housekeeping(each: Round) -> bool:
    return bool(each.request and prompts.is_housekeeping(each.request.text))


def _real_answer(each: Round) -> Spoken | None:
    return next((turn for turn in reversed(each.answers) if answers.is_real(turn.text)), None)


def _results(standing: list[Round], name: str) -> tuple[Said | None, list[Said]]:
    """The conclusion is the last report of a change that bears on the work's name, or a later answer that goes on with it.

    A change to documents alone describes the work, so it yields to any other. A change to other files is other work.
    """
    answered = [(each, answer) for each in standing if (answer := _real_answer(each))]
    answered = [pair for pair in answered if not _is_housekeeping(pair[0])] or answered
    if not answered:
        return None, []
    reports = [pair for pair in answered if _changed(pair[0])]
    named = [pair for pair in reports if prompts.is_about(prompts.subject(name), prompts.subject(pair[1].text))]
    candidates = named or reports or answered
    changed, report = ([pair for pair in candidates if not _only_documents(pair[0])] or candidates)[-1]
    about, files = prompts.subject(report.text), _changed(changed)

    def goes_on(each: Round, answer: Spoken) -> bool:
        if not prompts.is_about(prompts.subject(answer.text[:_QUOTED]), about):
            return False
        edited = _changed(each)
        return not edited or bool(edited & files)

    conclusion = next(answer for each, answer in reversed(answered) if each is changed or goes_on(each, answer))
    others = [pair for pair in answered if pair[1] is not conclusion]
    return _quoted(conclusion, _CONCLUSION), _findings(others, last=answered[-1][1])


def _changed(each: Round) -> set[str]:
    checkouts = {call.session_id: each.session.checkout for call in each.calls}
    return {file.path for file in work.in_project(work.changed_files(each.calls, checkouts))}


def _only_documents(each: Round) -> bool:
    files = _changed(each)
    return bool(files) and all(map(work.is_document, files))


def _findings(answered: list[tuple[Round, Spoken]], last: Spoken) -> list[Said]:
    """The last word first, then verdicts, then reports of changes that no commit sums up, then the longest."""

    def weight(pair: tuple[Round, Spoken]) -> tuple[bool, bool, bool, int]:
        each, answer = pair
        unsummed = any(call.changed for call in each.calls) and not any(call.commits for call in each.calls)
        return answer is last, answers.gives_verdict(answer.text), unsummed, len(answer.text)

    weightiest = sorted(answered, key=weight, reverse=True)[:_FINDINGS]
    return [said for _, answer in weightiest if (said := _quoted(answer, _FINDING))]


def _overturned(read: list[Round]) -> set[Round]:
    """The rounds whose answer the user objected to, or whose subject a later answer in the project took back."""
    found = set()
    following: dict[int, Round] = {}
    retracted: dict[int | None, deque[set[str]]] = defaultdict(lambda: deque(maxlen=_RETRACTIONS))
    for each in reversed(read):
        after, doubts = following.get(each.session.id), retracted[each.session.project_id]
        if _counts(each):
            following[each.session.id] = each
        if not each.answers:
            continue
        text = each.answers[-1].text
        claim = prompts.subject(text[:300]) if doubts else set()
        objected = after and after.request and _objects(after.request.text, text)
        if objected or any(prompts.is_about(claim, doubt) for doubt in doubts):
            found.add(each)
        if taken_back := answers.retraction(text):
            doubts.append(prompts.subject(taken_back))
    return found


def _objects(prompt: str, answer: str) -> bool:
    """After a question, "yes, but" sets a condition on what was proposed, and leaves what was reported standing."""
    return prompts.objects(prompt) or (prompts.has_reservation(prompt) and not answers.asks(answer))


def _decisions(piece: list[Round]) -> Iterator[Decision]:
    before: dict[int, str] = {}
    for each in piece:
        for turn in filter(None, [each.request, *each.choices]):
            if turn.role == "user" and (decision := _decision(turn, before.get(each.session.id))):
                decision.acted_on = bool(_changed(each))
                yield decision
        before[each.session.id] = each.answers[-1].text if each.answers else ""


def _decision(turn: Spoken, last_answer: str | None) -> Decision | None:
    about = turn.context
    if turn.kind == "answer" or (turn.kind in ("refusal", "comment") and prompts.directs(turn.text)):
        kind, text = turn.kind, turn.text
    elif (label := prompts.picked(turn.text)) and (about := answers.option(last_answer or "", label)):
        kind, text = "choice", turn.text
    elif turn.kind != "command" and (ruled := prompts.ruling(turn.text)):
        kind, text = ruled
        if kind == "choice" and last_answer is None:  # It opens the work, so there was nothing to choose from.
            return None
        if len(prompts.subject(text)) < 4:
            about = answers.closing_question(last_answer or "")
        if turn.kind == "interjection":
            kind = turn.kind
    else:
        return None
    return Decision(
        line(text, _QUOTED),
        turn.session_id,
        kind,
        line(about, _QUOTED) if about else None,
        kind == "rule" or prompts.is_standing(text[:_QUOTED]),
        at=turn.at,
        turn=turn.id,
    )


def _open_steps(tx: Tx, read: list[Round]) -> dict[Round, list[work.OpenStep]]:
    """What is left of each session's plan, under the round that last touched it. A task may date from before the scope."""
    plans: dict[int, list[CallRow]] = defaultdict(list)
    planner: dict[int, Round] = {}
    for each in read:
        for call in each.calls:
            if call.plan is not None and call.session_id == each.session.id:
                plans[call.session_id].append(call)
                planner[call.session_id] = each
    amended = [session for session, calls in plans.items() if any(step.id for c in calls for step in c.plan or ())]
    if amended:
        condition = "r.plan IS NOT NULL AND r.session_id = ANY(%(ids)s::int[])"
        earlier = defaultdict(list)
        for call in work.live_calls(tx, condition, ids=ints(amended)):
            if call.at < plans[call.session_id][0].at:
                earlier[call.session_id].append(call)
        for session, calls in earlier.items():
            plans[session][:0] = calls
    return {planner[session]: work.open_steps(calls) for session, calls in plans.items()}
