"""Merges records into the store. Merging the same records again, or in any pieces, changes nothing.

Each row bears the version of the reader that wrote it. A newer reader replaces it, keeping its id; an older one leaves it.
No row is ever deleted here: a client may have dropped the record from its file.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from ingest.activity import calls as activity
from ingest.records import (
    Approval,
    Call,
    Interim,
    Result,
    Retraction,
    Revert,
    Rollback,
    SessionFacts,
    Title,
    Turn,
    Usage,
)
from ingest.sources.reader import Piece
from memory_core.history import commits, indexing, undoing
from memory_core.history.files import Worktrees
from memory_core.history.ordering import Order
from memory_core.history.rows import CallRow, HistoryRow, Merge, TurnRow, UsageRow
from memory_core.history.sessions import Places, SessionRow, Sessions, session_key, title_key
from memory_core.index.packing import Packer
from memory_core.store import staleness, tombstones
from memory_core.store.transaction import Tx, ints

_SESSION_RECORDS = (Turn, Call, Usage, Title, Rollback, Revert, Retraction)


class Batch:
    """One transaction's records. The caller holds the history lock."""

    def __init__(self, tx: Tx, places: Places, pieces: Iterable[Piece]) -> None:
        self.tx, self.places = tx, places
        self._worktrees = Worktrees(places)
        self._retimed: set[int] = set()
        """The sessions whose first and last times must be worked out again."""
        # For each turn that is met again, its parts, with the text that each adds.
        self._blocks: dict[int, dict[int, str]] = {}
        self._gap_due: set[int] = set()
        """The sessions whose last record was a request that is not stored. `exchanges` reads the gap that it leaves."""
        self._after_forgotten: set[int] = set()
        """The sessions in which the last turn that was read, apart from new ones, is a forgotten one."""
        self._heirs: set[int] = set()
        """The keys of turns that a newer reader found there. Their calls may have been the forgotten turn's."""
        self._records: dict[type, list[tuple[str, Any]]] = defaultdict(list)
        for piece in pieces:
            source, records = piece.transcript.source, self._records
            for record in piece.records:
                records[type(record)].append((source, record))
        named = [pair for kind in _SESSION_RECORDS for pair in self._records[kind]]
        names = {(source, record.session) for source, record in named if record.session}
        originals = {turn.copy_of for turn in self._all(Turn) if turn.copy_of}
        names |= originals
        names |= {(record.source, record.copied_from) for record in self._all(SessionFacts) if record.copied_from}
        self.sessions = Sessions(tx, places, self._all(SessionFacts), names)
        self._owned = {kind: self._with_sessions(kind) for kind in _SESSION_RECORDS}
        for fork, original in self.sessions.unmasked_forks():
            self._hand_back(fork, original)
        self._ends = {row.id: row.last_at for row in self.sessions.by_id.values() if row.last_at}
        self._orders = {
            row.id: Order(row.id, row.our_reader, row.last_seq, row.last_at)
            for row in self.sessions.by_id.values()
            if row.last_at
        }
        turn_keys = {record.key for record in self._all(Turn) + self._all(Interim) + self._all(Approval)}
        turn_keys |= {record.turn for record in self._all(Call) + self._all(Usage) if record.turn}
        self._forgotten = tombstones.among(
            tx,
            turn_keys
            | {call.key for call in self._all(Call)}
            | {session_key(*name) for name in originals}
            | {title_key(row.key) for row in self.sessions.by_id.values()},
        )
        self.turns = Merge(tx, TurnRow, turn_keys)
        quoted = {turn.context_call for turn in self._all(Turn) if turn.context_call}
        self.calls = Merge(tx, CallRow, {record.key for record in self._all(Call) + self._all(Result)} | quoted)
        self.usage = Merge(tx, UsageRow, {record.key for record in self._all(Usage)})
        self.sessions.include(row.session_id for row in (*self.turns.values(), *self.calls.values()))

    def _all(self, kind: type) -> list[Any]:
        return [record for _, record in self._records[kind]]

    def _with_sessions(self, kind: type) -> list[tuple[SessionRow, Any]]:
        """The records of this kind, but for those whose session is kept out or that a newer reader has judged."""
        known = self.sessions.by_name
        return [
            (session, record)
            for source, record in self._records[kind]
            if (session := known.get((source, record.session)))
            if session.reader <= session.our_reader or _is_unread(session, record)
        ]

    def _may_change(self, row: HistoryRow) -> bool:
        session = self.sessions.by_id.get(row.session_id)
        return session is None or row.reader == session.our_reader

    def write(self, packer: Packer) -> int:
        """Returns how many turns are new."""
        calls = self._owned[Call]
        kept_out = {call.key for session, call in calls if self.places.keeps_out(call, session)} | self._forgotten
        quotable = ({call.key for _, call in calls} | self.calls.keys()) - kept_out
        for session, turn in self._owned[Turn]:
            if turn.context_call and turn.context_call not in quotable:
                turn.context = None
            self._merge_turn(session, turn)
        for key, blocks in self._blocks.items():
            merged = self.turns[key]
            merged.text, merged.parts = merged.text + "".join(blocks.values()), list(blocks)
        for session_id in self._gap_due:
            self.sessions.by_id[session_id].last_seq += 1
        for interim in self._all(Interim):
            if (row := self.turns.get(interim.key)) and self._may_change(row):
                row.final = False
        for approval in self._all(Approval):
            if (row := self.turns.get(approval.key)) and self._may_change(row):
                row.approved = approval.approved
        self._number(self.turns)

        for session, title in self._owned[Title]:
            if title_key(session.key) not in self._forgotten:
                if session.first_at and session.title != (title.text[:200] or None):  # A thread may bear it.
                    staleness.mark(self.tx, [(session.id, session.first_at)])
                session.title = title.text[:200] or None
        self._note_progress()
        with indexing.updating(self.tx, packer) as index:
            index(indexing.of_turns(self.turns))
            self._merge_calls(kept_out)
            index(indexing.of_calls(self.calls))
            self._merge_usage()
            touched: list[HistoryRow] = [*self.turns.save(), *self.calls.save(), *self.usage.save()]
            self.sessions.save()
        self._settle()
        self._retime(self._retimed)
        undone = undoing.roll_back(self.tx, self._owned[Rollback])
        undone += undoing.retract(self.tx, self._owned[Retraction])
        undoing.save_reverts(self.tx, self._owned[Revert])
        undone += undoing.apply_reverts(self.tx, self.sessions.by_id)
        staleness.mark(self.tx, [(row.session_id, row.at) for row in touched] + undone)
        return len(self.turns) - len(self.turns.stored)

    def _note_progress(self) -> None:
        times = [(session, record.at) for kind in (Turn, Call, Usage) for session, record in self._owned[kind]]
        for session, at in times:
            if session.reader <= session.our_reader and (session.read_until is None or at > session.read_until):
                session.read_until = at

    def _number(self, merge: Merge[TurnRow] | Merge[CallRow]) -> None:
        added: Sequence[TurnRow | CallRow] = merge.added()
        for row, row_id in zip(added, self.tx.reserve_ids(merge.kind.table, len(added)), strict=True):
            row.id = row_id

    def _merge_turn(self, session: SessionRow, turn: Turn) -> None:
        row = self.turns.get(turn.key)
        if row is None:
            self._add_turn(session, turn)
            return
        self._gap_due.discard(session.id)
        order = self._orders.get(session.id)
        if turn.key in self.turns.stored:
            self._after_forgotten.discard(session.id)
        handed_back = (
            row.session_id != session.id and turn.part == row.parts[0] and self._is_original(session, turn, row)
        )
        if handed_back:
            self._retimed.add(row.session_id)
            row.session_id, row.at, row.seq = session.id, turn.at, _append(session, turn.at)
            if order:
                order.add(turn.key, turn.at)
        if row.session_id == session.id and row.reader < session.our_reader:
            self.turns[turn.key] = _turn_row(session, turn, row.id, row.seq)
            self._retimed.add(session.id)
            if order and not handed_back:
                order.reach(turn.key)
            return
        if order:
            order.cancel_gap()
        if row.reader != session.our_reader:
            return
        blocks = self._blocks.setdefault(turn.key, dict.fromkeys(row.parts, ""))
        if turn.part not in blocks:
            blocks[turn.part] = f"\n\n{turn.text}"
            row.final &= turn.final
        if turn.ordinal is not None:
            row.ordinal = turn.ordinal

    def _add_turn(self, session: SessionRow, turn: Turn) -> None:
        order = self._orders.get(session.id)
        if turn.key in self._forgotten:
            self._after_forgotten.add(session.id)
        if turn.key in self._forgotten or self.places.excluded(turn.cwd):
            if turn.role != "assistant":
                self._gap_due.add(session.id)
                if order:
                    order.add(None, turn.at)
        elif not self._is_imported(turn):
            if session.id in self._gap_due:
                self._gap_due.remove(session.id)
                session.last_seq += 1
            self.turns[turn.key] = _turn_row(session, turn, 0, _append(session, turn.at))
            if order:
                order.add(turn.key, turn.at)
                if session.id in self._after_forgotten and turn.at <= self._ends[session.id]:
                    self._heirs.add(turn.key)

    def _settle(self) -> None:
        """Put the turns that a newer reader has found in their places."""
        moved = [session_id for session_id, order in self._orders.items() if order.save(self.tx)]
        self._retimed.update(moved)
        staleness.mark(self.tx, [(each, self.sessions.by_id[each].first_at or self._ends[each]) for each in moved])

    def _is_imported(self, turn: Turn) -> bool:
        """Whether the turn was imported from another client's session that is stored, or was forgotten."""
        if not turn.copy_of:
            return False
        original = self.sessions.by_name.get(turn.copy_of)
        return bool(original and original.last_seq) or session_key(*turn.copy_of) in self._forgotten

    def _is_original(self, session: SessionRow, turn: Turn, copy: TurnRow) -> bool:
        """Whether a stored turn was read from a fork of this session. Old forks are marked only by later times."""
        holder = self.sessions.by_id[copy.session_id]
        return session.name in holder.copied_from or (turn.at < copy.at and holder.name not in session.copied_from)

    def _hand_back(self, fork: SessionRow, original: SessionRow) -> None:
        """A fork is first marked on a reply, so the prompts that were stored before it are the original's first."""
        moved = self.tx.tuples(
            """WITH moved AS (
                   UPDATE turns SET session_id = %(original)s, seq = seq - %(count)s WHERE session_id = %(fork)s
                   AND NOT EXISTS (SELECT FROM turns WHERE session_id = %(fork)s AND role = 'assistant' AND kind IS NULL)
                   RETURNING id, at),
               calls AS (UPDATE calls SET session_id = %(original)s WHERE session_id = %(fork)s AND turn_id IN (SELECT id FROM moved)),
               usage AS (UPDATE usage SET session_id = %(original)s WHERE session_id = %(fork)s AND turn_id IN (SELECT id FROM moved))
               SELECT at FROM moved""",
            original=original.id,
            fork=fork.id,
            count=fork.last_seq,
        )
        self._retimed |= {fork.id, original.id}
        staleness.mark(self.tx, [(session.id, at) for (at,) in moved for session in (fork, original)])

    def _merge_calls(self, kept_out: set[int]) -> None:
        for session, call in self._owned[Call]:
            if call.key in kept_out:
                continue
            turn, row = self.turns.get(call.turn or 0), self.calls.get(call.key)
            if row is None:
                # What followed a turn that is kept out stays out with it.
                if (turn or not call.turn) and call.turn not in self._heirs:
                    self.calls[call.key] = self._call_row(session, call, turn, 0)
            elif _replaces(session, turn, row):
                self.calls[call.key] = self._call_row(session, call, turn, row.id)
            elif turn and turn.id == row.turn_id:
                row.session_id, row.at = turn.session_id, min(row.at, call.at)
        # A transcript may end at a commit, before its result.
        asking = [row for row in self.calls.values() if row.intent and self._may_change(row)]
        to_complete = {row.key: (self.sessions.by_id[row.session_id], row) for row in asking}
        for result in self._all(Result):
            if (row := self.calls.get(result.key)) and self._may_change(row):
                session = self.sessions.by_id[row.session_id]
                if result.sha:
                    to_complete[row.key] = session, row
                activity.finish(row, result, partial(self._worktrees.folder, session=session))
        commits.complete(self.places, to_complete.values())
        for row in self.calls.values():
            if row.paths and self._may_change(row):
                self._worktrees.place(row, self.sessions.by_id[row.session_id])
        self._number(self.calls)

    def _call_row(self, session: SessionRow, call: Call, turn: TurnRow | None, row_id: int) -> CallRow:
        return CallRow(
            key=call.key,
            session_id=turn.session_id if turn else session.id,
            at=call.at,
            reader=session.our_reader,
            id=row_id,
            turn_id=turn.id if turn else None,
            tool=call.tool,
            origin=call.origin,
            command=call.command,
            suite=activity.suite_of(call.runs, partial(self._worktrees.folder, session=session)) if call.runs else None,
            description=call.description,
            folder=call.folder and self._worktrees.folder(call.folder, session),
            renames=call.renames,
            paths=call.paths,
            plan=call.plan,
            intent=call.intent,
        )

    def _merge_usage(self) -> None:
        for session, usage in self._owned[Usage]:
            turn, row = self.turns.get(usage.turn), self.usage.get(usage.key)
            if row is None or _replaces(session, turn, row):
                self.usage[usage.key] = UsageRow(
                    key=usage.key,
                    session_id=turn.session_id if turn else session.id,
                    at=usage.at,
                    reader=session.our_reader,
                    turn_id=turn.id if turn else None,
                    model=usage.model,
                    input=usage.input,
                    cache_read=usage.cache_read,
                    cache_write=usage.cache_write,
                    output=usage.output,
                    placeholder=usage.placeholder,
                )
                continue
            if row.reader != session.our_reader:
                continue
            # Each block of a reply repeats its usage, and the early ones may hold a placeholder.
            row.at = min(row.at, usage.at)
            row.input = max(row.input, usage.input)
            if usage.output >= row.output:
                row.placeholder = usage.placeholder or (row.placeholder and usage.output == row.output)
            row.output = max(row.output, usage.output)
            row.cache_read = max(row.cache_read, usage.cache_read)
            row.cache_write = max(row.cache_write, usage.cache_write)
            if turn and (turn.key == usage.key or turn.id == row.turn_id):
                row.session_id, row.turn_id = turn.session_id, turn.id

    def _retime(self, session_ids: set[int]) -> None:
        if session_ids:
            self.tx.run(
                """UPDATE sessions s SET (first_at, last_at) = (SELECT min(at), max(at) FROM turns WHERE session_id = s.id)
                   WHERE id = ANY(%(ids)s::int[])""",
                ids=ints(session_ids),
            )


def _is_unread(session: SessionRow, record: Any) -> bool:
    """Whether the record comes after all that the session's newest reader has seen."""
    timed = isinstance(record, Turn | Call | Usage | Revert)
    return timed and (session.read_until is None or record.at > session.read_until)


def _replaces(session: SessionRow, turn: TurnRow | None, row: HistoryRow) -> bool:
    """Whether a record corrects the row. A fork's copy does not, as it may be cut short."""
    return row.reader < session.our_reader and session.id in (row.session_id, turn and turn.session_id)


def _turn_row(session: SessionRow, turn: Turn, row_id: int, seq: int) -> TurnRow:
    return TurnRow(
        key=turn.key,
        session_id=session.id,
        at=turn.at,
        reader=session.our_reader,
        id=row_id,
        seq=seq,
        role=turn.role,
        text=turn.text,
        parts=[turn.part],
        final=turn.final,
        undone=False,
        model=turn.model,
        branch=turn.branch,
        segment=turn.segment,
        ordinal=turn.ordinal,
        kind=turn.kind,
        context=turn.context,
        approved=turn.approved,
    )


def _append(session: SessionRow, at: datetime) -> int:
    session.first_at, session.last_at = min(session.first_at or at, at), max(session.last_at or at, at)
    session.last_seq += 1
    return session.last_seq
