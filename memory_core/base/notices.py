"""What a caller must be told beside its answer, such as that the answer may be behind. Every door shows these."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str]] = ContextVar("notices")


@contextmanager
def collecting() -> Iterator[list[str]]:
    token = _collected.set([])
    try:
        yield _collected.get()
    finally:
        _collected.reset(token)


def add(text: str) -> None:
    """Outside a call, as in the service's own jobs, there is nobody to tell."""
    if text not in (collected := current()):
        collected.append(text)


def current() -> list[str]:
    return _collected.get([])
