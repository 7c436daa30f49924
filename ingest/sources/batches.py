"""Reads transcripts into batches of bounded size. In a large ingest that is half the work, so a second process does it."""

import gc
import pickle
import subprocess
import sys
from collections.abc import Generator, Sequence
from typing import NamedTuple

from msgspec import Struct

from ingest.sources.discovery import problem, reader_of
from ingest.sources.reader import Piece, Transcript

BATCH_BYTES = 48 << 20
_BATCH_RECORDS = 40_000
_CHILD = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as batches; batches.serve()"


class Start(NamedTuple):
    transcript: Transcript
    cursor: bytes | None


class Trouble(NamedTuple):
    transcript: Transcript
    problem: str
    was_refused: bool
    """The system would not open or read the file."""

    @classmethod
    def of(cls, transcript: Transcript, error: Exception) -> "Trouble":
        return cls(transcript, problem(transcript.path, error), isinstance(error, OSError))


class Parsed(Struct):
    pieces: list[Piece] = []
    troubles: list[Trouble] = []


def read(starts: Sequence[Start]) -> Generator[Parsed, None, None]:
    batch, size, records = Parsed(), 0, 0
    for transcript, cursor in starts:
        try:
            for piece in reader_of(transcript.source).read_on(transcript, cursor):
                batch.pieces.append(piece)
                size, records = size + piece.size, records + len(piece.records)
                if size >= BATCH_BYTES or records >= _BATCH_RECORDS:
                    yield batch
                    batch, size, records = Parsed(), 0, 0
        except FileNotFoundError:
            pass  # The client moved or deleted it just now.
        except Exception as error:
            batch.troubles.append(Trouble.of(transcript, error))
    yield batch


def read_ahead(starts: Sequence[Start]) -> Generator[Parsed, None, None]:
    """`read`, one batch ahead of the caller.

    Raises:
        EOFError: The second process was killed.
    """
    with subprocess.Popen(
        [sys.executable, "-P", "-c", _CHILD, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ) as child:
        assert child.stdin and child.stdout
        try:
            pickle.dump(starts, child.stdin)
            child.stdin.close()
            while batch := pickle.load(child.stdout):
                yield batch
        except (OSError, pickle.UnpicklingError) as error:
            raise EOFError from error
        finally:
            child.kill()


def serve() -> None:
    """The second process. Once its parent is gone, its next write ends it."""
    gc.set_threshold(50_000)
    # Not `sys.stdout.buffer`: under PYTHONUNBUFFERED, that drops the rest of a write that Ctrl-Z interrupts.
    with open(sys.stdout.fileno(), "wb") as parent:
        for batch in read(pickle.load(sys.stdin.buffer)):
            parent.write(pickle.dumps(batch))
            parent.flush()
        pickle.dump(None, parent)
