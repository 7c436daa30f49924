"""Ranks passages of turns together with calls and notes.

A passage is often half of a thought: "yes, drop it" answers the turn before, and the reason for a change may name nothing
that the question does. So it also scores by the words beside it, in its request and in its session. A call scores with the
turn that made it, and a note stands alone.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from memory_core.history.indexing import is_command
from memory_core.history.rows import CallRow
from memory_core.index.analysis import PASSAGE
from memory_core.index.bm25 import Floats, Ints
from memory_core.index.documents import Kind, minute_of
from memory_core.index.packing import LAST_CHUNK
from memory_core.index.vectors import Nearness
from memory_core.projects.notes.store import Note
from memory_core.recall.search.matching import BM25, Matches, Words
from memory_core.recall.search.nominees import Nominees, Sense
from memory_core.recall.search.query import Query
from memory_core.recall.search.scope import SearchScope
from memory_core.recall.search.surroundings import TURN, around, exchange_starts, shifted
from memory_core.store.transaction import Tx

# Fitted so that a score is about the logarithm of the odds that a passage holds the answer.
WEIGHTS = {
    "coverage": 2.9,  # The share of the query's words that it has itself.
    "identifier": 1.0,  # The same for names, paths and codes.
    "window": 2.3,  # The words in it, beside it and in the turns around it.
    "request": 0.4,  # The words of the request that began its exchange.
    "topic": 0.7,  # The words of its whole session.
    "session": 4.2,  # How well the best passage of its session fits.
    "meaning": 3.6,
    "asked": 3.0,  # The meaning of the turn before, if that one asks something.
    "date": 4.2,
    "command": -0.6,  # A command that did not fail says little.
    "wanted command": 3.4,  # Unless the query asks for one.
    "reason": 1.2,  # The agent's words, where the query asks why, or how something was fixed.
    "decision": 2.5,  # The user's words, where the query asks what was decided.
    "decided": 2.2,  # In that case, the words of the turn that they answer.
    "choice": 1.2,  # An answer to a question, a refusal or an interruption.
    "start": 2.1,  # A turn's first passage usually has its point.
    "opening": 0.7,  # A session's first turns say what it is about.
    "length": 0.45,  # A turn that says something beats "ok".
    "plan": -1.6,  # A plan names everything, in many passages.
    "asks": -0.5,
    "recency": 0.05,
}
NOMINEES = 40
_WINDOW = {-2: 0.5, -1: 1.0, 0: 0.5, 1: 0.7}
"""How much a word counts for a passage, by the place of the turn that has it."""
_LONG_ENOUGH = 300
_RELEVANT_COSINE = 0.3
_PASSAGES_OF_A_TURN = 6


class Ranked(Struct, gc=False):
    source: int | CallRow | Note
    """A turn's id, a call or a note."""
    passage: int
    """Its number within the turn."""
    exchange: int
    """Equal for all that belongs to one exchange."""
    score: float
    """Orders the results of one query."""
    shares_words: bool
    chunk: int | None = None
    """Its turn's chunk that is nearest in meaning, if the turn has none of the words."""


@dataclass(frozen=True)
class _Units:
    """What competes: first the passages, then the calls, then the notes."""

    turns: NDArray[np.void]
    """The turns around them, with a row of its own for each note and each call outside those turns."""
    rows: Ints
    """Each one's row in `turns`."""
    passages: Ints
    counts: Floats
    """How often each one holds each term."""
    beside: Floats
    """The same for the passages before and after it."""
    others: list[CallRow | Note]

    @cached_property
    def is_passage(self) -> NDArray[np.bool_]:
        return np.arange(len(self.rows)) < len(self.passages)

    @cached_property
    def in_turn(self) -> Floats:
        """How often each turn, with its calls, holds each term."""
        counts = np.zeros((len(self.turns), self.counts.shape[1]))
        holders, terms = np.nonzero(self.counts)
        np.maximum.at(counts, (self.rows[holders], terms), self.counts[holders, terms])
        return counts

    @cached_property
    def firsts(self) -> Ints:
        """For each turn, the first row of its exchange."""
        return exchange_starts(self.turns)


def rank(
    tx: Tx, query: Query, scope: SearchScope, words: Words, sense: Sense | None, nominees: Nominees, now: datetime
) -> Iterator[Ranked]:
    """Best first."""
    units = _units(tx, scope, words, nominees)
    if not len(units.rows):
        return
    turns, rows = units.turns, units.rows
    near = _nearness(tx, sense, turns, nominees)
    features = _features(units, query, words, np.array([n.contrast if n else np.nan for n in near]), minute_of(now))
    scores = sum((weight * features[name] for name, weight in WEIGHTS.items()), np.zeros(len(rows)))
    if query.phrases:
        relevant = np.isin(turns["id"][rows], nominees.turns) | ~units.is_passage
    elif not (query.terms or sense):  # The requests of some days, newest first.
        relevant, scores = np.isin(turns["id"][rows], nominees.turns) & (features["start"] > 0), np.zeros(len(rows))
    else:
        alike = np.array([n is not None and n.cosine >= _RELEVANT_COSINE for n in near])
        relevant = alike[rows] | (features["window"] > 0) | (features["date"] == 1)
        if query.terms:  # Of a turn that has every word, the parts far from any of them are beside the point.
            relevant &= (
                ~units.in_turn[rows].all(axis=1)
                | (units.counts + units.beside).any(axis=1)
                | (turns["size"][rows] <= PASSAGE)
            )
    order, taken = np.lexsort((-rows, -turns["minute"][rows], -scores)), Counter[int]()
    for unit in order[relevant[order]].tolist():
        row, has_word = rows[unit], bool(units.counts[unit].any())
        ranked = Ranked(int(turns["id"][row]), 0, int(turns["id"][units.firsts[row]]), float(scores[unit]), has_word)
        if units.is_passage[unit]:
            taken[row] += 1
            if taken[row] > (1 if query.phrases else _PASSAGES_OF_A_TURN):
                continue
            ranked.passage = int(units.passages[unit])
            if (nearest := near[row]) and not units.in_turn[row].any():
                ranked.chunk = nearest.chunk
        else:
            ranked.source = units.others[unit - len(units.passages)]
        yield ranked


def _nearness(tx: Tx, sense: Sense | None, turns: NDArray[np.void], nominees: Nominees) -> list[Nearness | None]:
    """For each row. Only the nominees and their neighbours are compared, since each vector has to be read."""
    if sense is None:
        return [None] * len(turns)
    chosen = np.isin(turns["id"], nominees.turns).astype(float)
    close = sum((shifted(turns, chosen, by) for by in _WINDOW), np.zeros(len(turns))) > 0
    said = sense.near(tx, Kind.TURN, turns["id"][close].tolist())
    noted = sense.near(tx, Kind.NOTE, [note.id for note in nominees.notes])
    ids = turns["id"][: len(turns) - len(nominees.notes)].tolist()
    return [said.get(ref) for ref in ids] + [noted.get(note.id) for note in nominees.notes]


def _units(tx: Tx, scope: SearchScope, words: Words, nominees: Nominees) -> _Units:
    calls, notes = nominees.calls, nominees.notes
    turns = around(tx, nominees.turns + [call.turn_id for call in calls if call.turn_id], scope)
    ids = turns["id"].astype(np.int64)
    row_of = {turn_id: row for row, turn_id in enumerate(ids.tolist())}
    matched, counts = words.turns.in_passages(ids)
    padded = np.vstack([counts, np.zeros((1, counts.shape[1]))])

    def counts_at(places: Ints) -> Floats:
        found = np.searchsorted(matched, places)
        return padded[np.where(np.append(matched, -1)[found] == places, found, len(matched))]

    # Each turn's start competes, and each passage with a word together with those beside it.
    numbers = matched & LAST_CHUNK
    places = np.unique(
        np.concatenate([ids << 16, matched, matched[numbers > 0] - 1, matched[numbers < LAST_CHUNK] + 1])
    )
    by_id = np.argsort(ids)
    rows = by_id[np.searchsorted(ids[by_id], places >> 16)]
    may_exist = ((places & LAST_CHUNK) == 0) | (turns["size"][rows] > PASSAGE) | np.isin(places, matched)
    places, rows = places[may_exist], rows[may_exist]

    alone = [call.at for call in calls if call.turn_id not in row_of] + [note.created_at for note in notes]
    added = np.zeros(len(alone), TURN)
    added["id"] = added["session"] = -1 - np.arange(len(alone))
    added["minute"], added["size"] = list(map(minute_of, alone)), PASSAGE
    free = iter(range(len(turns), len(turns) + len(added)))
    other_rows = [row_of[call.turn_id] if call.turn_id in row_of else next(free) for call in calls] + list(free)
    other_counts = np.vstack([_whole(words.calls, [c.id for c in calls]), _whole(words.notes, [n.id for n in notes])])
    return _Units(
        np.concatenate([turns, added], dtype=TURN),
        np.concatenate([rows, other_rows]).astype(np.int64),
        places & LAST_CHUNK,
        np.vstack([counts_at(places), other_counts]),
        np.vstack([np.maximum(counts_at(places - 1), counts_at(places + 1)), np.zeros_like(other_counts)]),
        [*calls, *notes],
    )


def _whole(matches: Matches, refs: list[int]) -> Floats:
    """How often each of these short documents holds each term."""
    whole = np.zeros((len(refs), len(matches.lists)))
    if refs:
        places, counts = matches.in_passages(np.array(refs))
        by_ref = np.argsort(refs)
        np.maximum.at(whole, by_ref[np.searchsorted(np.array(refs)[by_ref], places >> 16)], counts)
    return whole


def _features(units: _Units, query: Query, words: Words, contrast: Floats, now: int) -> dict[str, Floats]:
    turns, rows, has = units.turns, units.rows, units.counts > 0

    def score(counts: Floats) -> Floats:
        return BM25.saturate(counts) @ words.turns.shares

    def said(values: Floats) -> Floats:
        """The value of each passage's turn, and 0 for calls and notes."""
        return np.where(units.is_passage, values[rows], 0)

    # The words of a very long turn may lie pages apart, so they count for less.
    in_turn = np.minimum(units.in_turn, 2) * np.minimum(1, np.sqrt(3_000 / np.maximum(turns["size"], 1)))[:, None]
    nearby = sum((weight * shifted(turns, in_turn, by) for by, weight in _WINDOW.items()), np.zeros_like(in_turn))
    turn, window = score(in_turn), score(1.5 * units.counts + 0.5 * units.beside + nearby[rows])
    # Without a vector, a turn's words stand in for its meaning, so that it competes fairly with those that have one.
    meaning = np.where(np.isnan(contrast), 0.3 * np.minimum(turn, 1), contrast)
    sessions, session_of = np.unique(turns["session"], return_inverse=True)
    best = np.zeros(len(sessions))
    np.maximum.at(best, session_of[rows], meaning[rows] + 0.45 * window)
    in_session = words.turns.in_sessions(sessions)[session_of] / (1 + turns["last_seq"] / 20)[:, None]
    deciding = turns["user"] & query.wants_decision
    commands = np.zeros(len(rows))
    commands[len(units.passages) :] = [isinstance(other, CallRow) and is_command(other) for other in units.others]
    return {
        "coverage": has.sum(axis=1) / max(len(query.terms), 1),
        "identifier": has[:, [t in query.identifiers for t in query.terms]].sum(axis=1)
        / max(len(query.identifiers), 1),
        "window": window,
        "request": np.where(turns["opens"][units.firsts] & ~turns["opens"], turn[units.firsts], 0)[rows],
        "topic": np.where(turns["session"] > 0, score(in_session), turn)[rows],
        "session": best[session_of[rows]],
        "meaning": meaning[rows],
        "asked": shifted(turns, np.where(turns["asks"], meaning, 0), -1)[rows],
        "date": query.date_fit(turns["minute"])[rows],
        "command": commands,
        "wanted command": commands if query.wants_command else np.zeros(len(rows)),
        "reason": said(~turns["user"] & query.wants_reason),
        "decision": said(deciding),
        "decided": said(np.where(deciding, shifted(turns, turn, -1), 0)),
        "choice": said(turns["choice"]),
        "start": np.concatenate([units.passages == 0, np.ones(len(units.others))]),
        "opening": 1 / np.sqrt(np.maximum(turns["seq"], 1))[rows],
        "length": np.log1p(np.minimum(np.where(units.is_passage, turns["size"][rows], PASSAGE), _LONG_ENOUGH) / 6),
        "plan": said(turns["plan"]),
        "asks": said(turns["asks"]),
        "recency": np.exp(-0.01 * np.maximum(now - turns["minute"], 0) / 1440)[rows],
    }
