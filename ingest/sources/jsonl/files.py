"""Opens transcripts, plain or compressed."""

import io
from collections.abc import Iterator
from contextlib import suppress

import zstandard

READ_ERRORS = (OSError, zstandard.ZstdError)
MAX_LINE = 64 << 20
_BUFFER = 1 << 18


def open_transcript(path: str) -> io.BufferedReader:
    if path.endswith(".zst"):
        stream = zstandard.ZstdDecompressor().stream_reader(open(path, "rb"), read_across_frames=True)  # noqa: SIM115
        return io.BufferedReader(stream, _BUFFER)
    return io.BufferedReader(io.FileIO(path), _BUFFER)


def lines_of(path: str, end: int | None = None) -> Iterator[bytes]:
    """The lines that begin before the offset `end`, as far as the file can be read."""
    offset = 0
    with suppress(*READ_ERRORS), open_transcript(path) as file:
        while (end is None or offset < end) and (line := file.readline(MAX_LINE)):
            offset += len(line)
            yield line
