"""One finding of `memcore doctor`."""

from typing import Literal

from msgspec import Struct


class Check(Struct):
    name: str
    state: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""
