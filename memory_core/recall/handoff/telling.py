"""Threads in a pack's words: a few in full, the others in a line each, and what the user decided in them."""

from collections.abc import Iterator

from ingest.sources.known import SOURCES
from memory_core.base.days import Calendar
from memory_core.base.text import aside, first_few, line, quote
from memory_core.history.threads.model import Decision, Said, Thread
from memory_core.history.work import Fact, in_project
from memory_core.memories.candidates import instructions
from memory_core.memories.candidates.instructions import Gist
from memory_core.recall.handoff import labels
from memory_core.recall.handoff.items import Item
from memory_core.recall.handoff.standing import Piece

_FINDINGS, _STEPS, _COMMITS, _FILES = 4, 8, 5, 5
_OPEN, _FINISHED = 3, 4
_RULES, _DECISIONS = 5, 5
_DELIBERATE = ("answer", "refusal", "comment")
_SHORT = 200
_WHOLE = 700
"""More than a thread keeps of any one statement."""


def _item(piece: Piece, section: str, text: str, fact: Fact, calendar: Calendar, heading: str = "") -> Item:
    client = SOURCES[piece.session.source].label
    source = f"a script's run of {client}" if piece.session.scripted else client
    cited = f"turn {fact.turn}" if fact.turn else None
    return Item(section, text, cited, source, calendar.day(fact.at), heading=heading)


def _status(piece: Piece) -> str:
    """Its branch, its pull requests and git's verdict."""
    thread, trunk = piece.thread, line(piece.trunk or "the trunk", 40)
    verdicts = {
        "open": "not merged" if piece.unmerged else "",
        "merged": f"merged into {trunk}",
        "committed": f"committed on {line(thread.branch or trunk, 40)}",
        "reverted": "reverted",
        "dropped": "dropped",
        "ended": "branch deleted" if piece.branch_gone else "",
    }
    parts = [
        "a script's run" if piece.session.scripted else "",
        f"`{line(thread.branch or '', 60)}`" if thread.own_branch and not piece.is_here else "",
        *(f"PR #{event.number}" for event in thread.pull_requests[-3:] if event.number),
        verdicts[piece.state],
    ]
    return ", ".join(filter(None, parts))


def in_full(piece: Piece, calendar: Calendar, *, is_first: bool) -> Iterator[Item]:
    """The outcome first, then what is left, what was asked, and what was done."""
    thread = piece.thread
    place = "This branch" if piece.is_here and thread.own_branch else "Latest work" if is_first else "Other work"
    status = ", ".join(filter(None, [_status(piece), str(calendar.day(thread.ended))]))
    heading = f"{place}: {quote(thread.title, 90)} ({status})"

    def told(lead: str, said: Said) -> Item:
        return _item(piece, "request", f"{lead}: {quote(said.text, _WHOLE)}", said, calendar, heading)

    if thread.conclusion:
        yield told(thread.conclusion_label, thread.conclusion)
    if thread.unanswered:
        yield told("Asked last, with no final answer", thread.unanswered)
    if piece.state not in ("merged", "dropped"):
        concluded = thread.conclusion.text if thread.conclusion else ""
        yield from (told("Left open", said) for said in thread.loose_ends if said.text not in concluded)
        for step in piece.steps[:_STEPS]:
            text = f"{'Under way' if step.started else 'To do'}: {quote(step.text)}"
            yield _item(piece, "step", text, step, calendar, heading)
    if piece.script_prompt:
        began = Fact(at=thread.started, turn=thread.turn)
        yield _item(piece, "request", f"The script's prompt: {quote(piece.script_prompt)}", began, calendar, heading)
    elif not (thread.asked or thread.conclusion or thread.unanswered):
        began = Fact(at=thread.started, turn=thread.turn)
        yield _item(piece, "request", f"Worked on {quote(thread.title)}", began, calendar, heading)
    shown = {said.turn for said in (thread.unanswered, *_last_decisions(thread)) if said}
    for said in _requests(thread):
        if said.turn not in shown:
            yield told("Asked" if said is thread.asked[0] else "Then asked", said)
    whole = [said for said in thread.findings if not said.text.endswith(":")]
    findings = sorted(whole, key=lambda said: said.session != piece.session.id)[: _FINDINGS if is_first else 1]
    yield from (told(thread.timing(said), said) for said in sorted(findings, key=lambda said: said.at, reverse=True))
    yield from _done(piece, calendar, heading)


def _requests(thread: Thread) -> list[Said]:
    """The one that began it, and the last two."""
    return thread.asked[:1] + thread.asked[1:][-2:]


def _done(piece: Piece, calendar: Calendar, heading: str) -> Iterator[Item]:
    for commit, fate in piece.commits[: -_COMMITS - 1 : -1]:
        sha = (fate and fate.sha) or commit.sha
        text = " ".join(filter(None, ["Commit", sha and sha[:7], quote(commit.subject, 100)]))
        item = _item(piece, "commit", text, commit, calendar, heading)
        item.label, item.reason = labels.of_commit(fate, piece.trunk)
        if item.label == "stale" and piece.state == "merged" and fate and fate.state == "dropped":
            continue  # It was rewritten on the way.
        item.remark = f"stale: {item.reason}" if item.label == "stale" else ""
        yield item
    files = in_project(piece.thread.files)
    if names := [file.path for file in files]:
        lead, names = ("Not committed", piece.uncommitted) if piece.uncommitted else ("Edited", names)
        yield _item(piece, "file", f"{lead}: {first_few(names, _FILES, 400)}", files[0], calendar, heading)


def in_brief(pieces: list[Piece], calendar: Calendar) -> Iterator[Item]:
    unfinished = [piece for piece in pieces if piece.state == "open" and (piece.thread.worked or piece.thread.attended)]
    finished = [piece for piece in pieces if piece.state != "open" and _left_a_trace(piece.thread)]
    for section, chosen in (("open", unfinished[:_OPEN]), ("finished", finished[:_FINISHED])):
        for piece in chosen:
            thread = piece.thread
            text = f"{calendar.day(thread.ended)} {quote(thread.title, 90)}{aside(_status(piece))}"
            fact = Fact(at=thread.ended, turn=thread.turn)
            if section == "open" and piece.steps:
                text += f". To do: {quote(piece.steps[0].text, 120)}"
            elif section == "open" and thread.conclusion:
                text, fact = f"{text}: {quote(thread.conclusion.text, 160)}", thread.conclusion
            yield _item(piece, section, text, fact, calendar)


def _left_a_trace(thread: Thread) -> bool:
    return bool(thread.commits or thread.pull_requests or (thread.files and thread.own_branch))


def _last_decisions(thread: Thread) -> list[Decision]:
    """Words that end in a question, or are too long to keep whole, decided something only if the agent acted on them."""
    told = [
        each
        for each in thread.decisions
        if each.standing or each.acted_on or each.kind in _DELIBERATE or not each.text.endswith(("?", "…"))
    ]
    return told[-_DECISIONS:]


def rulings(pieces: list[Piece], leading: list[Piece], calendar: Calendar) -> list[Item]:
    """Oldest first: rules that the user laid down in any thread, and the last decisions in those told in full."""
    said = sorted(((d, piece) for piece in pieces for d in piece.thread.decisions), key=lambda pair: pair[0].at)
    rules = [pair for pair in said if _is_rule(pair[0])][-_RULES:]
    chosen = [decision for piece in leading for decision in _last_decisions(piece.thread)]
    told = [pair for pair in said if pair in rules or pair[0] in chosen]
    items = []
    for place, (decision, piece) in enumerate(told):
        if not any(_replaces(later, decision) for later, _ in told[place + 1 :]):
            text = quote(decision.text, _WHOLE) + (
                f" in reply to {quote(decision.about, 140)}" if decision.about else ""
            )
            item = _item(piece, "ruling", text, decision, calendar)
            item.source, item.remark = "the user", "" if piece in leading else str(item.day)
            items.append(item)
    return items


def _is_rule(decision: Decision) -> bool:
    """Away from its thread, a long text with an "always" in it is mostly a description."""
    found = instructions.find(decision.text)
    return any(each.standing for each in found) or (decision.standing and len(decision.text) <= _SHORT)


def _replaces(later: Decision, earlier: Decision) -> bool:
    """It says the same again, or the opposite of the same thing."""
    if later.about or earlier.about:
        return later.about == earlier.about and later.kind == earlier.kind == "answer"
    new, old = Gist.of(later.text), Gist.of(earlier.text)
    terms, former = {*new.wanted, *new.unwanted}, {*old.wanted, *old.unwanted}
    return new.repeats(old) or (new.clashes_with(old) and 2 * len(terms & former) > len(former))
