"""Finds the transcripts of all sources."""

import pkgutil
import traceback
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from ingest.sources.known import SOURCES
from ingest.sources.reader import Reader, Transcript, UnknownFormat


@cache
def reader_of(source: str) -> type[Reader]:
    reader: type[Reader] = pkgutil.resolve_name(SOURCES[source].reader)
    return reader


def discover(homes: Mapping[str, Iterable[Path]]) -> tuple[list[Transcript], list[str]]:
    """Every transcript in each source's homes, in the order to read them, and what went wrong on the way."""
    transcripts: list[Transcript] = []
    problems: list[str] = []
    unreadable: list[OSError] = []
    for source, folders in homes.items():
        for home in folders:
            try:
                if not _is_absent(home):  # This spares importing the reader of a client that is not used.
                    transcripts.extend(reader_of(source).transcripts(home, unreadable))
            except Exception as error:
                problems.append(problem(home, error))
    return transcripts, problems + [problem(error.filename, error) for error in unreadable]


def _is_absent(home: Path) -> bool:
    """Unlike `not home.exists()`, this raises for a home that may not be looked at."""
    try:
        home.stat()
    except (FileNotFoundError, NotADirectoryError):
        return True
    return False


def identify(path: Path) -> Transcript | None:
    return next(filter(None, (reader_of(source).identify(path) for source in SOURCES)), None)


def problem(place: object, cause: Exception | str) -> str:
    """One line for a report. An unexpected error is given without its message, which may quote unmasked text."""
    if isinstance(cause, OSError) and cause.strerror:
        cause = cause.strerror
    elif isinstance(cause, UnknownFormat):
        cause = f"its format is unknown to this version of Memory Core ({cause})"
    elif isinstance(cause, Exception):
        frame = traceback.extract_tb(cause.__traceback__)[-1]
        cause = f"{type(cause).__name__} in {Path(frame.filename).name}, line {frame.lineno}"
    return f"{place}: {cause}".encode(errors="replace").decode()  # A file's name need not be UTF-8.
