"""The keys of what was forgotten. A journal in the home keeps them too, for when the database itself is replaced."""

import os
from collections.abc import Iterable
from pathlib import Path

from memory_core.store.transaction import Tx, ints

_JOURNAL = "forgotten-keys"


def among(tx: Tx, keys: Iterable[int]) -> set[int]:
    if not tx.value("SELECT EXISTS (TABLE forgotten)"):
        return set()
    return set(tx.values("SELECT key FROM forgotten WHERE key = ANY(%(keys)s::bigint[])", keys=ints(keys)))


def add(tx: Tx, keys: Iterable[int]) -> None:
    tx.run("INSERT INTO forgotten (key) SELECT unnest(%(keys)s::bigint[]) ON CONFLICT DO NOTHING", keys=ints(keys))


def write_journal(home: Path, keys: Iterable[int]) -> None:
    with (home / _JOURNAL).open("a", encoding="ascii") as file:
        file.writelines(f"\n{key}" for key in keys)
        file.flush()
        os.fsync(file.fileno())


def journal(home: Path) -> list[int]:
    path = home / _JOURNAL
    words = path.read_bytes().split() if path.exists() else []
    return [int(word) for word in words if word.removeprefix(b"-").isdigit()]
