"""Opens transcripts, plain or compressed."""

import io

import zstandard

READ_ERRORS = (OSError, zstandard.ZstdError)
MAX_LINE = 64 << 20
_BUFFER = 1 << 18


def open_transcript(path: str) -> io.BufferedReader:
    if path.endswith(".zst"):
        stream = zstandard.ZstdDecompressor().stream_reader(open(path, "rb"), read_across_frames=True)  # noqa: SIM115
        return io.BufferedReader(stream, _BUFFER)
    return io.BufferedReader(io.FileIO(path), _BUFFER)
