"""Turns and activity as documents for the search indexes."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from ingest.activity import shell
from memory_core.history.rows import CallRow, Merge, TurnRow, load
from memory_core.index import upkeep
from memory_core.index.documents import EMBEDDED, EXCHANGE_RANK, OTHER_RANK, Document, Kind
from memory_core.index.packing import Packer, portions
from memory_core.store.transaction import Tx, ints


def activity_text(call: CallRow) -> str:
    """What finds a call: its commits, or the ends of the paths that it changed and its failure."""
    if call.commits:
        return "\n".join(f"commit {commit.sha or ''} {commit.subject}" for commit in call.commits)
    lines = ["/".join(path.replace("\\", "/").rsplit("/", 3)[-3:]) for path in call.changed]
    failed = call.error or False in (call.ok, call.passed)
    if failed and call.command and call.summary and not shell.is_probe(call.command):
        lines += [call.command[:200], call.summary, call.error or ""]
    return "\n".join(dict.fromkeys(filter(None, [*lines, call.description]))) if lines else ""


def turn_text(turn: TurnRow) -> str:
    """What finds a turn. `EMBEDDED` says the same in SQL."""
    return turn.text if turn.context is None else f"{turn.text}\n{turn.context}"


def turn_documents(turns: Iterable[TurnRow]) -> list[Document]:
    return [
        Document(t.id, t.session_id, t.at, turn_text(t), EXCHANGE_RANK if t.final or t.role == "user" else OTHER_RANK)
        for t in turns
    ]


def activity_documents(calls: Iterable[CallRow]) -> list[Document]:
    return [Document(call.id, call.session_id, call.at, text, 0) for call in calls if (text := activity_text(call))]


def stored_documents(tx: Tx, kind: Kind, refs: Iterable[int]) -> list[Document]:
    chosen = "WHERE id = ANY(%(ids)s::int[]) ORDER BY id"
    if kind is Kind.ACTIVITY:
        return activity_documents(load(tx, CallRow, chosen, ids=ints(refs)))
    return [Document(*row) for row in tx.tuples(f"SELECT * FROM ({EMBEDDED[kind]}) d {chosen}", ids=ints(refs))]


@contextmanager
def updating(tx: Tx, turns: Merge[TurnRow], calls: Merge[CallRow], packer: Packer) -> Iterator[None]:
    """The turns are as they will be saved. Their words are packed while the caller does the rest."""
    changed = [
        (old, new)
        for old, new in turns.changed()
        if (old.text, old.context, old.at, old.session_id) != (new.text, new.context, new.at, new.session_id)
    ]
    documents = turn_documents([new for _, new in changed] + turns.added())
    with ThreadPoolExecutor(1) as aside:
        packed = aside.submit(lambda: list(map(packer, portions(documents))))
        yield
    upkeep.remove(tx, Kind.TURN, turn_documents(old for old, _ in changed))
    upkeep.add(tx, Kind.TURN, documents, packed.result())
    changed_calls = [
        (old, new) for old, new in calls.changed() if activity_documents([old]) != activity_documents([new])
    ]
    upkeep.remove(tx, Kind.ACTIVITY, activity_documents(old for old, _ in changed_calls))
    activity = activity_documents([new for _, new in changed_calls] + calls.added())
    upkeep.add(tx, Kind.ACTIVITY, activity, map(packer, portions(activity)))
