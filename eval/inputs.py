"""The data that ships with the evals, and the folders that the user gives."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Inputs:
    locomo: Path | None = None
    corpora: Path | None = None
    histories: tuple[Path, ...] = ()
    released: Path | None = None
    texts: Path | None = None
    kills: int | None = None


class NotGiven(Exception):
    """Names that without which a part is skipped."""


def required(folder: Path | None, option: str) -> Path:
    if folder is None:
        raise NotGiven(f"{option} DIR")
    return folder


def json_lines(data: bytes) -> list[dict[str, Any]]:
    return [json.loads(line) for line in data.splitlines() if line.strip()]


def dataset(name: str) -> list[dict[str, Any]]:
    return json_lines((ROOT / f"eval/data/{name}.jsonl").read_bytes())
