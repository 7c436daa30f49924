"""What every way of reaching a model has in common."""

from typing import Protocol

from msgspec import Struct

from ingest.masking import redact
from memory_core.base.errors import MemcoreError
from memory_core.base.text import line


class Answer(Struct):
    text: str
    model: str
    cut_off: bool = False


class Unanswered(MemcoreError):
    """No reply came. Asking again may help only if `wait` gives the seconds to let pass first."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Provider(Protocol):
    model: str
    destination: str
    is_local: bool

    def ask(self, prompt: str) -> Answer: ...


def timed_out(who: str, seconds: float) -> Unanswered:
    return Unanswered(f"{who} gave no reply within {seconds:g} s. Raise narrator.timeout in config.toml.", wait=0)


def excerpt(complaint: str) -> str:
    return line(redact(complaint), 300)
