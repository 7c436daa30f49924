"""Turns and activity as documents for the search indexes."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

from ingest.activity import shell
from ingest.activity.calls import STOPPED
from memory_core.history.rows import CallRow, Merge, TurnRow, load
from memory_core.index import upkeep
from memory_core.index.documents import EMBEDDED, EXCHANGE_RANK, OTHER_RANK, REMARK, UNEMBEDDED, Document, Kind
from memory_core.index.packing import Packed, Packer, portions
from memory_core.store.transaction import Tx, ints

_SHOWN_COMMAND = 300
_TRIMMINGS = re.compile(r"^cd [^\s;&]+ && | 2>&1| 2>/dev/null| \| (?:head|tail)(?: -n)?(?: -?\d+)?$")
_LETTERS = str.maketrans("0123456789", "ghjklmnpqr")


def failed(call: CallRow) -> bool:
    return bool(call.error) or False in (call.ok, call.passed)


def is_command(call: CallRow) -> bool:
    """A shell command that did not fail, and that is not known by the commit or pull request that it made."""
    return bool(call.command) and not (call.commits or call.tickets or failed(call))


@lru_cache(maxsize=4096)
def _essence(start: str) -> str:
    return "" if shell.is_probe(start) else _TRIMMINGS.sub("", " ".join(start.split()))


def essence(call: CallRow) -> str:
    """The start of its command, without the folder and the trimming of output. Empty if it only reads, like `cat`."""
    return _essence(call.command[:_SHOWN_COMMAND]) if call.command else ""


def success_mark(call: CallRow) -> str:
    """A made-up word that is indexed with each run of this command that worked, so that its list counts them."""
    return (
        f"ran{hashlib.blake2s(essence(call).encode(errors='replace'), digest_size=6).hexdigest().translate(_LETTERS)}"
    )


def activity_text(call: CallRow) -> str:
    """What finds a call: its commits and pull requests or else the ends of the paths that it changed, its command and its error."""
    made = [f"commit {commit.sha or ''} {commit.subject}" for commit in call.commits or ()]
    for ticket in call.tickets or ():
        kind = "pull request PR" if ticket.kind == "pull request" else ticket.kind
        made.append(f"{ticket.action} {kind} {ticket.number or ''} {ticket.title} {ticket.branch or ''}")
    if made:
        return "\n".join(made)
    lines = ["/".join(path.replace("\\", "/").rsplit("/", 3)[-3:]) for path in call.changed]
    if call.summary != STOPPED and (command := essence(call)):
        lines += [command, call.description or ""]
        if failed(call):
            lines.append(call.error or call.summary or "")
        elif call.ok:
            lines.append(success_mark(call))
    return "\n".join(dict.fromkeys(filter(None, lines)))


def turn_text(turn: TurnRow) -> str:
    """What finds a turn. `EMBEDDED` says the same in SQL."""
    return turn.text if turn.context is None else f"{turn.text}\n{turn.context}"


def _rank(turn: TurnRow) -> int:
    """`EMBEDDED` says the same in SQL."""
    if turn.final or turn.role == "user":
        return EXCHANGE_RANK
    is_remark = turn.role == "assistant" and len(turn.text[:REMARK].encode(errors="replace")) < REMARK
    return UNEMBEDDED if is_remark else OTHER_RANK


def turn_documents(turns: Iterable[TurnRow]) -> list[Document]:
    return [Document(t.id, t.session_id, t.at, turn_text(t), _rank(t)) for t in turns]


def activity_documents(calls: Iterable[CallRow]) -> list[Document]:
    return [Document(call.id, call.session_id, call.at, text, 0) for call in calls if (text := activity_text(call))]


def stored_documents(tx: Tx, kind: Kind, refs: Iterable[int]) -> list[Document]:
    chosen = "WHERE id = ANY(%(ids)s::int[]) ORDER BY id"
    if kind is Kind.ACTIVITY:
        return activity_documents(load(tx, CallRow, chosen, ids=ints(refs)))
    return [Document(*row) for row in tx.tuples(f"SELECT * FROM ({EMBEDDED[kind]}) d {chosen}", ids=ints(refs))]


class Update(NamedTuple):
    """What a batch changes in one index."""

    kind: Kind
    removed: list[Document]
    added: list[Document]


def of_turns(turns: Merge[TurnRow]) -> Update:
    changed = [
        (old, new)
        for old, new in turns.changed()
        if (old.text, old.context, old.at, old.session_id) != (new.text, new.context, new.at, new.session_id)
    ]
    added = [new for _, new in changed] + turns.added()
    return Update(Kind.TURN, turn_documents(old for old, _ in changed), turn_documents(added))


def of_calls(calls: Merge[CallRow]) -> Update:
    changed = [(old, new) for old, new in calls.changed() if activity_documents([old]) != activity_documents([new])]
    added = [new for _, new in changed] + calls.added()
    return Update(Kind.ACTIVITY, activity_documents(old for old, _ in changed), activity_documents(added))


@contextmanager
def updating(tx: Tx, packer: Packer) -> Iterator[Callable[[Update], None]]:
    """Takes updates. Their words are packed while the caller goes on, and are written at the end."""
    pending: list[tuple[Update, Future[list[Packed]]]] = []
    with ThreadPoolExecutor(1) as aside:
        yield lambda update: pending.append((update, aside.submit(list, map(packer, portions(update.added)))))
        for update, packed in pending:
            upkeep.remove(tx, update.kind, update.removed)
            upkeep.add(tx, update.kind, update.added, packed.result())
