"""On a prompt: the passages from outside the agent's context that answer it or bear on it. Mostly there are none.

A search always has a best result. It is worth telling only if it is about what the prompt is about, and the agent's
context is not.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from difflib import SequenceMatcher
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from memory_core.base.days import Calendar
from memory_core.history.threads.prompts import ruling
from memory_core.index.analysis import query_terms
from memory_core.index.documents import minute_of
from memory_core.projects import identity
from memory_core.projects.reach import Reach
from memory_core.recall.reminders.model import Line, Listener
from memory_core.recall.reminders.prompt_subject import Subject, Weights, subject_of
from memory_core.recall.search import passages, ranking
from memory_core.recall.search.hits import Hit
from memory_core.recall.search.matching import Words, match
from memory_core.recall.search.nominees import nominate
from memory_core.recall.search.query import parse
from memory_core.recall.search.reading import Found, Reader
from memory_core.recall.search.render import label
from memory_core.recall.search.scope import SearchScope, sessions_in
from memory_core.store.transaction import Tx

_ROOM = 1_140
"""What the heading leaves of a reminder's characters."""
_READ = 12
_LEADING = 3
"""One of this many best passages has to be about the prompt's subject."""
_BRIEF = 200
"""In fewer characters, an agent that announces its next step has room for little else."""
_ANNOUNCEMENT = re.compile(r"(?i)\b(?:let me|I['’]ll|I need to|I['’]m (?:going to|\w+ing))\b")
_WENT_WRONG = re.compile(r"(?i)\b(?:broke|failed|crashed|regressed|did(?:n['’]t| not) (?:work|help))\b")


@dataclass(frozen=True)
class _Bar:
    share: float
    """The least part of the subject that a passage has to hold."""
    strength: float
    """The least weight of those words, since common ones meet by chance."""
    known: float
    """If the context has mentioned this much of the subject, the prompt continues what is going on there."""
    prose: int
    """How many of the subject's words the agent's prose has to hold. Two do for the user's words and for a call."""


# Only history can tell what happened. How things stand, and what a task needs, is usually best read in the code.
_FOR_THE_PAST = _Bar(share=0.4, strength=0.7, known=0.6, prose=2)
_FOR_THE_PRESENT = _Bar(share=0.4, strength=0.7, known=0.3, prose=4)
_FOR_A_REQUEST = _Bar(share=0.65, strength=1.3, known=0.3, prose=4)


@dataclass(frozen=True)
class _OutsideContext(SearchScope):
    """A project's history without what one session has said since some minute."""

    session: int = -1
    minute: int = 0

    def in_context(self, places: NDArray[np.void]) -> NDArray[np.bool_]:
        inside: NDArray[np.bool_] = (places["session"] == self.session) & (places["minute"] >= self.minute)
        return inside

    def keep(self, places: NDArray[np.void]) -> NDArray[np.bool_]:
        return super().keep(places) & ~self.in_context(places)


def lines(tx: Tx, listener: Listener, prompt: str, now: datetime) -> list[Line]:
    subject = subject_of(prompt)
    if subject is None:
        return []
    scope, calendar = _scope(tx, listener), listener.calendar
    # Quotation marks and dates in a prompt are part of what it says, not a search's operators.
    query = replace(parse(subject.text, calendar), phrases=[], spans=[])
    words = match(tx, query, scope)
    weights = Weights(subject, query.terms, words.rarity)
    bar = _FOR_THE_PAST if subject.looks_back else _FOR_THE_PRESENT if subject.is_question else _FOR_A_REQUEST
    known = _in_context(tx, scope, words)
    if weights.share(known) >= bar.known or (subject.points_at_the_present and known.any()):
        return []

    def terms_in(hit: Hit) -> NDArray[np.bool_]:
        said = set(query_terms(f"{hit.text} {hit.context or ''}"))
        return np.array([term in said for term in query.terms], bool)

    def is_on_subject(hit: Hit) -> bool:
        has, least = terms_in(hit), bar.prose if hit.role == "assistant" else 2
        return weights.words(has) >= least and weights.share(has) >= bar.share and weights.strength(has) >= bar.strength

    nominees = nominate(tx, query, scope, words, lambda: None, ranking.NOMINEES)
    reader = Reader(tx, query, scope, calendar)
    best = list(reader.read(islice(ranking.rank(tx, query, scope, words, None, nominees, now), _READ)))
    outside = [each for each in best if each.hit.session_id != listener.session or each.hit.at < listener.since]
    telling = (each for each in _telling(reader, outside, subject) if weights.words(terms_in(each.hit)))
    leading = list(islice(telling, _LEADING))
    if not any(is_on_subject(each.hit) for each in leading):
        return []
    chosen = [*leading, *telling] if subject.is_question else [each for each in leading if is_on_subject(each.hit)]
    prompts = [each.hit.turn_id for each in best if each.hit.role == "user" and each.hit.turn_id]
    return _fitted(reader, chosen, prompts, listener)


def _scope(tx: Tx, listener: Listener) -> _OutsideContext:
    sessions, turns = sessions_in(tx, listener.project_id, None, outside=False)
    reach = Reach(identity.get(tx, listener.project_id))
    own, since = listener.session_id or -1, minute_of(listener.since)
    return _OutsideContext(reach, None, None, None, False, sessions, turns, session=own, minute=since)


def _in_context(tx: Tx, scope: _OutsideContext, words: Words) -> NDArray[np.bool_]:
    """Which terms the context has. The prompt itself may be stored already, and does not count."""
    itself = tx.value(
        "SELECT CASE WHEN role = 'user' THEN id END FROM turns WHERE session_id = %(id)s ORDER BY seq DESC LIMIT 1",
        id=scope.session,
    )
    return np.array([(scope.in_context(said) & (said["ref"] != itself)).any() for said in words.everywhere], bool)


def _telling(reader: Reader, found: list[Found], subject: Subject) -> Iterator[Found]:
    """Without copies, and without what has the words but adds no fact."""
    asked, seen = set(query_terms(subject.text)), set()
    sources = {each.hit.citation for each in found if not subject.is_question and _was_pasted(subject, each.hit)}
    for each in found:
        if each.likeness in seen or each.hit.citation in sources or (each.call and not subject.is_question):
            continue
        seen.add(each.likeness)
        hit = reader.complete(each).hit
        if not subject.is_question and _is_another_request(hit):
            continue
        said = set(query_terms(hit.text))
        repeats_the_prompt = hit.role == "user" and not hit.context and len(said - asked) <= len(said) / 4
        announces = hit.role == "assistant" and len(hit.text) < _BRIEF and _ANNOUNCEMENT.search(hit.text)
        if hit.citation and hit.kind != "change" and hit.role != "machine" and not (repeats_the_prompt or announces):
            yield each


def _was_pasted(subject: Subject, hit: Hit) -> bool:
    """Whether the user took the request from the agent's words, such as one finding of a review."""
    asked, said = (re.findall(r"\w+", text.casefold()) for text in (subject.text, hit.text))
    copied = SequenceMatcher(None, asked, said, autojunk=False).find_longest_match().size
    return hit.role == "assistant" and 2 * copied >= len(asked)


def _is_another_request(hit: Hit) -> bool:
    """That like work was asked for before tells the agent nothing. A compaction's summary lists the requests again."""
    if hit.role == "user":
        return not (hit.context or ruling(hit.text) or _WENT_WRONG.search(hit.text))
    return hit.role in ("command", "brief") or hit.detail == "summary"


def _fitted(reader: Reader, found: list[Found], prompts: list[int], listener: Listener) -> list[Line]:
    """The best that fit, one line for each turn. The agent's prose comes last."""
    chosen: dict[str, tuple[Found, Line]] = {}
    for each in found:
        key = each.hit.citation or ""
        if key in listener.told:
            continue
        if key in chosen:
            first = chosen[key][0]
            if not (first.passages and each.passages):
                continue
            each.passages |= first.passages
            each.hit.text = passages.joined(each.passages, each.length)
        text = _cited(each.hit, listener.calendar)
        room = _ROOM - 3 - sum(len(line.text) + 3 for other, (_, line) in chosen.items() if other != key)
        if len(text) <= room and each.hit.kind == "turn" and (later := reader.reversal(each.hit, prompts)):
            text += f"\n  Later: {_cited(later.hit, listener.calendar)}"
        if len(text) <= room:
            chosen[key] = each, Line(key, text)
    return [line for _, line in sorted(chosen.values(), key=lambda pair: pair[0].hit.role == "assistant")]


def _cited(hit: Hit, calendar: Calendar) -> str:
    outcome = f" {hit.outcome}" if hit.outcome else ""
    return f"[{hit.citation}] {calendar.day(hit.at)}, {label(hit)}: “{hit.text}”{outcome}"
