"""Whom a door is serving just now. One process may serve many, each with its own project folder."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import TextIO

from memory_core.core import Core


@dataclass(frozen=True)
class Caller:
    core: Core
    folder: str | None
    out: TextIO | None = None
    """Where a command prints, if not to this process's own streams."""
    err: TextIO | None = None
    colour: bool = False


current: ContextVar[Caller] = ContextVar("caller")


def core() -> Core:
    return current.get().core


def folder() -> str | None:
    return current.get().folder
