"""Which version of the rules made each derived part of the store, and how far a newer one has come through its rows."""

from typing import NamedTuple

from memory_core.store.transaction import Tx


class Mark(NamedTuple):
    version: int
    next_id: int | None = None
    """Rows from this id on may be of another version. None once all are of this one."""


def read(tx: Tx, parts: list[str]) -> dict[str, Mark]:
    """A part without a mark belongs to a new store."""
    return {part: Mark(*map(int, value.split())) for part, value in tx.facts().items() if part in parts}


def write(tx: Tx, part: str, mark: Mark) -> None:
    tx.set_fact(part, " ".join(str(number) for number in mark if number is not None))


def is_current(tx: Tx, part: str, version: int) -> bool:
    return read(tx, [part]).get(part, Mark(version)) == Mark(version)


def note_write(tx: Tx, part: str, version: int, first_id: int) -> None:
    """Where machines share a database, have a newer one redo the rows that this one has just written."""
    mark = read(tx, [part]).get(part)
    if mark and mark.version > version and (mark.next_id is None or first_id < mark.next_id):
        write(tx, part, Mark(mark.version, first_id))
