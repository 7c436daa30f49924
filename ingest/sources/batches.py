"""Reads transcripts into batches of bounded size. In a large ingest that is half the work, so a second process does it."""

import gc
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain
from typing import IO, NamedTuple

from msgspec import Struct

from ingest.sources.discovery import problem, reader_of
from ingest.sources.reader import Piece, Transcript

BATCH_BYTES = 48 << 20
_BATCH_RECORDS = 40_000
_AHEAD_BYTES = 24 << 20
# It takes its input before its imports, so that the parent need not wait for those.
_CHILD = f"import sys; sys.path[:] = sys.argv[1:]; s = sys.stdin.buffer.read(); import {__name__} as b; b.serve(s)"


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
    return _batched(_pieces(starts))


def _pieces(starts: Sequence[Start]) -> Iterator[Piece | Trouble]:
    for transcript, cursor in starts:
        try:
            yield from reader_of(transcript.source).read_on(transcript, cursor)
        except FileNotFoundError:
            pass  # The client moved or deleted it just now.
        except Exception as error:
            yield Trouble.of(transcript, error)


def _batched(pieces: Iterator[Piece | Trouble]) -> Generator[Parsed, None, None]:
    batch, size, records = Parsed(), 0, 0
    for piece in pieces:
        if isinstance(piece, Trouble):
            batch.troubles.append(piece)
            continue
        batch.pieces.append(piece)
        size, records = size + piece.size, records + len(piece.records)
        if size >= BATCH_BYTES or records >= _BATCH_RECORDS:
            yield batch
            batch, size, records = Parsed(), 0, 0
    yield batch


@contextmanager
def read_ahead(starts: Sequence[Start]) -> Iterator[Iterator[Parsed]]:
    """`read`, in a second process that begins at once.

    Raises:
        EOFError: That process was killed.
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
            with suppress(OSError), child.stdin:  # If it is dead already, its output ends too soon.
                pickle.dump(starts, child.stdin)
            yield _batched(_received(child.stdout))
        finally:
            child.kill()


def _received(pipe: IO[bytes]) -> Iterator[Piece | Trouble]:
    try:
        while piece := pickle.load(pipe):
            yield piece
    except (OSError, pickle.UnpicklingError) as error:
        raise EOFError from error


def serve(starts: bytes) -> None:
    """The second process. It reads on while its pieces wait for the parent. Once that is gone, a write ends it."""
    gc.set_threshold(50_000)
    unsent, size = deque[tuple[Future[None], int]](), 0
    # Not `sys.stdout.buffer`: under PYTHONUNBUFFERED, that drops the rest of a write that Ctrl-Z interrupts.
    with open(sys.stdout.fileno(), "wb") as parent, ThreadPoolExecutor(1) as sender:
        for data in map(pickle.dumps, chain(_pieces(pickle.loads(starts)), [None])):
            unsent.append((sender.submit(_send, parent, data), len(data)))
            size += len(data)
            while unsent and (size > _AHEAD_BYTES or unsent[0][0].done()):
                sending, length = unsent.popleft()
                sending.result()
                size -= length


def _send(pipe: IO[bytes], data: bytes) -> None:
    pipe.write(data)
    pipe.flush()
